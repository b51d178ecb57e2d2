//! Counts what the training learners did, and describes a split's rows with it.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::dataset::{Split, Vocabulary};
use crate::engine::{Input, Job, Placement, Step, fingerprint};
use crate::features::{EncodingMode, TargetStats, write_matrix};

/// Its folder holds the population's tallies, and the vocabulary that they are in.
#[derive(Serialize, Deserialize)]
pub struct Count {
    pub train: Input,
}

impl Step for Count {
    const KIND: &str = "count";

    fn code(&self) -> Vec<&'static str> {
        vec![fingerprint(module_path!())]
    }

    fn run(&self, job: &Job) -> Result<()> {
        Vocabulary::open(&self.train)?.save(job.out)?;
        TargetStats::count(&Split::open(&self.train)?).save(job.out)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Features {
    pub split: Input,
    pub population: Input,
    pub standpoint: EncodingMode,
}

impl Step for Features {
    const KIND: &str = "features";

    fn code(&self) -> Vec<&'static str> {
        vec![fingerprint(module_path!())]
    }

    fn placement(&self) -> Placement {
        Placement::Parallel
    }

    fn run(&self, job: &Job) -> Result<()> {
        let split = Split::align(&self.split, &self.population)?;
        write_matrix(&split, &TargetStats::open(&self.population)?, self.standpoint, job.out)
    }
}
