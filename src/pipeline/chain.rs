//! The steps of one model on one fold with one seed: fit, predict, audit, score.

use anyhow::Result;

use super::checkpoint;
use super::config::Config;
use super::dataset::Dataset;
use super::saved::SavedModel;
use super::steps::audit::{self, Audit};
use super::steps::features::{Count, Features};
use super::steps::fit::Fit;
use super::steps::inputs::{Fitted, Rows, TRAINING};
use super::steps::predict::Predict;
use super::steps::score::{Score, Scores};
use crate::data::Role;
use crate::engine::{Artifact, Engine, Input};
use crate::eval::audit::Finding;
use crate::features::Standpoint;
use crate::json;
use crate::models::{Learning, Needs, Task};
use crate::nn::Train;

/// Where models come from.
pub enum Fitting {
    Train,
    /// Networks come from the cache; other models are fitted if they must be.
    SpareNetworks,
    Use(SavedModel),
}

pub struct Pipeline<'a> {
    pub engine: &'a Engine,
    pub fitting: Fitting,
}

/// A model, and the population that its features are computed from if it reads any.
pub struct Trained {
    pub model: Fitted,
    pub population: Option<Input>,
    pub needs: Needs,
    /// The time that fitting took, unless the model was given.
    pub seconds: Option<f64>,
}

/// A model that has been scored on validation rows, and audited on them.
pub struct Validated {
    pub label: String,
    pub dataset: Dataset,
    pub trained: Trained,
    pub val: Scores,
    /// `None` for a model that does not predict from answers.
    pub finding: Option<Finding>,
}

impl Pipeline<'_> {
    /// Everything that is done before test rows are touched.
    pub(super) fn validate(
        &self,
        config: &Config,
        fold: Option<u16>,
        seed: u64,
        label: String,
    ) -> Result<Validated> {
        let dataset = self.dataset(&config.data, fold)?;
        let trained = match &self.fitting {
            Fitting::Use(saved) => {
                saved.as_trained(self.engine, config.train.device, config.train.threads.0)?
            }
            Fitting::Train | Fitting::SpareNetworks => self.fit(config, &dataset, seed, &label)?,
        };
        let (rows, prediction) = self.predict(&trained, &dataset, Role::Val, &label)?;
        let val =
            Scores::open(&self.score(config, &rows, &prediction, Role::Val, &label)?.path(""))?;
        let finding = match trained.needs.task {
            Task::Oracle | Task::Recognition => None,
            Task::Answer | Task::Choice => {
                let step = Audit { model: trained.model.clone(), rows, prediction };
                Some(json::read(&self.engine.run(&step, &label)?.path(audit::FINDING))?)
            }
        };
        Ok(Validated { label, dataset, trained, val, finding })
    }

    /// The artifact that holds a model's test scores and test predictions.
    pub(super) fn test(&self, config: &Config, validated: &Validated) -> Result<Artifact> {
        let Validated { label, dataset, trained, .. } = validated;
        let (rows, prediction) = self.predict(trained, dataset, Role::Test, label)?;
        self.score(config, &rows, &prediction, Role::Test, label)
    }

    fn fit(&self, config: &Config, dataset: &Dataset, seed: u64, label: &str) -> Result<Trained> {
        let needs @ Needs { learning, .. } = config.needs;
        let population = self.population(dataset, needs)?;
        let rows = |role| self.rows(dataset, role, needs, population.as_ref());
        let mut settings: Train = serde_json::from_value(config.effective_train().into())?;
        settings.device = settings.device.resolve().unwrap_or(settings.device);
        let mut model = config.model.clone();
        model.settings.remove(checkpoint::KEY);
        let step = Fit {
            model,
            checkpoint: config
                .checkpoint
                .as_ref()
                .map(|source| self.checkpoint(source))
                .transpose()?,
            seed: if learning.reads_seed() { seed } else { 0 },
            train: learning.reads_train().then(|| rows(Role::Train)).transpose()?,
            val: learning.reads_val().then(|| rows(Role::Val)).transpose()?,
            population: population.clone(),
            settings,
        };
        let artifact = match (&self.fitting, learning) {
            (Fitting::SpareNetworks, Learning::Network) => self.engine.find(&step)?,
            _ => self.engine.run(&step, label)?,
        };
        Ok(Trained {
            model: Fitted {
                spec: step.model,
                folder: artifact.whole(),
                runtime: step.settings.runtime(),
            },
            population: needs.features.then(|| artifact.part(TRAINING)),
            needs,
            seconds: Some(artifact.seconds()),
        })
    }

    /// Computes all that a model with these needs reads, short of fitting it.
    pub fn prepare_inputs(&self, dataset: &Dataset, needs: Needs) -> Result<()> {
        if dataset.misfit(needs).is_none() {
            let population = self.population(dataset, needs)?;
            for role in Role::ALL {
                self.rows(dataset, role, needs, population.as_ref())?;
            }
        }
        Ok(())
    }

    fn population(&self, dataset: &Dataset, needs: Needs) -> Result<Option<Input>> {
        let count =
            || self.engine.run(&Count { train: dataset.split(Role::Train) }, "training learners");
        Ok(needs.features.then(count).transpose()?.map(|tallies| tallies.whole()))
    }

    fn rows(
        &self,
        dataset: &Dataset,
        role: Role,
        needs: Needs,
        population: Option<&Input>,
    ) -> Result<Rows> {
        let split = dataset.split(role);
        let standpoint =
            if role == Role::Train { Standpoint::Training } else { Standpoint::HeldOut };
        let features = |population: &Input| {
            let step =
                Features { split: split.clone(), population: population.clone(), standpoint };
            self.engine.run(&step, &format!("{role} rows")).map(|features| features.whole())
        };
        let photos = needs.photos.then(|| self.photos(dataset)).transpose()?;
        Ok(Rows {
            features: population.map(features).transpose()?,
            photos: photos.map(|(store, _)| store.part(role.name())),
            split,
        })
    }

    pub(super) fn predict(
        &self,
        trained: &Trained,
        dataset: &Dataset,
        role: Role,
        label: &str,
    ) -> Result<(Rows, Input)> {
        let rows = self.rows(dataset, role, trained.needs, trained.population.as_ref())?;
        let step = Predict { model: trained.model.clone(), rows };
        let prediction = self.engine.run(&step, &format!("{label}, {role}"))?.whole();
        Ok((step.rows, prediction))
    }

    fn score(
        &self,
        config: &Config,
        rows: &Rows,
        prediction: &Input,
        role: Role,
        label: &str,
    ) -> Result<Artifact> {
        let step = Score {
            split: rows.split.clone(),
            prediction: prediction.clone(),
            selection: config.eval.clone(),
            keep_predictions: role == Role::Test,
        };
        Ok(self.engine.run(&step, &format!("{label}, {role}"))?)
    }
}
