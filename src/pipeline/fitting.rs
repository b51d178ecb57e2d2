//! Turns a task into a fit that holds all that its model reads, and no more.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use super::chain::{Fitting, Pipeline};
use super::dataset::Dataset;
use super::task::{Stage, Task, Trained, Validated};
use crate::config::Count;
use crate::data::SplitName;
use crate::engine::{Engine, JobOptions};
use crate::experiment::Config;
use crate::experiment::checkpoint;
use crate::llm;
use crate::models::{FitMethod, Needs, Sources, TRAINING_DIR};
use crate::nn::Train;
use crate::steps::fit::{FitModel, ResumePoint, SourceInputs};
use crate::steps::inputs::FittedModel;

impl Pipeline<'_> {
    fn fit_step(&self, task: &Task, stage: Stage, dataset: &Dataset) -> Result<FitModel> {
        let config = task.config;
        let needs @ Needs { method, .. } = config.needs;
        let population = self.population(dataset, needs)?;
        let rows = |role| self.rows(dataset, role, needs, population.as_ref());
        let mut settings: Train = serde_json::from_value(config.effective_train().into())?;
        if method.reads_setting("device") {
            settings.device = self.device(config);
        }
        settings.epochs = stage.epochs.map_or(settings.epochs, Count);
        let mut model = config.model.clone();
        model.settings.remove(checkpoint::KEY);
        if config.llm.is_some() {
            model.settings.retain(|key, _| !llm::LlmSettings::LIMITS.contains(&key.as_str()));
        }
        let resume_from = |Validated { trained, .. }: &Validated| {
            Some(ResumePoint {
                model: trained.model.folder.to_path_buf(),
                seconds: trained.seconds?,
            })
        };
        Ok(FitModel {
            model,
            checkpoint: config
                .checkpoint
                .as_ref()
                .map(|source| self.checkpoint(source))
                .transpose()?,
            sources: config.sources.as_ref().map(|sources| self.sources(sources)).transpose()?,
            seed: if method.reads_seed() { task.seed } else { 0 },
            train: method.reads_train().then(|| rows(SplitName::Train)).transpose()?,
            val: method.reads_val().then(|| rows(SplitName::Val)).transpose()?,
            target_stats: population.clone(),
            settings,
            resumable: stage.epochs.is_some(),
            resume_from: stage.after.and_then(resume_from).into(),
        })
    }

    /// All that decides a task's scores.
    pub(super) fn identity(&self, task: &Task) -> Result<Value> {
        let Config { data, eval, .. } = task.config;
        let dataset = self.dataset(data, task.fold)?;
        let model = match &self.fitting {
            Fitting::Use(saved) => self.engine.input(&saved.folder)?.hash(),
            _ => Engine::key(&self.fit_step(task, Stage::default(), &dataset)?)?,
        };
        Ok(json!([model, eval, SplitName::ALL.map(|role| dataset.split(role).hash())]))
    }

    pub(super) fn fit(
        &self,
        task: &Task,
        stage: Stage,
        dataset: &Dataset,
        order: JobOptions,
    ) -> Result<Trained> {
        let needs @ Needs { method, .. } = task.config.needs;
        let step = self.fit_step(task, stage, dataset)?;
        let artifact = match (&self.fitting, method) {
            (Fitting::SpareNetworks, FitMethod::Network | FitMethod::Program) => {
                self.engine.find(&step)?
            }
            _ => self.engine.run_with(&step, JobOptions { listener: task.listener, ..order })?,
        };
        Ok(Trained {
            model: FittedModel {
                spec: step.model,
                folder: artifact.as_input(),
                runtime: step.settings.runtime(),
                source_dir: step.sources.map(|sources| sources.source_dir.value).into(),
            },
            population: needs.features.then(|| artifact.part(TRAINING_DIR)),
            needs,
            seconds: Some(artifact.seconds()),
        })
    }

    fn sources(&self, Sources { source_dir, names }: &Sources) -> Result<SourceInputs> {
        let input = |name: &PathBuf| Ok((name.clone(), self.engine.input(&source_dir.join(name))?));
        let files = names.iter().map(input).collect::<Result<_>>()?;
        Ok(SourceInputs { source_dir: source_dir.clone().into(), files })
    }
}
