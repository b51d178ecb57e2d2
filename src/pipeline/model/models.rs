//! Fits, audits and scores one task.

use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::apply::require_same_encoders;
use super::evaluate::{Evaluate, InPython, InWorker, ModelOnData, Predicted, score};
use super::fit;
use super::prompts::{Budgets, ByPrompts, CostEstimate};
use super::task::{Task, TrainingStage};
use crate::config::Fraction;
use crate::data::{Refit, SplitName};
use crate::engine::JobOptions;
use crate::eval::audit::AuditOutcome;
use crate::eval::trace::{Trace, TraceRequest};
use crate::experiment::{Config, Host, Plan, Run};
use crate::llm::LlmSettings;
use crate::models::saved::TrainedModel;
use crate::models::{FitMethod, FitRecord, PredictionTarget};
use crate::nn::Runtime;
use crate::pipeline::Context;
use crate::pipeline::data::{Dataset, Datasets, InputBuilder};
use crate::steps::check_network::{CheckNetwork, NetworkCheck};
use crate::steps::fit::FitModel;
use crate::steps::score::{Scored, Scores};

/// Where trained models come from, unless they are saved ones.
#[derive(PartialEq)]
pub enum ModelSource {
    /// Every model that is not cached is fitted.
    Train,
    /// Networks and users' programs must be cached; other models are fitted if necessary.
    CachedNetworks,
}

/// What is known of a model on its data.
pub struct Evaluation {
    pub model: TrainedModel,
    pub dataset: Arc<Dataset>,
    /// `None` where the scores would be paid for and not used.
    pub val: Option<Scores>,
    /// Covers the test rows too once they are scored. `None` for a model that does not predict from
    /// answers, or whose training is paused.
    pub audit: Option<AuditOutcome>,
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
        let window = "it predicts only with the window that it was trained with, and `eval.history` is another";
        Ok(dataset.incompatibility(config.needs).or(config.lacks_window().then_some(window)))
    }

    /// Fits a model, audits it, and scores it on the validation rows. No test row is scored.
    pub fn validate(&self, task: &Task, stage: TrainingStage) -> Result<Evaluation> {
        let (config, pause) = (task.config, stage.pause_after);
        let label = task.label() + &pause.map_or(String::new(), |epoch| format!(", epoch {epoch}"));
        let dataset = self.datasets.get(&config.data, task.fold)?;
        let model = self.fit(task, stage, &dataset, &label)?;
        let (evaluator, on) =
            (self.evaluator(task), self.on_data(config, &model, &dataset, &label));

        let mut val = None;
        if config.host.is_free() || task.trial.is_some() {
            let prediction = evaluator.predict(on, SplitName::Val)?.prediction;
            val = Some(
                score(on.engine, &dataset, SplitName::Val, &prediction, &config.eval, &label)?
                    .scores,
            );
        }
        let mut audit = None;
        let reads_answers =
            matches!(config.needs.target, PredictionTarget::Answer | PredictionTarget::Choice);
        if reads_answers && pause.is_none() {
            audit = Some(evaluator.audit(on, SplitName::Val)?);
        }
        Ok(Evaluation { model, dataset, val, audit })
    }

    /// Predicts and scores the test rows. A model that has passed the audit so far is audited on them too.
    pub fn test(&self, task: &Task, evaluation: &mut Evaluation) -> Result<(Predicted, Scored)> {
        let Evaluation { model, dataset, audit, .. } = evaluation;
        let (config, label) = (task.config, task.label());
        let (evaluator, on) = (self.evaluator(task), self.on_data(config, model, dataset, &label));

        let predicted = evaluator.predict(on, SplitName::Test)?;
        if let Some(on_val) = audit.take_if(|outcome| outcome.leak.is_none()) {
            *audit = Some(on_val.merge(evaluator.audit(on, SplitName::Test)?));
        }
        let scored = score(
            on.engine,
            dataset,
            SplitName::Test,
            &predicted.prediction,
            &config.eval,
            &label,
        )?;
        Ok((predicted, scored))
    }

    /// Fits a task on all rows, with the choices that its `scored` model made on the validation rows.
    /// A user's program makes its own, so it keeps those rows for that.
    pub fn refit(&self, task: &Task, scored: &TrainedModel) -> Result<Evaluation> {
        let (config, label) = (task.config, format!("{}, final", task.run.label));
        let rows = if config.needs.method == FitMethod::Program {
            Refit::AllButValidation
        } else {
            Refit::AllRows
        };
        let dataset = self.datasets.for_refit(&config.data, rows)?;
        let step = FitModel {
            fixed: FitRecord::open(&scored.folder).choices,
            ..fit::step(&self.datasets, task, TrainingStage::default(), &dataset)?
        };
        let model =
            self.context().engine.run_with(&step, self.context().job_options(config, &label))?;
        Ok(Evaluation { model, dataset, val: None, audit: None })
    }

    fn fit(
        &self,
        task: &Task,
        stage: TrainingStage,
        dataset: &Dataset,
        label: &str,
    ) -> Result<TrainedModel> {
        let (config, context) = (task.config, self.context());
        if let Some(folder) = &config.saved {
            require_same_encoders(folder, context.engine, dataset)?;
            let runtime =
                Runtime { device: context.device(config), threads: config.train.threads.0 };
            return folder.trained_model(context.engine, runtime);
        }
        let step = fit::step(&self.datasets, task, stage, dataset)?;
        match (&self.source, config.needs.method) {
            (ModelSource::CachedNetworks, FitMethod::Network | FitMethod::Program) => {
                context.engine.find(&step)
            }
            _ => {
                let options = context.job_options(config, label);
                context.engine.run_with(&step, JobOptions { listener: task.listener, ..options })
            }
        }
    }

    /// The one place that chooses how a model is evaluated.
    fn evaluator<'t>(&self, task: &Task<'t>) -> Box<dyn Evaluate + 't> {
        match &task.config.host {
            Host::Cb => Box::new(InWorker),
            Host::Python(_) => Box::new(InPython),
            Host::Llm(settings) => Box::new(self.by_prompts(task, settings)),
        }
    }

    fn by_prompts<'t>(&self, task: &Task<'t>, settings: &'t LlmSettings) -> ByPrompts<'t> {
        ByPrompts {
            settings,
            selection: &task.config.eval,
            budget: self.budgets.of(&task.run.name),
        }
    }

    fn on_data<'b>(
        &'b self,
        config: &'b Config,
        model: &'b TrainedModel,
        dataset: &'b Dataset,
        label: &'b str,
    ) -> ModelOnData<'b> {
        let (engine, options) = (self.context().engine, self.context().job_options(config, label));
        let (observed, window) = (config.eval.observed, config.eval.history);
        ModelOnData { engine, model, dataset, observed, window, options }
    }

    /// Traces what a run's model expects of some of its test learners.
    pub fn trace(
        &self,
        config: &Config,
        Evaluation { model, dataset, .. }: &Evaluation,
        label: &str,
        learners: Vec<String>,
        request: TraceRequest,
    ) -> Result<Vec<Trace>> {
        ModelOnData { observed: None, ..self.on_data(config, model, dataset, label) }
            .trace(learners, request)
    }

    /// Trains a task's network with the operations that a GPU uses, and checks it on validation rows.
    pub fn check_network(&self, task: &Task) -> Result<NetworkCheck> {
        let (engine, dataset) =
            (self.context().engine, self.datasets.get(&task.config.data, task.fold)?);
        let fit = fit::step(&self.datasets, task, TrainingStage::default(), &dataset)?;
        let rows = fit.val.clone().expect("a network reads validation rows");
        let inputs = InputBuilder::for_training(engine, &dataset, task.config.needs)?;
        let candidates = inputs.build_observed(SplitName::Val, Some(Fraction(0.5)))?;
        engine.run(&CheckNetwork { fit, rows, candidates }, &task.label())
    }

    /// Everything that determines a task's scores.
    pub fn task_key(&self, task: &Task) -> Result<Value> {
        let context = self.context();
        let dataset = self.datasets.get(&task.config.data, task.fold)?;
        let model = match &task.config.saved {
            Some(saved) => context.engine.input(saved.files())?.hash(),
            None => context.engine.key(&fit::step(
                &self.datasets,
                task,
                TrainingStage::default(),
                &dataset,
            )?)?,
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
        let mut estimate = None;
        for (config, split) in evaluations {
            let Some(settings) = config.host.llm() else { continue };
            for fold in config.data.chosen_folds() {
                let task = &Task::new(run, config, fold, 0);
                let dataset = &self.datasets.get(&config.data, fold)?;
                let model = &self.fit(task, TrainingStage::default(), dataset, &run.label)?;
                let on = self.on_data(config, model, dataset, &run.label);
                estimate.get_or_insert_with(CostEstimate::new).add(
                    &self.by_prompts(task, settings),
                    on,
                    split,
                )?;
            }
        }
        Ok(estimate)
    }

    /// Runs the user's module on one batch, if it is to be trained. Returns warnings about it.
    pub fn smoke_test(&self, task: &Task) -> Result<Vec<String>> {
        if task.config.saved.is_some() || self.incompatibility(task.config)?.is_some() {
            return Ok(Vec::new());
        }
        let test = fit::smoke_test(&self.datasets, task)?;
        Ok(test.map(|test| test.warnings).unwrap_or_default())
    }
}
