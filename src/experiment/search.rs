//! A run's `sweep`: validated, and expanded into the trials that depend on no result.

use std::collections::HashSet;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::axes::{self, Assignment, Axis};
use super::config::Config;
use crate::config::{Count, Document};
use crate::eval::Metric;
use crate::models::FitMethod;
use crate::sweep::{self, Domain, Halving, MAX_TRIALS, Point, Sampler, Tpe};

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum SweepMethod {
    /// Every combination of the listed values.
    #[default]
    Grid,
    /// Seeded random samples.
    Random,
    /// The tree-structured Parzen estimator, which favours values like those of the best trials so far.
    Tpe,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "some keys are read from the `Document`, which has line numbers")]
pub struct SweepEntry {
    /// How trials are chosen.
    #[serde(default)]
    method: SweepMethod,
    /// The validation metric that picks the winner; `auc` unless set.
    metric: Option<Metric>,
    /// For each dotted key a list of values, or a range such as `{ low = 1e-4, high = 1e-2, log =
    /// true }`. Keys joined by commas vary together.
    params: Map<String, Value>,
    /// How many trials `random` and `tpe` make.
    trials: Option<Count>,
    /// The seed of `random` and `tpe`; 0 unless set.
    seed: Option<u32>,
    /// How many of `tpe`'s first trials are random; 10 unless set.
    startup: Option<Count>,
    /// `tpe` proposes trial i from those up to i - window, so that several can run at once; 4 unless set.
    window: Option<Count>,
    /// Stops a network's weak trials early: `true`, or a table.
    #[schemars(with = "Option<Pruning>")]
    prune: Option<Value>,
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
#[expect(dead_code, reason = "only for the schema; parsing the table directly gives better errors")]
enum Pruning {
    Switch(bool),
    Table(Halving),
}

pub struct SweepPlan {
    pub metric: Metric,
    /// Where the metric is, or would be, written.
    pub metric_source: Document,
    pub halving: Option<Halving>,
    /// The trials that are known before any has run.
    pub initial_trials: Vec<Trial>,
    pub max_trials: usize,
    /// Suggests the trials after the initial ones.
    pub sampler: Sampler,
    space: SearchSpace,
}

#[derive(Clone)]
pub struct Trial {
    pub point: Point,
    pub params: Map<String, Value>,
    pub config: Config,
}

struct SearchSpace {
    axes: Vec<Axis>,
    /// The layers that a trial's values override.
    layers: Vec<Document>,
    run: Document,
}

impl SearchSpace {
    fn resolve(&self, settings: &[Assignment]) -> Result<Config> {
        let layers = self.layers.iter().cloned().chain(axes::layers(settings));
        let config = Config::resolve(&layers.collect::<Vec<_>>(), &self.run)?;
        for (key, value) in settings {
            let unread = key
                .strip_prefix("train.")
                .is_some_and(|key| !config.needs.method.reads_setting(key));
            value.require(!unread, format!("`{}` does not read `{key}`", config.model.kind))?;
        }
        Ok(config)
    }

    fn trial(&self, point: Point) -> Result<Trial> {
        let settings: Vec<Assignment> =
            self.axes.iter().zip(&point).flat_map(|(axis, &value)| axis.at(value)).collect();
        let config = self.resolve(&settings)?;
        let params = settings.into_iter().map(|(key, value)| (key, value.value().clone()));
        Ok(Trial { point, params: params.collect(), config })
    }

    fn grid(&self, params: &Document) -> Result<Vec<Point>> {
        let size = |axis: &Axis| match axis.domain() {
            Domain::Choice(count) => Ok(count),
            Domain::Range(_) => Err(axis.written.error(
                "a grid takes a list of values, not a range; `random` and `tpe` take either",
            )),
        };
        sweep::grid(&self.axes.iter().map(size).collect::<Result<Vec<_>>>()?)
            .ok_or_else(|| params.error(format!("that is over {MAX_TRIALS} trials")))
    }

    /// Infers which ranges are of integers, and resolves a config for every choice and bound.
    fn validate_domains(&mut self) -> Result<Vec<Domain>> {
        let first: Vec<Assignment> = self.axes.iter().flat_map(Axis::first).collect();
        let resolved = self.resolve(&first)?.settings();
        self.axes.iter_mut().for_each(|axis| axis.infer_integer(resolved.get(&axis.keys[0])));
        let domains: Vec<Domain> = self.axes.iter().map(Axis::domain).collect();
        let corner: Point = domains.iter().map(|domain| domain.at(0.0)).collect();
        for (index, domain) in domains.iter().enumerate() {
            for value in domain.extremes() {
                let mut point = corner.clone();
                point[index] = value;
                self.trial(point)?;
            }
        }
        Ok(domains)
    }
}

impl SweepPlan {
    /// `run` is the run as written, and `layers` those that a trial's values override.
    pub fn expand(entry: &SweepEntry, run: &Document, layers: &[Document]) -> Result<Self> {
        let written = run.get("sweep");
        entry.check(&written)?;
        let axes = Axis::read_all(&written.get("params"))?;
        let mut space = SearchSpace { axes, layers: layers.to_vec(), run: run.clone() };
        let is_grid = entry.method == SweepMethod::Grid;
        let grid = is_grid.then(|| space.grid(&written.get("params"))).transpose()?;
        let sampler = Sampler {
            domains: space.validate_domains()?,
            seed: entry.seed.unwrap_or(0).into(),
            tpe: (entry.method == SweepMethod::Tpe).then(|| Tpe {
                startup: entry.startup.map_or(10, |count| count.0),
                window: entry.window.map_or(4, |count| count.0),
            }),
        };

        let wanted = entry.trials.map_or(0, |trials| trials.0);
        let points = grid.unwrap_or_else(|| sampler.initial_points(wanted));
        let mut initial_trials =
            points.into_iter().map(|point| space.trial(point)).collect::<Result<Vec<_>>>()?;
        let is_adaptive = sampler.required_results(initial_trials.len()) > 0;
        if !is_adaptive {
            let mut seen = HashSet::new();
            initial_trials
                .retain(|trial| seen.insert(Value::from(trial.config.settings()).to_string()));
        }
        Ok(Self {
            metric: entry.metric.unwrap_or(Metric::Auc),
            metric_source: written.get("metric"),
            halving: halving(&written.get("prune"), &initial_trials)?,
            max_trials: if is_adaptive { wanted } else { initial_trials.len() },
            initial_trials,
            sampler,
            space,
        })
    }

    pub fn trial(&self, point: Point) -> Result<Trial> {
        self.space.trial(point)
    }
}

impl SweepEntry {
    fn check(&self, written: &Document) -> Result<()> {
        let (is_sampled, is_tpe) =
            (self.method != SweepMethod::Grid, self.method == SweepMethod::Tpe);
        for (key, applies, methods) in [
            ("trials", is_sampled, "`random` and `tpe`"),
            ("seed", is_sampled, "`random` and `tpe`"),
            ("startup", is_tpe, "`tpe`"),
            ("window", is_tpe, "`tpe`"),
        ] {
            let part = written.get(key);
            part.require(applies || !part.is_set(), format!("that is only for {methods}"))?;
        }
        written.require(!is_sampled || self.trials.is_some(), "`trials` is missing")?;
        let fits = self.trials.is_none_or(|trials| trials.0 <= MAX_TRIALS);
        written.get("trials").require(fits, format!("that is over {MAX_TRIALS} trials"))
    }
}

fn halving(written: &Document, trials: &[Trial]) -> Result<Option<Halving>> {
    let halving: Halving = match written.value() {
        Value::Null | Value::Bool(false) => return Ok(None),
        Value::Bool(true) => Halving::default(),
        _ => written.extract()?,
    };
    written.get("factor").require(halving.factor.0 > 1, "expected 2 or more")?;
    for Trial { config, .. } in trials {
        let problem =
            format!("only networks train in epochs, and `{}` is not one", config.model.kind);
        written.require(config.needs.method == FitMethod::Network, problem)?;
    }
    Ok(Some(halving))
}
