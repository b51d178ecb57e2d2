//! The steps of one model on one fold with one seed: fit, predict, audit, score.

use anyhow::Result;
use serde_json::{Value, json};

use super::asking::Budgets;
use super::checkpoint;
use super::config::Config;
use super::dataset::Dataset;
use super::saved::SavedModel;
use super::steps::audit::{self, Audit};
use super::steps::features::{self, Features};
use super::steps::fit::{Fit, Start};
use super::steps::inputs::{Fitted, Rows};
use super::steps::predict::Predict;
use super::steps::score::{Score, Scores};
use crate::config::Count;
use crate::data::Role;
use crate::engine::{Artifact, Engine, Input, Listener, Order};
use crate::eval::Selection;
use crate::eval::audit::Finding;
use crate::features::Standpoint;
use crate::models::{self, Learning, Needs, TRAINING};
use crate::nn::{Curve, Device, Train};
use crate::track::Tracker;
use crate::{json, llm};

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

/// One model of a run.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub run: &'a str,
    /// Its index in the sweep, unless it is the run's own model.
    pub trial: Option<usize>,
    pub config: &'a Config,
    pub fold: Option<u16>,
    pub seed: u64,
    /// Takes what its fit reports.
    pub listener: Listener<'a>,
}

impl<'a> Task<'a> {
    pub fn new(run: &'a str, config: &'a Config, fold: Option<u16>, seed: u64) -> Self {
        Self { run, trial: None, config, fold, seed, listener: &drop }
    }

    /// Names it by its run and trial, and by its fold and seed where there are several.
    pub fn label(&self) -> String {
        let Self { run, trial, config, fold, seed, .. } = self;
        let mut label = trial.map_or(run.to_string(), |index| format!("{run} #{}", index + 1));
        if let Some(fold) = fold.filter(|_| config.data.chosen_folds().len() > 1) {
            label += &format!(", fold {fold}");
        }
        if config.seeds.len() > 1 && config.needs.learning.reads_seed() {
            label += &format!(", seed {seed}");
        }
        label
    }
}

/// A part of a network's training. The parts together give the same bits as the whole.
#[derive(Clone, Copy, Default)]
pub struct Stage<'a> {
    /// Where to pause; `None` to train to the end.
    pub epochs: Option<usize>,
    /// The pause to go on from.
    pub after: Option<&'a Validated>,
}

/// A model, and the population that its features are computed from if it reads any.
pub struct Trained {
    pub model: Fitted,
    pub population: Option<Input>,
    pub needs: Needs,
    /// The time that fitting took, unless the model was given.
    pub seconds: Option<f64>,
}

impl Trained {
    /// How many epochs a network trained for.
    pub fn epochs(&self) -> Option<usize> {
        let curve = Curve::open(&self.model.folder)?;
        (self.needs.learning == Learning::Network).then_some(curve.val_loss.len())
    }
}

/// A model that has been scored on validation rows, and audited on them.
pub struct Validated {
    pub dataset: Dataset,
    pub trained: Trained,
    /// `None` for a language model outside a sweep, where it would be paid for and not used.
    pub val: Option<Scores>,
    /// `None` for a model that does not predict from answers, or is at a pause.
    pub finding: Option<Finding>,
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

    fn order<'b>(&self, config: &'b Config, label: &'b str) -> Order<'b> {
        let slurm = (self.executor == Executor::Slurm).then_some(&config.slurm);
        Order { slurm, ..Order::new(label) }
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
        let rows = self.rows(&dataset, Role::Val, trained.needs, trained.population.as_ref())?;
        let predict = || anyhow::Ok(self.predict(&trained, &dataset, Role::Val, order)?.1);
        let prediction = config.llm.is_none().then(predict).transpose()?;
        let from_answers =
            matches!(trained.needs.task, models::Task::Answer | models::Task::Choice);
        let finding = if from_answers && stage.epochs.is_none() {
            let step = Audit {
                model: trained.model.clone(),
                rows: rows.clone(),
                prediction: prediction.clone(),
            };
            Some(json::read(&self.engine.carry_out(&step, order)?.path(audit::FINDING))?)
        } else {
            None
        };
        let prediction = match &config.llm {
            Some(llm) if task.trial.is_some() => {
                Some(self.ask(task, llm, &trained, &dataset, Role::Val)?.1)
            }
            _ => prediction,
        };
        let score = |prediction| {
            Scores::open(
                &self.score(&config.eval, &rows.split, &prediction, Role::Val, &label)?.path(""),
            )
        };
        Ok(Validated { val: prediction.map(score).transpose()?, dataset, trained, finding })
    }

    /// A model's prediction for the test rows, and the artifact of its scores.
    pub(super) fn test(&self, task: &Task, validated: &Validated) -> Result<(Input, Artifact)> {
        let (Validated { dataset, trained, .. }, label) = (validated, task.label());
        let order = self.order(task.config, &label);
        let (rows, prediction) = match &task.config.llm {
            Some(llm) => self.ask(task, llm, trained, dataset, Role::Test),
            None => self.predict(trained, dataset, Role::Test, order),
        }?;
        let scores = self.score(&task.config.eval, &rows.split, &prediction, Role::Test, &label)?;
        Ok((prediction, scores))
    }

    fn fit_step(&self, task: &Task, stage: Stage, dataset: &Dataset) -> Result<Fit> {
        let config = task.config;
        let needs @ Needs { learning, .. } = config.needs;
        let population = self.population(dataset, needs)?;
        let rows = |role| self.rows(dataset, role, needs, population.as_ref());
        let mut settings: Train = serde_json::from_value(config.effective_train().into())?;
        if learning.reads_setting("device") {
            settings.device = self.device(config);
        }
        settings.epochs = stage.epochs.map_or(settings.epochs, Count);
        let mut model = config.model.clone();
        model.settings.remove(checkpoint::KEY);
        if needs.prompts {
            model.settings.retain(|key, _| !llm::Settings::LIMITS.contains(&key.as_str()));
        }
        let start = |Validated { trained, .. }: &Validated| {
            Some(Start { model: trained.model.folder.to_path_buf(), seconds: trained.seconds? })
        };
        Ok(Fit {
            model,
            checkpoint: config
                .checkpoint
                .as_ref()
                .map(|source| self.checkpoint(source))
                .transpose()?,
            sources: config.sources.as_ref().map(|sources| self.sources(sources)).transpose()?,
            seed: if learning.reads_seed() { task.seed } else { 0 },
            train: learning.reads_train().then(|| rows(Role::Train)).transpose()?,
            val: learning.reads_val().then(|| rows(Role::Val)).transpose()?,
            population: population.clone(),
            settings,
            is_pause: stage.epochs.is_some(),
            start: stage.after.and_then(start).into(),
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
        Ok(json!([model, eval, Role::ALL.map(|role| dataset.split(role).hash())]))
    }

    pub(super) fn fit(
        &self,
        task: &Task,
        stage: Stage,
        dataset: &Dataset,
        order: Order,
    ) -> Result<Trained> {
        let needs @ Needs { learning, .. } = task.config.needs;
        let step = self.fit_step(task, stage, dataset)?;
        let artifact = match (&self.fitting, learning) {
            (Fitting::SpareNetworks, Learning::Network | Learning::Program) => {
                self.engine.find(&step)?
            }
            _ => self.engine.carry_out(&step, Order { listener: task.listener, ..order })?,
        };
        Ok(Trained {
            model: Fitted {
                spec: step.model,
                folder: artifact.whole(),
                runtime: step.settings.runtime(),
                home: step.sources.map(|sources| sources.home.value).into(),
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
        let count = || {
            self.engine
                .run(&features::Count { train: dataset.split(Role::Train) }, "training learners")
        };
        Ok(needs.features.then(count).transpose()?.map(|tallies| tallies.whole()))
    }

    pub(super) fn rows(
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
        let photos = dataset.gives_photos(needs).then(|| self.photos(dataset)).transpose()?;
        Ok(Rows {
            features: population.map(features).transpose()?,
            photos: photos.map(|(store, _)| store.part(role.name())),
            common_names: needs.prompts.then(|| dataset.common_names()),
            split,
        })
    }

    pub(super) fn predict(
        &self,
        trained: &Trained,
        dataset: &Dataset,
        role: Role,
        order: Order,
    ) -> Result<(Rows, Input)> {
        let rows = self.rows(dataset, role, trained.needs, trained.population.as_ref())?;
        let step = Predict { model: trained.model.clone(), rows };
        let subject = &format!("{}, {role}", order.subject);
        let prediction = self.engine.carry_out(&step, Order { subject, ..order })?.whole();
        Ok((step.rows, prediction))
    }

    pub(super) fn score(
        &self,
        selection: &Selection,
        split: &Input,
        prediction: &Input,
        role: Role,
        label: &str,
    ) -> Result<Artifact> {
        let step = Score {
            split: split.clone(),
            prediction: prediction.clone(),
            selection: selection.clone(),
            keep_predictions: role == Role::Test,
        };
        Ok(self.engine.run(&step, &format!("{label}, {role}"))?)
    }
}
