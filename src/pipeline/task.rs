//! One model of a run, and how far it has come.

use super::dataset::Dataset;
use crate::engine::{Input, Listener};
use crate::eval::audit::AuditOutcome;
use crate::experiment::Config;
use crate::models::{FitMethod, Needs};
use crate::nn::Curve;
use crate::steps::inputs::FittedModel;
use crate::steps::score::Scores;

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
        if config.seeds.len() > 1 && config.needs.method.reads_seed() {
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
    pub model: FittedModel,
    pub population: Option<Input>,
    pub needs: Needs,
    /// The time that fitting took, unless the model was given.
    pub seconds: Option<f64>,
}

impl Trained {
    /// How many epochs a network trained for.
    pub fn epochs(&self) -> Option<usize> {
        let curve = Curve::open(&self.model.folder)?;
        (self.needs.method == FitMethod::Network).then_some(curve.val_loss.len())
    }
}

/// A model that has been scored on validation rows, and audited on them.
pub struct Validated {
    pub dataset: Dataset,
    pub trained: Trained,
    /// `None` for a language model outside a sweep, where it would be paid for and not used.
    pub val: Option<Scores>,
    /// `None` for a model that does not predict from answers, or is at a pause.
    pub finding: Option<AuditOutcome>,
}
