//! Writes a simulated data set.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::data::simulator::Simulation;
use crate::engine::{Artifact, Input, Job, Step, fingerprint};

#[derive(Serialize, Deserialize)]
pub struct Simulate(pub Simulation);

impl Step for Simulate {
    const KIND: &str = "simulate";
    type Output = Input;

    fn code(&self) -> Vec<&'static str> {
        vec![fingerprint(module_path!())]
    }

    fn run(&self, job: &Job) -> Result<()> {
        self.0.write(job.out, |rows| job.progress(rows, self.0.rows.0))
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        Ok(artifact.as_input())
    }
}
