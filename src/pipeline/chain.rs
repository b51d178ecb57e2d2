//! The steps of one model on one fold with one seed: fit, predict, audit, score.

use anyhow::Result;

use super::asking::Budgets;
use super::dataset::Dataset;
use super::saved::SavedModel;
use super::task::{Stage, Task, Trained, Validated};
use crate::data::SplitName;
use crate::engine::{Artifact, Engine, Input, JobOptions};
use crate::eval::RowSelection;
use crate::experiment::Config;
use crate::nn::Device;
use crate::steps::audit::{self, AuditModel};
use crate::steps::inputs::SplitInputs;
use crate::steps::predict::Predict;
use crate::steps::score::{Score, Scores};
use crate::track::Tracker;
use crate::{json, models};

/// Where models come from.
pub enum Fitting {
    Train,
    /// Networks come from the cache; other models are fitted if they must be.
    SpareNetworks,
    Use(SavedModel),
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Executor {
    /// Threads and worker processes on this machine.
    Local,
    /// A Slurm job for each step that would have a worker process.
    Slurm,
}

pub struct Pipeline<'a> {
    pub engine: &'a Engine,
    pub fitting: Fitting,
    pub executor: Executor,
    pub tracker: Option<&'a Tracker>,
    pub budgets: Budgets,
}

impl<'a> Pipeline<'a> {
    /// A pipeline that trains on this machine.
    pub fn new(engine: &'a Engine) -> Self {
        Self {
            engine,
            fitting: Fitting::Train,
            executor: Executor::Local,
            tracker: None,
            budgets: Budgets::default(),
        }
    }

    /// Where a config's networks run. A cluster's GPUs cannot be seen from its login node.
    pub(super) fn device(&self, config: &Config) -> Device {
        match (self.executor, config.train.device) {
            (Executor::Slurm, Device::Auto) if config.slurm.wants_gpus() => Device::Cuda,
            (Executor::Slurm, Device::Auto) => Device::Cpu,
            (_, device) => device.resolve().unwrap_or(device),
        }
    }

    fn order<'b>(&self, config: &'b Config, label: &'b str) -> JobOptions<'b> {
        let slurm = (self.executor == Executor::Slurm).then_some(&config.slurm);
        JobOptions { slurm, ..JobOptions::new(label) }
    }

    /// Everything that is done before test rows are touched.
    pub(super) fn validate(&self, task: &Task, stage: Stage) -> Result<Validated> {
        let Task { config, fold, .. } = *task;
        let pause = stage.epochs.map(|epochs| format!(", epoch {epochs}")).unwrap_or_default();
        let label = task.label() + &pause;
        let order = self.order(config, &label);
        let dataset = self.dataset(&config.data, fold)?;
        let trained = match &self.fitting {
            Fitting::Use(saved) => {
                saved.as_trained(self.engine, self.device(config), config.train.threads.0)?
            }
            Fitting::Train | Fitting::SpareNetworks => self.fit(task, stage, &dataset, order)?,
        };
        let rows =
            self.rows(&dataset, SplitName::Val, trained.needs, trained.population.as_ref())?;
        let predict = || anyhow::Ok(self.predict(&trained, &dataset, SplitName::Val, order)?.1);
        let prediction = config.llm.is_none().then(predict).transpose()?;
        let from_answers = matches!(
            trained.needs.target,
            models::PredictionTarget::Answer | models::PredictionTarget::Choice
        );
        let finding = if from_answers && stage.epochs.is_none() {
            let step = AuditModel {
                model: trained.model.clone(),
                rows: rows.clone(),
                prediction: prediction.clone(),
            };
            Some(json::read(&self.engine.run_with(&step, order)?.path(audit::FINDING))?)
        } else {
            None
        };
        let prediction = match &config.llm {
            Some(llm) if task.trial.is_some() => {
                Some(self.ask(task, llm, &trained, &dataset, SplitName::Val)?.1)
            }
            _ => prediction,
        };
        let score = |prediction| {
            Scores::open(
                &self
                    .score(&config.eval, &rows.split, &prediction, SplitName::Val, &label)?
                    .path(""),
            )
        };
        Ok(Validated { val: prediction.map(score).transpose()?, dataset, trained, finding })
    }

    /// A model's prediction for the test rows, and the artifact of its scores.
    pub(super) fn test(&self, task: &Task, validated: &Validated) -> Result<(Input, Artifact)> {
        let (Validated { dataset, trained, .. }, label) = (validated, task.label());
        let order = self.order(task.config, &label);
        let (rows, prediction) = match &task.config.llm {
            Some(llm) => self.ask(task, llm, trained, dataset, SplitName::Test),
            None => self.predict(trained, dataset, SplitName::Test, order),
        }?;
        let scores =
            self.score(&task.config.eval, &rows.split, &prediction, SplitName::Test, &label)?;
        Ok((prediction, scores))
    }

    pub(super) fn predict(
        &self,
        trained: &Trained,
        dataset: &Dataset,
        role: SplitName,
        order: JobOptions,
    ) -> Result<(SplitInputs, Input)> {
        let rows = self.rows(dataset, role, trained.needs, trained.population.as_ref())?;
        let step = Predict { model: trained.model.clone(), rows };
        let subject = &format!("{}, {role}", order.subject);
        let prediction = self.engine.run_with(&step, JobOptions { subject, ..order })?.as_input();
        Ok((step.rows, prediction))
    }

    pub(super) fn score(
        &self,
        selection: &RowSelection,
        split: &Input,
        prediction: &Input,
        role: SplitName,
        label: &str,
    ) -> Result<Artifact> {
        let step = Score {
            split: split.clone(),
            prediction: prediction.clone(),
            selection: selection.clone(),
            keep_predictions: role == SplitName::Test,
        };
        Ok(self.engine.run(&step, &format!("{label}, {role}"))?)
    }
}
