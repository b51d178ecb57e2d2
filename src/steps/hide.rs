//! Hides the later answers of a held-out split, for `eval.observed`.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::config::Fraction;
use crate::dataset::{Split, Vocabulary};
use crate::engine::{Artifact, Input, Job, Step, fingerprint};
use crate::eval::hide_answers;

/// The result has the same rows as `split`, so a prediction for it is scored against `split`.
#[derive(Serialize, Deserialize)]
pub struct HideAnswers {
    pub split: Input,
    pub observed: Fraction,
}

impl Step for HideAnswers {
    const KIND: &str = "hide";
    type Output = Input;

    fn code(&self) -> Vec<&'static str> {
        vec![fingerprint(module_path!())]
    }

    fn run(&self, job: &Job) -> Result<()> {
        let mut split = Split::open(&self.split)?;
        hide_answers(&mut split, self.observed);
        split.save(&Vocabulary::open(&self.split)?, job.out)
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        Ok(artifact.as_input())
    }
}
