//! Fits, audits and scores one task.

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::evaluate::{Evaluator, score};
use super::fit;
use super::llm_eval::{Budgets, CostEstimate, SplitPrompts};
use super::saved::SavedModel;
use super::smoke_test;
use super::task::{Task, TrainingStage};
use super::trained::{TrainedModel, ValidatedModel};
use super::training_record::TrainingRecord;
use crate::config::Fraction;
use crate::data::SplitName;
use crate::engine::{Artifact, Input, JobOptions};
use crate::eval::trace::{Trace, TraceRequest};
use crate::experiment::{Config, Plan, Run};
use crate::json;
use crate::models::{FitMethod, PredictionTarget};
use crate::pipeline::Context;
use crate::pipeline::data::{Dataset, Datasets, InputBuilder};
use crate::steps::check_network::{CHECK, CheckNetwork, NetworkCheck};
use crate::steps::fit::FitModel;
use crate::steps::score::Scores;
use crate::steps::smoke_test::SmokeTestOutcome;

/// Where trained models come from.
pub enum ModelSource {
    /// Every model that is not cached is fitted.
    Train,
    /// Networks and users' programs must be cached; other models are fitted if necessary.
    CachedNetworks,
    Saved(SavedModel),
}

/// Fits and evaluates models, on the data sets of one command.
pub struct Models<'a> {
    pub datasets: Datasets<'a>,
    pub source: ModelSource,
    budgets: Budgets,
}

impl<'a> Models<'a> {
    pub fn new(datasets: Datasets<'a>, source: ModelSource) -> Self {
        Self { datasets, source, budgets: Budgets::default() }
    }

    pub fn context(&self) -> Context<'a> {
        self.datasets.context
    }

    /// Why the config's model cannot run on its data, if it cannot.
    pub fn incompatibility(&self, config: &Config) -> Result<Option<&'static str>> {
        let dataset = self.datasets.get(&config.data, config.data.chosen_folds()[0])?;
        Ok(dataset.incompatibility(config.needs))
    }

    /// Fits a model, audits it, and scores it on the validation rows. No test row is scored.
    pub fn validate(&self, task: &Task, stage: TrainingStage) -> Result<ValidatedModel> {
        let (config, context, pause) = (task.config, self.context(), stage.pause_after);
        let label = task.label() + &pause.map_or(String::new(), |epoch| format!(", epoch {epoch}"));
        let (engine, options) = (context.engine, context.job_options(config, &label));
        let dataset = self.datasets.get(&config.data, task.fold)?;
        let trained = self.fit(task, stage, &dataset, options)?;
        let evaluator = Evaluator {
            engine,
            trained: &trained,
            dataset: &dataset,
            observed: config.eval.observed,
            options,
        };
        let predict = || self.predict(&evaluator, task, SplitName::Val);

        // An LLM's prompts are audited before any is paid for.
        let mut prediction = config.llm.is_none().then(predict).transpose()?;
        let reads_answers =
            matches!(trained.needs.target, PredictionTarget::Answer | PredictionTarget::Choice);
        let audit = || evaluator.audit(SplitName::Val, prediction.clone());
        let audit = (reads_answers && pause.is_none()).then(audit).transpose()?;
        if prediction.is_none() && task.trial.is_some() {
            prediction = Some(predict()?);
        }

        let val = prediction.map(|prediction| {
            let scores =
                score(engine, &dataset, SplitName::Val, &prediction, &config.eval, &label)?;
            Scores::open(&scores.path(""))
        });
        Ok(ValidatedModel { val: val.transpose()?, dataset, trained, audit })
    }

    /// A model's prediction for the test rows, and the artifact of its scores. A model that has
    /// passed the audit so far is audited on these rows too.
    pub fn test(&self, task: &Task, model: &mut ValidatedModel) -> Result<(Input, Artifact)> {
        let (ValidatedModel { dataset, trained, audit, .. }, label) = (model, task.label());
        let (context, config) = (self.context(), task.config);
        let (engine, options) = (context.engine, context.job_options(config, &label));
        let evaluator =
            Evaluator { engine, trained, dataset, observed: config.eval.observed, options };
        let predict = || self.predict(&evaluator, task, SplitName::Test);

        // An LLM's prompts are audited before any is paid for.
        let prediction = config.llm.is_none().then(predict).transpose()?;
        if let Some(on_val) = audit.take_if(|outcome| outcome.leak.is_none()) {
            *audit = Some(on_val.merge(evaluator.audit(SplitName::Test, prediction.clone())?));
        }
        let prediction = prediction.map_or_else(predict, Ok)?;
        let scores = score(engine, dataset, SplitName::Test, &prediction, &config.eval, &label)?;
        Ok((prediction, scores))
    }

    /// Traces what a run's model expects of some of its test learners.
    pub fn trace(
        &self,
        config: &Config,
        model: &ValidatedModel,
        label: &str,
        request: TraceRequest,
    ) -> Result<Vec<Trace>> {
        let (context, ValidatedModel { dataset, trained, .. }) = (self.context(), model);
        let options = context.job_options(config, label);
        Evaluator { engine: context.engine, trained, dataset, observed: None, options }
            .trace(request)
    }

    /// Trains a task's network with the operations that a GPU uses, and checks it on validation rows.
    pub fn check_network(&self, task: &Task) -> Result<NetworkCheck> {
        let (engine, dataset) =
            (self.context().engine, self.datasets.get(&task.config.data, task.fold)?);
        let fit = self.fit_step(task, TrainingStage::default(), &dataset)?;
        let rows = fit.val.clone().expect("a network reads validation rows");
        let inputs = InputBuilder::for_training(engine, &dataset, task.config.needs)?;
        let candidates = inputs.build_observed(SplitName::Val, Some(Fraction(0.5)))?;
        json::read(&engine.run(&CheckNetwork { fit, rows, candidates }, &task.label())?.path(CHECK))
    }

    /// Every setting that has an effect, by its dotted key. A saved model has its own training's.
    pub fn settings(&self, config: &Config) -> Map<String, Value> {
        let mut settings = config.settings();
        if let ModelSource::Saved(saved) = &self.source {
            settings.retain(|key, _| !TrainingRecord::covers(key));
            settings.extend(saved.training.iter().flat_map(|record| record.settings.clone()));
        }
        settings
    }

    /// Everything that determines a task's scores.
    pub fn task_key(&self, task: &Task) -> Result<Value> {
        let context = self.context();
        let dataset = self.datasets.get(&task.config.data, task.fold)?;
        let model = match &self.source {
            ModelSource::Saved(saved) => context.engine.input(&saved.folder)?.hash(),
            _ => context.engine.key(&self.fit_step(task, TrainingStage::default(), &dataset)?)?,
        };
        Ok(json!([model, task.config.eval, dataset.hashes()]))
    }

    /// Renders an LLM run's prompts and sends none. A sweep's estimate covers its initial trials,
    /// and assumes that the first of them wins.
    pub fn estimate_cost(&self, run: &Run) -> Result<Option<CostEstimate>> {
        let evaluations: Vec<(&Config, SplitName)> = match &run.plan {
            Plan::Skipped(_) => Vec::new(),
            Plan::Single(config) => vec![(config, SplitName::Test)],
            Plan::Sweep(sweep) => {
                let trials =
                    sweep.initial_trials.iter().map(|trial| (&trial.config, SplitName::Val));
                trials.chain([(&sweep.initial_trials[0].config, SplitName::Test)]).collect()
            }
        };
        let (engine, options, mut estimate) =
            (self.context().engine, JobOptions::new(&run.label), None);
        for (config, split) in evaluations {
            let Some(settings) = &config.llm else { continue };
            for fold in config.data.chosen_folds() {
                let task = &Task::new(run, config, fold, 0);
                let dataset = &self.datasets.get(&config.data, fold)?;
                let trained = &self.fit(task, TrainingStage::default(), dataset, options)?;
                let evaluator =
                    Evaluator { engine, trained, dataset, observed: config.eval.observed, options };
                let prompts = SplitPrompts::render(&evaluator, task, split)?;
                estimate.get_or_insert_with(CostEstimate::new).add(&prompts, settings)?;
            }
        }
        Ok(estimate)
    }

    /// Runs the user's code on one batch, if it is to be trained. Returns warnings about it.
    pub fn smoke_test(&self, task: &Task) -> Result<Vec<String>> {
        let config = task.config;
        let is_saved = matches!(self.source, ModelSource::Saved(_));
        if is_saved || config.interpreter.is_none() || self.incompatibility(config)?.is_some() {
            return Ok(Vec::new());
        }
        let dataset = self.datasets.get(&config.data, task.fold)?;
        let test = smoke_test::run(self.context(), task, &dataset)?;
        test.map_or(Ok(Vec::new()), |test| Ok(SmokeTestOutcome::open(&test.path(""))?.warnings))
    }

    fn fit_step(&self, task: &Task, stage: TrainingStage, dataset: &Dataset) -> Result<FitModel> {
        let test = smoke_test::run(self.context(), task, dataset)?;
        let smoke_test_reads = test.and_then(|test| test.observed_hash());
        Ok(FitModel { smoke_test_reads, ..fit::step(self.context(), task, stage, dataset)? })
    }

    fn fit(
        &self,
        task: &Task,
        stage: TrainingStage,
        dataset: &Dataset,
        options: JobOptions,
    ) -> Result<TrainedModel> {
        let (config, context) = (task.config, self.context());
        if let ModelSource::Saved(saved) = &self.source {
            saved.require_same_encoder(context.engine, dataset)?;
            return saved.as_trained(
                context.engine,
                context.device(config),
                config.train.threads.0,
            );
        }
        let step = self.fit_step(task, stage, dataset)?;
        let artifact = match (&self.source, config.needs.method) {
            (ModelSource::CachedNetworks, FitMethod::Network | FitMethod::Program) => {
                context.engine.find(&step)?
            }
            _ => {
                context.engine.run_with(&step, JobOptions { listener: task.listener, ..options })?
            }
        };
        Ok(fit::trained_model(step, &artifact, config.needs))
    }

    fn predict(&self, evaluator: &Evaluator, task: &Task, split: SplitName) -> Result<Input> {
        match &task.config.llm {
            Some(settings) => SplitPrompts::render(evaluator, task, split)?
                .send(settings, self.budgets.of(&task.run.name)),
            None => evaluator.predict_before_audit(split),
        }
    }
}
