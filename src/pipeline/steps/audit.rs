//! Audits a fitted model, through the ordinary feature and predict path.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::inputs::{self, Fitted, Rows};
use crate::engine::{Input, Job, Placement, Step};
use crate::eval::audit::audit;
use crate::features::{Matrix, Population};
use crate::json;
use crate::models::Data;
use crate::quiz::{Prediction, Split};

pub const FINDING: &str = "finding.json";

#[derive(Serialize, Deserialize)]
pub struct Audit {
    pub model: Fitted,
    pub rows: Rows,
    /// The model's prediction for `rows`, as it is scored.
    pub prediction: Input,
}

impl Step for Audit {
    const KIND: &str = "audit";

    fn code(&self) -> Vec<&'static str> {
        inputs::code(module_path!(), &self.model.spec)
    }

    fn placement(&self) -> Placement {
        inputs::placement(&self.model.spec, self.model.runtime)
    }

    fn memory(&self) -> u64 {
        inputs::memory(&self.model.spec, self.rows.extent().unwrap_or_default().0)
    }

    fn run(&self, job: &Job) -> Result<()> {
        let training = self.model.training();
        let held_out = self.rows.open(&training)?;
        let population =
            held_out.features.as_ref().map(|_| Population::open(&training)).transpose()?;
        let predict = |split: Split, source: &[u32]| {
            let data = Data {
                naming: held_out.naming.clone(),
                features: population.as_ref().map(|population| Matrix::compute(&split, population)),
                photos: held_out.photos.as_ref().map(|photos| photos.gather(source)),
                split,
            };
            self.model.predict(&data, job)
        };
        let finding = audit(&held_out.split, &Prediction::open(&self.prediction)?, &predict)?;
        json::write(&job.out.join(FINDING), &finding)
    }
}
