//! A run's `sweep` or `tune`: validated, and expanded into the trials that depend on no result.

use std::collections::HashSet;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::axes::{self, Assignment, Axis};
use super::checkpoint;
use super::config::{Config, RunLayers};
use crate::config::{Count, Document, Origin};
use crate::eval::Metric;
use crate::models::FitMethod;
use crate::sweep::{Domain, Halving, MAX_TRIALS, Point, Sampler, Tpe};

const TPE: Tpe = Tpe { startup: 10, window: 4 };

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
    #[serde(default)]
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
    run: RunLayers,
}

impl SearchSpace {
    fn trial(&self, point: Point) -> Result<Trial> {
        let settings = axes::settings_at(&self.axes, &point);
        let config = self.run.resolve(&settings)?;
        let params = settings.into_iter().map(|(key, value)| (key, value.value().clone()));
        Ok(Trial { point, params: params.collect(), config })
    }

    /// The run as it is without tuning. One of its `own` axes that it does not set has its first value.
    fn default_trial(&self, base: &Config, own: usize) -> Result<Trial> {
        let (defaults, firsts) = (base.settings(), self.axes[..own].iter().flat_map(Axis::first));
        let config = self
            .run
            .resolve(&Vec::from_iter(firsts.filter(|(key, _)| !defaults.contains_key(key))))?;
        let settings = config.settings();
        let value = |key: &String| settings.get(key).cloned().unwrap_or_default();
        let keys = self.axes.iter().flat_map(|axis| &axis.keys);
        Ok(Trial {
            point: self.axes.iter().map(|axis| axis.locate(&value(&axis.keys[0]))).collect(),
            params: keys.map(|key| (key.clone(), value(key))).collect(),
            config,
        })
    }

    /// Adds the kind's own axes, for the keys that the user has left open.
    fn add_shipped_axes(&mut self, base: &Config) -> Result<()> {
        let mut params = base.model.build()?.search_space().0;
        params.retain(|key, _| {
            let name = key.strip_prefix("model.");
            let is_pretrained = name.is_some_and(|name| {
                base.init.is_some()
                    || (base.checkpoint.is_some() && checkpoint::SIZES.contains(&name))
            });
            let is_swept = self.axes.iter().any(|axis| axis.keys.contains(key));
            !is_pretrained && !is_swept && !base.source.descend(key.split('.')).is_set()
        });
        for (key, values) in &mut params {
            // A choice may contradict what the user has set, as 8 heads do a width of 20.
            let is_valid = |value: &Value| {
                self.run
                    .resolve(&[(key.clone(), Document::literal(value.clone(), Origin::Default))])
                    .is_ok()
            };
            values.as_array_mut().into_iter().for_each(|choices| choices.retain(is_valid));
        }
        params.retain(|_, values| values.as_array().is_none_or(|choices| choices.len() > 1));
        if !params.is_empty() {
            self.axes.extend(Axis::read_all(&Document::literal(params.into(), Origin::Default))?);
        }
        Ok(())
    }

    /// Infers which ranges are of integers, and resolves a config for every choice and bound.
    fn validate_domains(&mut self) -> Result<Vec<Domain>> {
        let first: Vec<Assignment> = self.axes.iter().flat_map(Axis::first).collect();
        let resolved = self.run.resolve(&first)?.settings();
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
    pub fn expand(entry: &SweepEntry, run: RunLayers) -> Result<Self> {
        let written = run.owner.get("sweep");
        entry.check(&written)?;
        let mut space = SearchSpace { axes: read_axes(&written.get("params"))?, run };
        let for_a_range =
            "a grid takes a list of values, not a range; `random` and `tpe` take either";
        let grid = || axes::grid(&space.axes, &written.get("params"), for_a_range);
        let grid = (entry.method == SweepMethod::Grid).then(grid).transpose()?;
        let sampler = Sampler {
            domains: space.validate_domains()?,
            seed: entry.seed.unwrap_or(0).into(),
            tpe: (entry.method == SweepMethod::Tpe).then(|| Tpe {
                startup: entry.startup.map_or(TPE.startup, |count| count.0),
                window: entry.window.map_or(TPE.window, |count| count.0),
            }),
        };
        let wanted = entry.trials.map_or(0, |trials| trials.0);
        let points = grid.unwrap_or_else(|| sampler.initial_points(Vec::new(), wanted));
        let trials =
            points.into_iter().map(|point| space.trial(point)).collect::<Result<Vec<_>>>()?;
        Self::new(halving(&written.get("prune"), &trials)?, space, sampler, trials, wanted)
    }

    /// `budget` trials in the kind's search space and the run's `sweep.params`. `None` if that is empty.
    pub fn tune(budget: usize, run: RunLayers) -> Result<Option<Self>> {
        let (written, base) = (run.owner.get("sweep"), run.resolve(&[])?);
        for key in ["trials", "startup", "window"].map(|key| written.get(key)) {
            key.require(
                !key.is_set(),
                "`tune` decides that, unless the sweep has a `method` of its own",
            )?;
        }
        let params = written.get("params");
        let axes = if params.is_set() { read_axes(&params)? } else { Vec::new() };
        let (own, mut space) = (axes.len(), SearchSpace { axes, run });
        if base.saved.is_none() {
            space.add_shipped_axes(&base)?;
        }
        if space.axes.is_empty() {
            return Ok(None);
        }
        let seed = written.get("seed").value().as_u64().unwrap_or(0);
        let sampler = Sampler { domains: space.validate_domains()?, seed, tpe: Some(TPE) };
        let mut trials = vec![space.default_trial(&base, own)?];
        for point in
            sampler.initial_points(vec![trials[0].point.clone()], budget).into_iter().skip(1)
        {
            trials.push(space.trial(point)?);
        }
        let halving = match written.get("prune") {
            prune if prune.is_set() => halving(&prune, &trials)?,
            _ => trials
                .iter()
                .all(|it| it.config.needs.method == FitMethod::Network)
                .then(Halving::default),
        };
        Self::new(halving, space, sampler, trials, budget).map(Some)
    }

    fn new(
        halving: Option<Halving>,
        space: SearchSpace,
        sampler: Sampler,
        mut initial_trials: Vec<Trial>,
        wanted: usize,
    ) -> Result<Self> {
        let is_adaptive = sampler.required_results(initial_trials.len()) > 0;
        if !is_adaptive {
            let mut seen = HashSet::new();
            initial_trials
                .retain(|trial| seen.insert(Value::from(trial.config.settings()).to_string()));
        }
        let metric_source = space.run.owner.descend(["sweep", "metric"]);
        Ok(Self {
            metric: if metric_source.is_set() { metric_source.extract()? } else { Metric::Auc },
            metric_source,
            halving,
            max_trials: if is_adaptive { wanted } else { initial_trials.len() },
            initial_trials,
            sampler,
            space,
        })
    }

    pub fn trial(&self, point: Point) -> Result<Trial> {
        self.space.trial(point)
    }

    /// The values of each parameter, as they were written.
    pub fn space(&self) -> Map<String, Value> {
        self.space
            .axes
            .iter()
            .map(|axis| (axis.keys.join(", "), axis.written.value().clone()))
            .collect()
    }

    /// The keys whose value in `params` is on the edge of their search space.
    pub fn edges(&self, params: &Map<String, Value>) -> Vec<String> {
        let is_on_edge =
            |axis: &&Axis| params.get(&axis.keys[0]).is_some_and(|it| axis.is_on_edge(it));
        self.space.axes.iter().filter(is_on_edge).map(|axis| axis.keys[0].clone()).collect()
    }
}

fn read_axes(params: &Document) -> Result<Vec<Axis>> {
    let axes = Axis::read_all(params)?;
    for axis in &axes {
        axis.written.require(
            !axis.selects_rows(),
            "trials must be scored on the same rows; `vary` reports each value, and for \
             cross-validation, set `data.fold` to a list",
        )?;
    }
    Ok(axes)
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
