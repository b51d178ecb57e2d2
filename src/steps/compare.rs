//! Computes the paired differences between runs that were scored on the same rows.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::engine::{Input, Job, Placement, Step, fingerprint};
use crate::eval::{self, Analysis};
use crate::json;

pub const COMPARISONS: &str = "comparisons.json";

#[derive(Serialize, Deserialize)]
pub struct Compare {
    pub analyses: Vec<Input>,
    /// An index into `analyses`.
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
        json::write(&job.out.join(COMPARISONS), &eval::compare(&runs, self.baseline))
    }
}
