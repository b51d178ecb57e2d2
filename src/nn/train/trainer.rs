//! The one training loop: epochs, early stopping, the best weights kept, and checkpoints.

use std::fs;
use std::io::BufRead;
use std::path::Path;

use anyhow::{Result, ensure};
use rand::RngExt;
use serde::{Deserialize, Serialize};
use tch::Tensor;
use tch::nn::{self, VarStore};

use super::batching::MiniBatch;
use super::early_stopping::{EarlyStopping, StoppingDecision};
use super::monitor::{Curve, Monitor, TRAINER_STATE_FILE};
use super::optimiser::AdamW;
use super::settings::{Runtime, Train};
use crate::nn::phase::Phase;
use crate::rng::{self, Rng};

const WEIGHTS: &str = "weights.safetensors";
const VALIDATION_BATCHES_BETWEEN_CHECKPOINTS: usize = 64;

/// How far training has come. With the optimiser's tensors and the best weights, it is all that
/// training goes on from: every random draw is seeded by the epoch and the batch.
#[derive(Serialize, Deserialize)]
struct Position {
    /// It has a point for each finished epoch.
    curve: Curve,
    /// The batches done in the epoch under way, and the sum of their losses.
    batches: usize,
    loss: f64,
    stopping: EarlyStopping,
    stopped: bool,
}

pub struct Trainer<'a> {
    pub settings: &'a Train,
    pub seed: u64,
    /// Where the best weights are saved.
    pub folder: &'a Path,
    /// Whether to leave [`TRAINER_STATE_FILE`] there too, for a longer training to go on from.
    pub keep_state: bool,
    pub monitor: &'a dyn Monitor,
}

impl Trainer<'_> {
    /// An empty set of variables, with libtorch seeded for their initial values.
    pub fn variables(&self) -> VarStore {
        let device = self.settings.runtime().start();
        tch::manual_seed(self.seed as i64);
        VarStore::new(device)
    }

    /// Trains `vars`. `batches` plans one pass over the training or the validation rows, and
    /// `loss` sums over a batch's answers.
    pub fn train<T>(
        &self,
        vars: &VarStore,
        batches: impl Fn(Phase, &mut Rng) -> Vec<MiniBatch<T>>,
        loss: impl Fn(Phase, &[T]) -> Tensor,
    ) -> Result<()> {
        let rows =
            |batches: &[MiniBatch<T>]| batches.iter().map(|batch| batch.rows).sum::<usize>() as f64;
        let mut optimiser = AdamW::new(vars, self.settings);
        let mut at = self.resume(&mut optimiser)?;
        let validation = batches(Phase::Evaluation, &mut rng::stream("validation batches", 0));

        while !at.stopped && at.curve.val_loss.len() < self.settings.epochs.0 {
            let epoch = at.curve.val_loss.len() + 1;
            let diverged = format!("training diverged in epoch {epoch}; lower train.lr");
            let draws = &mut rng::named_stream("epoch", self.seed, &epoch.to_string());
            let training = batches(Phase::Training, draws);
            // Each batch's own mean would give the answers of short histories too much weight.
            let mean_batch = rows(&training) / training.len() as f64;
            for (batch, seed) in training.iter().zip(draws.random_iter()).skip(at.batches) {
                self.monitor.checkpoint(&|| self.state(&at, &optimiser))?;
                let (done, most) =
                    ((epoch - 1) * training.len(), self.settings.epochs.0 * training.len());
                self.monitor.progress(done + at.batches, most);
                tch::manual_seed(seed);
                let sum = loss(Phase::Training, &batch.items);
                (at.batches, at.loss) = (at.batches + 1, at.loss + sum.double_value(&[]));
                ensure!(at.loss.is_finite(), diverged);
                (sum / mean_batch).backward();
                optimiser.step();
            }

            let mut total = 0.0;
            for batches in validation.chunks(VALIDATION_BATCHES_BETWEEN_CHECKPOINTS) {
                self.monitor.checkpoint(&|| self.state(&at, &optimiser))?;
                let sum =
                    |batch: &MiniBatch<T>| loss(Phase::Evaluation, &batch.items).double_value(&[]);
                total += optimiser.with_average(|| batches.iter().map(sum).sum::<f64>());
            }
            let (train, val) = (at.loss / rows(&training), total / rows(&validation));
            ensure!(val.is_finite(), diverged);
            self.monitor.log(format!("epoch {epoch}: train loss {train:.4}, val loss {val:.5}"));
            at.curve.push(Some(train), val, self.monitor);
            (at.batches, at.loss) = (0, 0.0);
            match at.stopping.update(val) {
                StoppingDecision::Best => {
                    optimiser.with_average(|| vars.save(self.folder.join(WEIGHTS)))?
                }
                StoppingDecision::Continue => {}
                StoppingDecision::Stop => at.stopped = true,
            }
        }
        if self.keep_state {
            fs::write(self.folder.join(TRAINER_STATE_FILE), self.state(&at, &optimiser)?)?;
        }
        at.curve.save(self.folder)
    }

    /// A line of JSON, the optimiser's bytes, and the file of the best weights so far.
    fn state(&self, at: &Position, optimiser: &AdamW) -> Result<Vec<u8>> {
        let mut bytes = serde_json::to_vec(at)?;
        bytes.push(b'\n');
        optimiser.save(&mut bytes);
        if !at.curve.val_loss.is_empty() {
            bytes.extend(fs::read(self.folder.join(WEIGHTS))?);
        }
        Ok(bytes)
    }

    fn resume(&self, optimiser: &mut AdamW) -> Result<Position> {
        let Some(state) = self.monitor.resume() else {
            let (curve, stopping) =
                (Curve::default(), EarlyStopping::new(self.settings.patience.0));
            return Ok(Position { curve, batches: 0, loss: 0.0, stopping, stopped: false });
        };
        let (mut rest, mut line) = (state.as_slice(), String::new());
        rest.read_line(&mut line)?;
        let at: Position = serde_json::from_str(&line)?;
        optimiser.restore(&mut rest)?;
        fs::write(self.folder.join(WEIGHTS), rest)?;
        let epoch = at.curve.val_loss.len() + 1;
        self.monitor.log(format!("resuming at epoch {epoch}, batch {}", at.batches + 1));
        Ok(at)
    }
}

/// Builds a network, and gives it the weights that [`Trainer::train`] kept in `folder`.
pub fn load_weights<N>(
    folder: &Path,
    runtime: Runtime,
    build: impl FnOnce(&nn::Path) -> N,
) -> Result<(N, tch::Device)> {
    let mut vars = VarStore::new(runtime.start());
    let network = build(&vars.root());
    vars.load(folder.join(WEIGHTS))?;
    vars.freeze();
    Ok((network, vars.device()))
}
