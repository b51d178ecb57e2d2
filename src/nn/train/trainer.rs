//! The training loop of every network: epochs, early stopping, best weights and checkpoints.

use std::fs;
use std::io::BufRead;
use std::path::Path;

use anyhow::{Result, ensure};
use rand::RngExt;
use serde::{Deserialize, Serialize};
use tch::Tensor;
use tch::nn::{self, VarStore};

use super::batching::MiniBatch;
use super::early_stopping::{EarlyStopping, KeptEpoch, StoppingDecision};
use super::monitor::{Curve, Monitor, TRAINER_STATE_FILE};
use super::optimiser::AdamW;
use super::settings::{Runtime, Train};
use super::trainable::{SAFETENSORS_FILE, TchNetwork, Trainable};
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
    loss: f64,
    stopping: EarlyStopping,
    stopped: bool,
}

/// The random numbers that choose the validation batches.
pub fn validation_rng() -> Rng {
    rng::stream("validation batches", 0)
}

pub struct Trainer<'a> {
    pub settings: &'a Train,
    pub seed: u64,
    /// Where the best weights are saved.
    pub folder: &'a Path,
    /// Whether to save [`TRAINER_STATE_FILE`] there too, so that a longer run can resume from it.
    pub keep_state: bool,
    pub monitor: &'a dyn Monitor,
}

impl Trainer<'_> {
    /// Creates an empty variable store, and seeds libtorch for weight initialisation.
    pub fn variables(&self) -> VarStore {
        let device = self.settings.runtime().start();
        tch::manual_seed(self.seed as i64);
        VarStore::new(device)
    }

    /// Trains `vars`. `batches` returns one epoch of training or validation batches, and `loss`
    /// returns the loss summed over a batch's answers.
    pub fn train<T>(
        &self,
        vars: &VarStore,
        batches: impl Fn(Phase, &mut Rng) -> Vec<MiniBatch<T>>,
        loss: impl Fn(Phase, &[T]) -> Tensor,
    ) -> Result<KeptEpoch<T>> {
        self.run(
            &mut TchNetwork { vars, optimiser: AdamW::new(vars, self.settings), loss },
            batches,
        )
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

        while !state.stopped && state.curve.val_loss.len() < self.settings.epochs.0 {
            let epoch = state.curve.val_loss.len() + 1;
            let diverged = format!("training diverged in epoch {epoch}; lower train.lr");
            let epoch_rng = &mut rng::named_stream("epoch", self.seed, &epoch.to_string());
            let training = batches(Phase::Training, epoch_rng);
            // Dividing each batch by its own size would overweight the answers of short histories.
            let mean_batch_rows = rows(&training) / training.len() as f64;
            let items = training.iter().map(|batch| batch.items.as_slice());
            let seeded = Vec::from_iter(items.zip(epoch_rng.random_iter()));
            while state.batches < seeded.len() {
                self.monitor.checkpoint(&|| self.snapshot(&state, network))?;
                let (done, total_batches) =
                    ((epoch - 1) * training.len(), self.settings.epochs.0 * training.len());
                self.monitor.progress(done + state.batches, total_batches);
                for loss in network.steps(&seeded[state.batches..], mean_batch_rows)? {
                    (state.batches, state.loss) = (state.batches + 1, state.loss + loss);
                }
                ensure!(state.loss.is_finite(), diverged);
            }

            let mut total = 0.0;
            for batches in validation.chunks(VALIDATION_BATCHES_BETWEEN_CHECKPOINTS) {
                self.monitor.checkpoint(&|| self.snapshot(&state, network))?;
                total += network.validation_loss(batches)?;
            }
            let (train, val) = (state.loss / rows(&training), total / rows(&validation));
            ensure!(val.is_finite(), diverged);
            self.monitor.log(format!("epoch {epoch}: train loss {train:.4}, val loss {val:.5}"));
            state.curve.push(Some(train), val, self.monitor);
            (state.batches, state.loss) = (0, 0.0);
            match state.stopping.update(val) {
                StoppingDecision::Best => {
                    network.save_weights(&self.folder.join(N::WEIGHTS_FILE))?
                }
                StoppingDecision::Continue => {}
                StoppingDecision::Stop => state.stopped = true,
            }
        }
        if self.keep_state {
            fs::write(self.folder.join(TRAINER_STATE_FILE), self.snapshot(&state, network)?)?;
        }
        state.curve.save(self.folder)?;
        let items = validation.into_iter().flat_map(|batch| batch.items).collect();
        Ok(KeptEpoch { loss: state.stopping.best(), items })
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
            let (curve, stopping) =
                (Curve::default(), EarlyStopping::new(self.settings.patience.0));
            return Ok(TrainingState { curve, batches: 0, loss: 0.0, stopping, stopped: false });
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
