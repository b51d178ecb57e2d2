//! Trains a model into a folder that is complete without the cache.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::card::{Card, Roster};
use super::inputs::{self, Rows, TRAINING};
use crate::engine::{Input, Job, Placement, Step};
use crate::features::Population;
use crate::models::{self, ModelSpec};
use crate::nn::pretrained::Checkpoint;
use crate::nn::{Train, Trainer};
use crate::quiz::Vocabulary;

/// Whatever the model does not read is left out, or at its default.
#[derive(Serialize, Deserialize)]
pub struct Fit {
    pub model: ModelSpec,
    pub settings: Train,
    pub seed: u64,
    pub train: Option<Rows>,
    pub val: Option<Rows>,
    pub population: Option<Input>,
    /// Its config and its weights.
    pub checkpoint: Option<[Input; 2]>,
}

impl Step for Fit {
    const KIND: &str = "fit";

    fn code(&self) -> Vec<&'static str> {
        inputs::code(module_path!(), &self.model)
    }

    fn placement(&self) -> Placement {
        inputs::placement(&self.model, self.settings.runtime())
    }

    fn memory(&self) -> u64 {
        let rows = |rows: &Option<Rows>| {
            rows.as_ref().and_then(|rows| rows.extent().ok()).unwrap_or_default()
        };
        let ((train, inputs), (val, _)) = (rows(&self.train), rows(&self.val));
        let most = self.settings.max_rows.most();
        let own = self
            .model
            .build()
            .map_or(0, |model| model.memory(train.min(most) + val.min(most), inputs));
        inputs::memory(&self.model, train + val) + own as u64
    }

    fn run(&self, job: &Job) -> Result<()> {
        let training = job.out.join(TRAINING);
        let vocabulary =
            self.train.as_ref().map(|train| Vocabulary::open(&train.split)).transpose()?;
        if let Some(vocabulary) = &vocabulary {
            vocabulary.save(&training)?;
        }
        if let Some(population) = &self.population {
            Population::open(population)?.save(&training)?;
        }
        let fit = models::Fit {
            train: self.train.as_ref().map(|rows| rows.open(&training)).transpose()?,
            val: self.val.as_ref().map(|rows| rows.open(&training)).transpose()?,
            vocabulary,
            checkpoint: self
                .checkpoint
                .as_ref()
                .map(|[config, weights]| Checkpoint { config, weights }),
            trainer: Trainer {
                settings: &self.settings,
                seed: self.seed,
                folder: job.out,
                progress: &|done, total| job.progress(done, total),
                note: &|line| job.note(line),
            },
        };
        self.model.build()?.fit(&fit)?;
        let train = fit.train.map(|train| train.split);
        train.iter().try_for_each(|train| Roster::save(train, job.out))?;
        Card::write(
            self.model.clone(),
            train.is_some_and(|train| !train.columns.truth.is_empty()),
            job.out,
        )
    }
}
