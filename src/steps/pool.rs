//! Joins the predictions of rotating folds into one, for all their test rows.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::dataset::{Prediction, Split};
use crate::engine::{Artifact, Input, Job, Step, fingerprint};

#[derive(Serialize, Deserialize)]
pub struct PoolFolds {
    /// The test rows of all folds.
    pub split: Input,
    /// Each fold's test split, and its prediction.
    pub folds: Vec<(Input, Input)>,
}

impl Step for PoolFolds {
    const KIND: &str = "pool";
    type Output = Input;

    fn code(&self) -> Vec<&'static str> {
        vec![fingerprint(module_path!())]
    }

    fn run(&self, job: &Job) -> Result<()> {
        let whole = Split::open(&self.split)?;
        let (splits, mut predictions) =
            (self.folds.iter().map(|fold| Split::open(&fold.0)), Vec::new());
        let splits = splits.collect::<Result<Vec<_>>>()?;
        for (split, (_, prediction)) in splits.iter().zip(&self.folds) {
            predictions.push(Prediction::open(prediction, split)?);
        }
        let mut pooled = Prediction::default();
        for (fold, row) in whole.locate_in(&splits)? {
            let prediction = &predictions[fold];
            pooled.p_correct.to_mut().push(prediction.p_correct[row]);
            pooled.concept_rank.to_mut().extend(prediction.concept_rank.get(row));
            if let Some(options) = prediction.options(&splits[fold], row) {
                let padded = options.iter().copied().chain(std::iter::repeat(0.0));
                pooled.p_options.to_mut().extend(padded.take(whole.layout.width));
            }
        }
        pooled.validate(&whole)?;
        pooled.save(&whole, job.out)
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        Ok(artifact.as_input())
    }
}
