//! From test predictions to what the report says of them: slices, intervals and differences.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::score::Scores;
use crate::dataset::{Prediction, Split, Vocabulary, VocabularyPaths};
use crate::engine::{Input, Job, Placement, Step, fingerprint};
use crate::eval::{self, Analysis, Diagnostics, RowSelection, Strata};
use crate::json;

pub const STANDINGS: &str = "standings.json";

#[derive(Serialize, Deserialize)]
pub struct Stratify {
    pub train: Input,
    pub test: Input,
}

impl Step for Stratify {
    const KIND: &str = "slice";

    fn code(&self) -> Vec<&'static str> {
        vec![fingerprint(module_path!())]
    }

    fn run(&self, job: &Job) -> Result<()> {
        let (split, trained) = (self.test.to_path_buf(), Some(self.train.to_path_buf()));
        let names = VocabularyPaths { split, trained, common: None }.open()?;
        let (test, train) = (Split::align(&self.test, &self.train)?, Split::open(&self.train)?);
        Strata::new(&test, &train, &names).save(job.out)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Analyse {
    pub split: Input,
    pub selection: RowSelection,
    pub strata: Input,
    pub common_names: Input,
    /// Each seed and fold's prediction, and its scores.
    pub repeats: Vec<(Input, Input)>,
}

impl Step for Analyse {
    const KIND: &str = "analyse";

    fn code(&self) -> Vec<&'static str> {
        vec![fingerprint(module_path!())]
    }

    fn memory(&self) -> u64 {
        Split::open(&self.split).map_or(0, |split| 160 * split.rows() as u64)
    }

    fn run(&self, job: &Job) -> Result<()> {
        let (split, names) = (Split::open(&self.split)?, Vocabulary::open(&self.split)?);
        let rows = self.selection.rows(&split);
        let common: BTreeMap<String, String> = json::read(&self.common_names)?;
        let name = |concept: u32| {
            let code = names.concepts.get(concept as usize);
            common.get(code).map_or(code, String::as_str).to_owned()
        };
        let open = |(prediction, scores): &(Input, Input)| {
            Ok((Prediction::open(prediction)?, Scores::estimates(scores)?))
        };
        let (predictions, estimates): (Vec<_>, Vec<_>) =
            self.repeats.iter().map(open).collect::<Result<_>>()?;
        let profile = if predictions[0].concept_rank.is_empty() {
            Diagnostics::new(&split, &predictions, &rows, &Strata::open(&self.strata)?, &name)
        } else {
            Diagnostics::default()
        };
        Analysis::new(&split, &rows, &estimates, profile).save(job.out)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Compare {
    pub analyses: Vec<Input>,
    /// An index among them.
    pub baseline: Option<usize>,
}

impl Step for Compare {
    const KIND: &str = "compare";

    fn code(&self) -> Vec<&'static str> {
        vec![fingerprint(module_path!())]
    }

    fn placement(&self) -> Placement {
        Placement::Parallel
    }

    fn run(&self, job: &Job) -> Result<()> {
        let runs = self
            .analyses
            .iter()
            .map(|folder| Analysis::open(folder))
            .collect::<Result<Vec<_>>>()?;
        json::write(&job.out.join(STANDINGS), &eval::compare(&runs, self.baseline))
    }
}
