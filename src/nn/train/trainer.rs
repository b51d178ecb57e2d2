//! The training loop of every network: epochs, early stopping, best weights and checkpoints.

use std::io::BufRead;
use std::path::Path;
use std::{fs, mem};

use anyhow::{Result, ensure};
use rand::RngExt;
use serde::{Deserialize, Serialize};
use tch::Tensor;
use tch::nn::{self, VarStore};

use super::batching::{BatchItem, MiniBatch};
use super::early_stopping::{EarlyStopping, KeptEpoch, StoppingDecision};
use super::monitor::{Curve, Monitor, TRAINER_STATE_FILE};
use super::settings::{Runtime, Train};
use super::trainable::{Loss, SAFETENSORS_FILE, TchNetwork, Trainable, TrainingStep};
use crate::nn::phase::Phase;
use crate::rng::{self, Rng};

const VALIDATION_BATCHES_BETWEEN_CHECKPOINTS: usize = 64;

/// Training progress. With the optimiser's state and the best weights it is enough to resume
/// exactly, because every random draw is seeded by the epoch and the batch.
#[derive(Serialize, Deserialize)]
struct TrainingState {
    /// One point per finished epoch.
    curve: Curve,
    /// The number of batches done in the current epoch, and the sum of their losses.
    batches: usize,
    loss: Loss,
    /// The best epoch, and its validation loss.
    kept_epoch: usize,
    kept_loss: f64,
    stopping: EarlyStopping,
    stopped: bool,
}

/// The random numbers that choose the validation batches.
pub fn validation_rng() -> Rng {
    rng::stream("validation batches", 0)
}

/// The random numbers that choose an epoch's batches, from epoch 1.
pub fn epoch_rng(seed: u64, epoch: usize) -> Rng {
    rng::named_stream("epoch", seed, &epoch.to_string())
}

pub struct Trainer<'a> {
    pub settings: &'a Train,
    pub seed: u64,
    /// Where the best weights are saved.
    pub folder: &'a Path,
    /// The epoch to pause after, saving [`TRAINER_STATE_FILE`] for a longer run to resume from.
    pub pause_after: Option<usize>,
    /// The epoch to end with and to keep, whatever the validation rows say.
    pub fixed_epoch: Option<usize>,
    pub monitor: &'a dyn Monitor,
    pub score: Box<ScoreFn<'a>>,
}

/// Gives the named validation metric of the weights in the trainer's folder, and that value with the
/// sign that makes higher better.
type ScoreFn<'a> = dyn Fn(&str) -> Result<(f64, f64)> + 'a;

impl Trainer<'_> {
    /// Creates an empty variable store, and seeds libtorch for weight initialisation.
    pub fn variables(&self) -> VarStore {
        let device = self.settings.runtime().start();
        tch::manual_seed(self.seed as i64);
        VarStore::new(device)
    }

    /// Trains `vars`. `batches` returns one epoch of training or validation batches, and `loss`
    /// returns the loss summed over a shard's answers. It may run on several threads at once.
    pub fn train<T: BatchItem>(
        &self,
        vars: &VarStore,
        batches: impl Fn(Phase, &mut Rng) -> Vec<MiniBatch<T>>,
        loss: impl Fn(Phase, &[T]) -> Tensor,
    ) -> Result<KeptEpoch<T>> {
        self.run(&mut TchNetwork::new(vars, self.settings, self.monitor, loss), batches)
    }

    /// Like [`Trainer::train`], for a network that has its own optimiser.
    pub fn run<T, N: Trainable<T>>(
        &self,
        network: &mut N,
        batches: impl Fn(Phase, &mut Rng) -> Vec<MiniBatch<T>>,
    ) -> Result<KeptEpoch<T>> {
        let rows =
            |batches: &[MiniBatch<T>]| batches.iter().map(|batch| batch.rows).sum::<usize>() as f64;
        let mut state = self.resume(network)?;
        let validation = batches(Phase::Evaluation, &mut validation_rng());

        let last_epoch = self.pause_after.or(self.fixed_epoch).unwrap_or(self.settings.epochs.0);
        while !state.stopped && state.curve.val_loss.len() < last_epoch {
            let epoch = state.curve.val_loss.len() + 1;
            let diverged = format!("training diverged in epoch {epoch}; lower train.lr");
            let epoch_rng = &mut epoch_rng(self.seed, epoch);
            let training = batches(Phase::Training, epoch_rng);
            // Dividing each batch by its own size would overweight the answers of short histories.
            let mean_batch_rows = rows(&training) / training.len() as f64;
            let (done, all) =
                ((epoch - 1) * training.len(), self.settings.epochs.0 * training.len());
            let steps = (done..).zip(&training).zip(epoch_rng.random_iter());
            let steps = Vec::from_iter(steps.map(|((done, MiniBatch { items, .. }), seed)| {
                TrainingStep { items, seed, lr_factor: self.settings.lr_factor(done, all) }
            }));
            while state.batches < steps.len() {
                self.monitor.checkpoint(&|| self.snapshot(&state, network))?;
                self.monitor.progress(done + state.batches, last_epoch * training.len());
                for loss in network.steps(&steps[state.batches..], mean_batch_rows)? {
                    state.batches += 1;
                    state.loss.add(loss);
                }
                ensure!(state.loss.total.is_finite(), diverged);
            }
            network.finish_epoch(&training)?;

            let mut total = 0.0;
            for batches in validation.chunks(VALIDATION_BATCHES_BETWEEN_CHECKPOINTS) {
                self.monitor.checkpoint(&|| self.snapshot(&state, network))?;
                total += network.validation_loss(batches)?;
            }
            let (loss, val) = (mem::take(&mut state.loss), total / rows(&validation));
            ensure!(val.is_finite(), diverged);
            let train = loss.total / rows(&training);
            self.monitor.log(format!("epoch {epoch}: train loss {train:.4}, val loss {val:.5}"));
            for (name, sum) in loss.terms {
                state.curve.push_named(format!("loss_{name}"), sum / rows(&training));
            }
            let mut cost = val;
            if let Some(metric) = &self.settings.monitor {
                let (value, objective) = self.score_latest(network, metric)?;
                state.curve.push_named(format!("monitored_{metric}"), value);
                cost = -objective;
            }
            state.curve.push(Some(train), val, self.monitor);
            state.batches = 0;
            let StoppingDecision { is_best, stop } =
                state.stopping.update(self.fixed_epoch.map_or(cost, |_| -(epoch as f64)));
            state.stopped = stop && self.fixed_epoch.is_none();
            if is_best {
                (state.kept_epoch, state.kept_loss) = (epoch, val);
                network.save_weights(&self.folder.join(N::WEIGHTS_FILE))?;
            }
        }
        if self.pause_after.is_some() {
            fs::write(self.folder.join(TRAINER_STATE_FILE), self.snapshot(&state, network)?)?;
        }
        state.curve.save(self.folder)?;
        let items = validation.into_iter().flat_map(|batch| batch.items).collect();
        Ok(KeptEpoch { epoch: state.kept_epoch, loss: state.kept_loss, items })
    }

    /// Scores the averaged weights, and leaves the best ones so far in the folder.
    fn score_latest<T, N: Trainable<T>>(
        &self,
        network: &mut N,
        metric: &str,
    ) -> Result<(f64, f64)> {
        let file = self.folder.join(N::WEIGHTS_FILE);
        let best = fs::read(&file).unwrap_or_default();
        network.save_weights(&file)?;
        let score = (self.score)(metric)?;
        fs::write(file, best)?;
        Ok(score)
    }

    /// Serialises a checkpoint: a line of JSON, the optimiser's state, then the best weights so
    /// far.
    fn snapshot<T, N: Trainable<T>>(&self, state: &TrainingState, network: &N) -> Result<Vec<u8>> {
        let mut bytes = serde_json::to_vec(state)?;
        bytes.push(b'\n');
        network.save_state(&mut bytes)?;
        if !state.curve.val_loss.is_empty() {
            bytes.extend(fs::read(self.folder.join(N::WEIGHTS_FILE))?);
        }
        Ok(bytes)
    }

    fn resume<T, N: Trainable<T>>(&self, network: &mut N) -> Result<TrainingState> {
        let Some(snapshot) = self.monitor.resume() else {
            return Ok(TrainingState {
                curve: Curve::default(),
                batches: 0,
                loss: Loss::default(),
                kept_epoch: 0,
                kept_loss: f64::MAX,
                stopping: EarlyStopping::new(self.settings.patience.0, self.settings.min_delta.0),
                stopped: false,
            });
        };
        let (mut rest, mut line) = (snapshot.as_slice(), String::new());
        rest.read_line(&mut line)?;
        let state: TrainingState = serde_json::from_str(&line)?;
        network.restore_state(&mut rest)?;
        fs::write(self.folder.join(N::WEIGHTS_FILE), rest)?;
        let epoch = state.curve.val_loss.len() + 1;
        self.monitor.log(format!("resuming at epoch {epoch}, batch {}", state.batches + 1));
        Ok(state)
    }
}

/// Builds a network, and loads the weights that [`Trainer::train`] saved in `folder`.
pub fn load_weights<N>(
    folder: &Path,
    runtime: Runtime,
    build: impl FnOnce(&nn::Path) -> N,
) -> Result<(N, tch::Device)> {
    let mut vars = VarStore::new(runtime.start());
    let network = build(&vars.root());
    vars.load(folder.join(SAFETENSORS_FILE))?;
    vars.freeze();
    Ok((network, vars.device()))
}
