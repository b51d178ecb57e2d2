//! Turns executions into results, and copies their models and predictions out of the cache.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use super::chain::Pipeline;
use super::execute::{Execution, Repeat, State};
use super::provenance::provenance;
use super::trials::Tried;
use super::{apply, saved};
use crate::config::Limit;
use crate::data::SplitName;
use crate::dataset::Split;
use crate::engine::{StepCounts, StepError};
use crate::eval::audit::AuditOutcome;
use crate::eval::{Analysis, Metric, Statistic};
use crate::experiment::Config;
use crate::experiment::{Experiment, Plan, Run};
use crate::json;
use crate::models::manifest::ModelManifest;
use crate::nn::Curve;
use crate::report::{self, AuditStatus, Results, RunResult, RunStatus, SplitScores, TrialResult};
use crate::steps::ask;
use crate::steps::score::{PREDICTIONS, Scores};

/// How a command ended, as its exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Done = 0,
    /// A job failed, or a model leaks.
    Failed = 1,
    BadInput = 2,
}

impl From<&StepError> for Exit {
    fn from(stop: &StepError) -> Self {
        if matches!(stop, StepError::BadInput(_)) { Self::BadInput } else { Self::Failed }
    }
}

impl Pipeline<'_> {
    /// Fills `out` with everything but the report itself.
    pub fn export(
        &self,
        experiment: &Experiment,
        executions: &[Execution],
        out: &Path,
    ) -> Result<(Results, Exit)> {
        let (mut runs, mut exit) = (Vec::new(), Exit::Done);
        for (run, execution) in experiment.runs.iter().zip(executions) {
            let result = self.export_run(run, execution, out)?;
            let stopped =
                if let State::Stopped(stop) = &execution.state { Some(stop) } else { None };
            let stops = execution
                .trials
                .iter()
                .filter_map(|trial| trial.outcome.as_ref().err())
                .chain(stopped);
            let leak = (result.audit == AuditStatus::Leaks).then_some(Exit::Failed);
            exit = stops.map(Exit::from).chain(leak).fold(exit, Exit::max);
            runs.push(result);
        }
        let mut data = self.facts(experiment, executions)?;
        let lacks_auc = |run: &RunResult| {
            run.test_score(Metric::Accuracy).is_some() && run.test_score(Metric::Auc).is_none()
        };
        if runs.iter().any(lacks_auc) {
            data.warn(
                "the test answers are all right or all wrong, so AUC and the ranks are undefined"
                    .into(),
            );
        }
        let analysis = |execution: &Execution| match &execution.state {
            State::Done { analysis, .. } => Some(analysis.as_input()),
            _ => None,
        };
        let (analyses, baseline) =
            (Vec::from_iter(executions.iter().map(analysis)), experiment.baseline.as_deref());
        let compared = self.compare(&mut runs, &analyses, baseline);
        let samples = compared.and_then(|()| self.samples(executions, &runs, baseline));
        // After --fail-fast or on a full disk, the scores are still worth having.
        let samples = samples.unwrap_or_else(|error| {
            data.warn(format!("the runs were not compared: {error:#}"));
            exit = exit.max(Exit::Failed);
            Vec::new()
        });
        let StepCounts { ran, cached, failed } = self.engine.step_counts();
        let mut results = Results {
            data,
            steps: report::StepTotals { ran, cached, failed },
            baseline: experiment.baseline.clone(),
            runs,
            samples,
            provenance: provenance(experiment),
            ..Results::new(experiment.name.clone())
        };
        results.rank();
        Ok((results, exit))
    }

    fn export_run(&self, run: &Run, execution: &Execution, out: &Path) -> Result<RunResult> {
        let mut result =
            RunResult { name: run.name.clone(), kind: run.kind.clone(), ..RunResult::default() };
        if let Plan::Search(search) = &run.plan {
            result.sweep_metric = Some(search.metric);
        }
        result.trials = execution.trials.iter().map(trial_result).collect();
        result.selected = execution
            .winner
            .map(|index| execution.trials[index].params.clone())
            .unwrap_or_default();
        match &execution.state {
            State::Skipped(reason) => {
                (result.status, result.reason) = (RunStatus::Skipped, Some(reason.clone()))
            }
            State::Stopped(stop) => {
                result.status = status_after(stop);
                result.reason = Some(stop.to_string());
            }
            State::Done { config, repeats, analysis } => {
                let folder = format!("analysis/{}", run.slug);
                self.engine.export(&analysis.as_input(), &out.join(&folder))?;
                result.set_scores(Analysis::open(&analysis.as_input())?);
                result.analysis = Some(folder);
                summarise(config, repeats, &mut result)?;
                let findings = || repeats.iter().flat_map(|repeat| &repeat.validated.finding);
                let of_trial = |trial: &Tried| {
                    let evidence = leak(&trial.outcome.as_ref().ok()?.findings)?;
                    Some(format!("in its trial {}, {evidence}", Value::from(trial.params.clone())))
                };
                result.reason =
                    leak(findings()).or_else(|| execution.trials.iter().find_map(of_trial));
                result.audit = match (&result.reason, findings().next()) {
                    (Some(_), _) => AuditStatus::Leaks,
                    (None, Some(_)) => AuditStatus::Passed,
                    (None, None) => AuditStatus::NotApplicable,
                };
                repeats.iter().try_for_each(|repeat| {
                    self.export_repeat(run, config, repeat, out, &mut result)
                })?;
            }
        }
        Ok(result)
    }

    fn export_repeat(
        &self,
        run: &Run,
        config: &Config,
        repeat: &Repeat,
        out: &Path,
        result: &mut RunResult,
    ) -> Result<()> {
        let name = format!("{}/fold-{}-seed-{}", run.slug, repeat.fold.unwrap_or(0), repeat.seed);
        let predictions = format!("predictions/{name}.parquet");
        self.engine.export(&repeat.test.path(PREDICTIONS), &out.join(&predictions))?;
        result.predictions.push(predictions);

        let trained = &repeat.validated.trained;
        if trained.seconds.is_some() {
            let model = format!("models/{name}");
            let (from, to) = (&trained.model.folder, out.join(&model));
            // Files of the model that was here before would be taken for this one's.
            if to.exists()
                && fs::read(from.join(ModelManifest::FILE)).ok()
                    != fs::read(to.join(ModelManifest::FILE)).ok()
            {
                fs::remove_dir_all(&to)
                    .with_context(|| format!("cannot replace {}", to.display()))?;
            }
            self.engine.export(from, &to)?;
            json::write(
                &to.join(saved::READING),
                &apply::reading(&config.data, &repeat.validated.dataset.summary),
            )?;
            match &repeat.validated.dataset.taxonomy {
                Some(taxonomy) => self.engine.export(taxonomy, &to.join(saved::TAXONOMY))?,
                None => drop(fs::remove_file(to.join(saved::TAXONOMY))),
            }
            result.models.push(model);
        }
        Ok(())
    }
}

fn leak<'a>(findings: impl IntoIterator<Item = &'a AuditOutcome>) -> Option<String> {
    findings.into_iter().find_map(|finding| match finding {
        AuditOutcome::Passed => None,
        AuditOutcome::Leaks(evidence) => Some(evidence.clone()),
    })
}

fn status_after(stop: &StepError) -> RunStatus {
    if matches!(stop, StepError::Cancelled) { RunStatus::Skipped } else { RunStatus::Failed }
}

fn trial_result(Tried { params, outcome, .. }: &Tried) -> TrialResult {
    let scored = outcome.as_ref().ok();
    TrialResult {
        params: params.clone(),
        status: match outcome {
            Ok(scored) if scored.pruned => RunStatus::Pruned,
            Ok(_) => RunStatus::Ok,
            Err(stop) => status_after(stop),
        },
        val: scored.and_then(|scored| scored.val),
        epochs: scored.and_then(|scored| scored.epochs),
        reason: outcome
            .as_ref()
            .map_or_else(|stop| Some(stop.to_string()), |own| leak(&own.findings)),
    }
}

fn summarise(config: &Config, repeats: &[Repeat], result: &mut RunResult) -> Result<()> {
    let vals: Option<Vec<&Scores>> =
        repeats.iter().map(|repeat| repeat.validated.val.as_ref()).collect();
    result.val = vals.map(|vals| {
        // A metric is reported if it is defined for every seed and fold.
        let statistic = |metric: Metric| {
            let values = vals.iter().map(|scores| scores.metrics.get(&metric).copied());
            Some((metric, Statistic::of(values.collect::<Option<_>>()?)))
        };
        SplitScores::new(vals[0].rows, Metric::ALL.into_iter().filter_map(statistic).collect())
    });
    let tally = || json::read(&repeats[0].prediction.join(ask::TALLY));
    result.replies = config.llm.is_some().then(tally).transpose()?;
    let test = repeats[0].validated.dataset.split(SplitName::Test);
    result.sample =
        config.eval.max_rows != Limit::All && config.eval.is_sampled(&Split::open(&test)?);
    let seconds: Option<f64> = repeats.iter().map(|repeat| repeat.validated.trained.seconds).sum();
    result.fit_seconds = seconds.map(|total| total / repeats.len() as f64);
    result.curve = Curve::open(&repeats[0].validated.trained.model.folder);
    result.kind = config.model.kind.clone();
    result.config = config.settings();
    Ok(())
}
