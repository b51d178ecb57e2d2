//! One model to fit and evaluate.

use crate::engine::Listener;
use crate::experiment::{Config, Run};
use crate::steps::fit::ResumePoint;

/// A config on one fold with one seed.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub run: &'a Run,
    /// Its index in the sweep; `None` for the run's final model.
    pub trial: Option<usize>,
    pub config: &'a Config,
    pub fold: Option<u16>,
    pub seed: u64,
    /// Receives the events of its fit.
    pub listener: Listener<'a>,
}

impl<'a> Task<'a> {
    pub fn new(run: &'a Run, config: &'a Config, fold: Option<u16>, seed: u64) -> Self {
        Self { run, trial: None, config, fold, seed, listener: &drop }
    }

    /// Its run and trial, and its fold and seed where there are several.
    pub fn label(&self) -> String {
        let Self { run, trial, config, fold, seed, .. } = self;
        let mut label = run.label.clone();
        if let Some(index) = trial {
            label += &format!(" #{}", index + 1);
        }
        if let Some(fold) = fold.filter(|_| config.data.chosen_folds().len() > 1) {
            label += &format!(", fold {fold}");
        }
        if config.seeds.len() > 1 && config.needs.method.reads_seed() {
            label += &format!(", seed {seed}");
        }
        label
    }
}

/// A part of a network's training. Training in stages is bit-identical to training in one go.
#[derive(Default)]
pub struct TrainingStage {
    /// The epoch to pause after; `None` to train to the end.
    pub pause_after: Option<usize>,
    pub resume_from: Option<ResumePoint>,
}
