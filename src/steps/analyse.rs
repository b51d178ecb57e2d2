//! Pools a run's test scores over its seeds and folds, with intervals, slices and calibration.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::score::Scores;
use crate::dataset::{Prediction, Split, Texts, Vocabulary};
use crate::engine::{Artifact, Input, Job, Placement, Step, fingerprint};
use crate::eval::{Analysis, Diagnostics, RowSelection, Strata};
use crate::json;

#[derive(Serialize, Deserialize)]
pub struct Analyse {
    pub split: Input,
    pub selection: RowSelection,
    pub strata: Input,
    pub display_names: Input,
    /// Empty without cross-validation, and where the folds are pooled.
    pub folds: Vec<u16>,
    /// The prediction and the scores for each seed of the first fold, then of the next.
    pub replicates: Vec<(Input, Input)>,
}

impl Step for Analyse {
    const KIND: &str = "analyse";
    type Output = Input;

    fn code(&self) -> Vec<&'static str> {
        vec![fingerprint(module_path!())]
    }

    /// Only the tests between groups use more than one thread.
    fn placement(&self) -> Placement {
        let has_groups = |strata: Strata| strata.dimensions.iter().any(|it| it.compared > 0);
        if Strata::open(&self.strata).is_ok_and(has_groups) {
            Placement::Parallel
        } else {
            Placement::Inline
        }
    }

    fn memory(&self) -> u64 {
        Split::open(&self.split).map_or(0, |split| 160 * split.rows() as u64)
    }

    fn run(&self, job: &Job) -> Result<()> {
        let (split, names) = (Split::open(&self.split)?, Vocabulary::open(&self.split)?);
        let rows = self.selection.rows(&split);
        let shown: Texts = json::read(&self.display_names)?;
        let name = |concept: u32| {
            let code = names.concepts.get(concept as usize);
            shown.get(code).map_or(code, String::as_str).to_owned()
        };
        let open = |(prediction, scores): &(Input, Input)| {
            Ok((Prediction::open(prediction, &split)?, Scores::estimates(scores)?))
        };
        let (predictions, estimates): (Vec<_>, Vec<_>) =
            self.replicates.iter().map(open).collect::<Result<_>>()?;
        let diagnostics = if predictions[0].concept_rank.is_empty() {
            Diagnostics::new(&split, &predictions, &rows, &Strata::open(&self.strata)?, &name)
        } else {
            Diagnostics::default()
        };
        let mut analysis =
            Analysis::new(&split, &rows, self.folds.clone(), &estimates, diagnostics);
        // Runs that were shown different answers are not comparable, even on the same rows.
        if let Some(observed) = self.selection.observed {
            analysis.test_set += &format!("-{}", observed.0);
        }
        analysis.save(job.out)
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        Ok(artifact.as_input())
    }
}
