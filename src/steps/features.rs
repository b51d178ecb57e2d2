//! Computes the features of a split's rows.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::dataset::{ByEntity, Split, Vectors};
use crate::engine::{Artifact, Input, Job, Placement, Step, fingerprint};
use crate::features::{EncodingMode, TargetStats, write_matrix};

#[derive(Serialize, Deserialize)]
pub struct ComputeFeatures {
    pub split: Input,
    pub target_stats: Input,
    pub vectors: ByEntity<Option<Input>>,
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
        let Self { split, target_stats, vectors, mode } = self;
        let vectors =
            vectors.try_map(|entity, it| Vectors::open(it, entity, split, Some(target_stats)))?;
        let stats = TargetStats::open(target_stats)?.with_vectors(&vectors)?;
        write_matrix(&Split::align(split, target_stats)?, &stats, *mode, job.out)
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        Ok(artifact.as_input())
    }
}
