//! Counts the training answers, for out-of-fold target encoding.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::dataset::{ByEntity, Split, Vectors, Vocabulary};
use crate::engine::{Artifact, Input, Job, Step, fingerprint};
use crate::features::TargetStats;

/// Its artifact holds the statistics, and the vocabulary that their ids refer to.
#[derive(Serialize, Deserialize)]
pub struct CountAnswers {
    pub train: Input,
    pub vectors: ByEntity<Option<Input>>,
}

impl Step for CountAnswers {
    const KIND: &str = "count";
    type Output = Input;

    fn code(&self) -> Vec<&'static str> {
        vec![fingerprint(module_path!())]
    }

    fn run(&self, job: &Job) -> Result<()> {
        Vocabulary::open(&self.train)?.save(job.out)?;
        let vectors =
            self.vectors.try_map(|entity, it| Vectors::open(it, entity, &self.train, None))?;
        TargetStats::count(&Split::open(&self.train)?, &vectors).save(job.out)
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        Ok(artifact.as_input())
    }
}
