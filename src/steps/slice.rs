//! Assigns each test row to its slices, such as by position or by how common its concept is.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::dataset::{Split, VocabularyPaths};
use crate::engine::{Artifact, Input, Job, Step, fingerprint};
use crate::eval::Strata;

#[derive(Serialize, Deserialize)]
pub struct SliceRows {
    pub train: Input,
    pub test: Input,
}

impl Step for SliceRows {
    const KIND: &str = "slice";
    type Output = Input;

    fn code(&self) -> Vec<&'static str> {
        vec![fingerprint(module_path!())]
    }

    fn run(&self, job: &Job) -> Result<()> {
        let (split, trained) = (self.test.to_path_buf(), Some(self.train.to_path_buf()));
        let names = VocabularyPaths { split, trained, descriptions: None, edges: None }.open()?;
        let (test, train) = (Split::align(&self.test, &self.train)?, Split::open(&self.train)?);
        Strata::new(&test, &train, &names).save(job.out)
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        Ok(artifact.as_input())
    }
}
