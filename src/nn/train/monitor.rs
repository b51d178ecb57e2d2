//! Callbacks from training to the job that runs it, and the stored learning curve.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::json;
use crate::observe::Observer;

/// The file in a model's folder from which a longer training run can resume.
pub const TRAINER_STATE_FILE: &str = "trainer.state";

/// Receives progress, logs, metrics and checkpoints from a model while it trains.
pub trait Monitor {
    fn progress(&self, done: usize, total: usize);

    /// Adds a line to the job's log.
    fn log(&self, line: String);

    /// Reports the value of a metric at one training step.
    fn log_metric(&self, name: &str, step: usize, value: f64);

    /// What starts and observes the user's code. Without one, as under `cb debug`, that code gets
    /// the terminal.
    fn observer(&self) -> Option<&Observer>;

    /// Calls `work`, which is all that counts as the job's cost.
    fn measure(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        work()
    }

    /// How many shards of a batch may be computed at once just now.
    fn parallelism(&self) -> usize {
        1
    }

    /// The saved state to resume from, if any.
    fn resume(&self) -> Option<Vec<u8>>;

    /// Calls `state` and saves its result if a checkpoint is due. An error means the job must stop.
    fn checkpoint(&self, state: &dyn Fn() -> Result<Vec<u8>>) -> Result<()>;
}

/// A learning curve: the losses after each epoch or tree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Curve {
    /// Empty for a model that does not compute it.
    pub train_loss: Vec<f64>,
    pub val_loss: Vec<f64>,
    /// Each named term of the training loss as `loss_NAME`, and `train.monitor` as `monitored_NAME`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub series: BTreeMap<String, Vec<f64>>,
}

impl Curve {
    const FILE: &str = "curve.json";

    /// Adds to a series, before the [`Curve::push`] of the same epoch. It is 0 where it has no value.
    pub fn push_named(&mut self, name: String, value: f64) {
        let series = self.series.entry(name).or_default();
        series.resize(self.val_loss.len(), 0.0);
        series.push(value);
    }

    pub fn push(&mut self, train: Option<f64>, val: f64, monitor: &dyn Monitor) {
        self.train_loss.extend(train);
        self.val_loss.push(val);
        self.series.values_mut().for_each(|series| series.resize(self.val_loss.len(), 0.0));
        let latest = self.points().filter(|&(_, step, _)| step == self.val_loss.len());
        latest.for_each(|(name, step, value)| monitor.log_metric(name, step, value));
    }

    /// Each point as its name, step (from 1) and value.
    pub fn points(&self) -> impl Iterator<Item = (&str, usize, f64)> {
        let series = [("train_loss", &self.train_loss), ("val_loss", &self.val_loss)];
        let named = self.series.iter().map(|(name, values)| (name.as_str(), values));
        series.into_iter().chain(named).flat_map(|(name, values)| {
            (1..).zip(values).map(move |(step, &value)| (name, step, value))
        })
    }

    /// The named terms of the training loss.
    pub fn terms(&self) -> impl Iterator<Item = (&str, &Vec<f64>)> {
        self.series.iter().filter_map(|(name, values)| Some((name.strip_prefix("loss_")?, values)))
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        json::write(&folder.join(Self::FILE), self)
    }

    /// The curve in a model's folder, if that kind of model saves one.
    pub fn open(folder: &Path) -> Option<Self> {
        json::read(&folder.join(Self::FILE)).ok()
    }
}
