//! Assigns each test row to its slices, such as by position or by how common its concept is.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::dataset::{Groups, Split, Vocabulary};
use crate::engine::{Artifact, Input, Job, Step, fingerprint};
use crate::eval::{Familiarity, Strata};
use crate::json;

#[derive(Serialize, Deserialize)]
pub struct SliceRows {
    pub test: Input,
    pub groups: Input,
    /// The training and the test split of each fold that has some of the rows of `test`.
    pub folds: Vec<(Input, Input)>,
}

impl Step for SliceRows {
    const KIND: &str = "slice";
    type Output = Input;

    fn code(&self) -> Vec<&'static str> {
        vec![fingerprint(module_path!())]
    }

    fn run(&self, job: &Job) -> Result<()> {
        let (mut splits, mut by_fold) = (Vec::new(), Vec::new());
        for (train, test) in &self.folds {
            let test = Split::align(test, train)?;
            by_fold.push(Familiarity::of_rows(&test, &Split::open(train)?));
            splits.push(test);
        }
        let (test, names) = (Split::open(&self.test)?, Vocabulary::open(&self.test)?);
        let places = test.locate_in(&splits)?.into_iter();
        let familiarity = Vec::from_iter(places.map(|(fold, row)| by_fold[fold][row]));
        Strata::new(&test, &names, &familiarity, &json::read::<Vec<Groups>>(&self.groups)?)
            .save(job.out)
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        Ok(artifact.as_input())
    }
}
