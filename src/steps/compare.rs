//! Computes the paired differences between runs that were scored on the same rows.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::engine::{Artifact, Input, Job, Placement, Step, fingerprint};
use crate::eval::{self, Analysis, RunComparisons};
use crate::json;

const COMPARISONS: &str = "comparisons.json";

#[derive(Serialize, Deserialize)]
pub struct Compare {
    pub analyses: Vec<Input>,
    /// Each one's baseline, as an index into `analyses`.
    pub baselines: Vec<Option<usize>>,
}

impl Step for Compare {
    const KIND: &str = "compare";
    type Output = Vec<RunComparisons<usize>>;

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
        json::write(&job.out.join(COMPARISONS), &eval::compare(&runs, &self.baselines))
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        json::read(&artifact.path(COMPARISONS))
    }
}
