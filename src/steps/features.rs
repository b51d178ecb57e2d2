//! Computes the features of a split's rows.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::dataset::Split;
use crate::engine::{Artifact, Input, Job, Placement, Step, fingerprint};
use crate::features::{EncodingMode, TargetStats, write_matrix};

#[derive(Serialize, Deserialize)]
pub struct ComputeFeatures {
    pub split: Input,
    pub target_stats: Input,
    pub mode: EncodingMode,
}

impl Step for ComputeFeatures {
    const KIND: &str = "features";
    type Output = Input;

    fn code(&self) -> Vec<&'static str> {
        vec![fingerprint(module_path!())]
    }

    fn placement(&self) -> Placement {
        Placement::Parallel
    }

    fn run(&self, job: &Job) -> Result<()> {
        let split = Split::align(&self.split, &self.target_stats)?;
        write_matrix(&split, &TargetStats::open(&self.target_stats)?, self.mode, job.out)
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        Ok(artifact.as_input())
    }
}
