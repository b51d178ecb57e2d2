//! The one training loop: epochs, early stopping on validation loss, and the best weights kept.

use std::path::Path;

use anyhow::{Result, ensure};
use tch::Tensor;
use tch::nn::{self, VarStore};

use super::optimiser::AdamW;
use super::settings::{Runtime, Train};
use crate::rng::{self, Rng};

const WEIGHTS: &str = "weights.safetensors";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Training,
    /// Validation or prediction: no dropout, and no term in the loss but the prediction's own.
    Evaluation,
}

impl Phase {
    pub fn is_training(self) -> bool {
        self == Self::Training
    }
}

/// Rows or windows that are computed together.
pub struct Batch<T> {
    pub items: Vec<T>,
    /// How many answers the loss sums over.
    pub rows: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Best,
    Continue,
    Stop,
}

pub struct EarlyStopping {
    patience: usize,
    best: f64,
    waited: usize,
}

impl EarlyStopping {
    pub fn new(patience: usize) -> Self {
        Self { patience, best: f64::INFINITY, waited: 0 }
    }

    pub fn judge(&mut self, loss: f64) -> Verdict {
        if loss < self.best {
            (self.best, self.waited) = (loss, 0);
            return Verdict::Best;
        }
        self.waited += 1;
        if self.waited < self.patience { Verdict::Continue } else { Verdict::Stop }
    }
}

pub struct Trainer<'a> {
    pub settings: &'a Train,
    pub seed: u64,
    /// Where the best weights are saved.
    pub folder: &'a Path,
    /// Takes the work done and the total.
    pub progress: &'a dyn Fn(usize, usize),
    pub note: &'a dyn Fn(String),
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
        batches: impl Fn(Phase, &mut Rng) -> Vec<Batch<T>>,
        loss: impl Fn(Phase, &[T]) -> Tensor,
    ) -> Result<()> {
        let rows =
            |batches: &[Batch<T>]| batches.iter().map(|batch| batch.rows).sum::<usize>() as f64;
        let mut optimiser = AdamW::new(vars, self.settings);
        let mut stopping = EarlyStopping::new(self.settings.patience.0);
        let mut order = rng::stream("batches", self.seed);
        let validation = batches(Phase::Evaluation, &mut rng::stream("validation batches", 0));

        for epoch in 1..=self.settings.epochs.0 {
            let training = batches(Phase::Training, &mut order);
            // Each batch's own mean would give the answers of short histories too much weight.
            let mean_batch = rows(&training) / training.len() as f64;
            let mut total = 0.0;
            for (done, batch) in training.iter().enumerate() {
                (self.progress)(done, training.len());
                let sum = loss(Phase::Training, &batch.items);
                total += sum.double_value(&[]);
                ensure!(total.is_finite(), "training diverged in epoch {epoch}; lower train.lr");
                (sum / mean_batch).backward();
                optimiser.step();
            }

            let verdict = optimiser.with_average(|| {
                let sum =
                    |batch: &Batch<T>| loss(Phase::Evaluation, &batch.items).double_value(&[]);
                let val = validation.iter().map(sum).sum::<f64>() / rows(&validation);
                ensure!(val.is_finite(), "training diverged in epoch {epoch}; lower train.lr");
                let train = total / rows(&training);
                (self.note)(format!("epoch {epoch}: train loss {train:.4}, val loss {val:.5}"));
                let verdict = stopping.judge(val);
                if verdict == Verdict::Best {
                    vars.save(self.folder.join(WEIGHTS))?;
                }
                Ok(verdict)
            })?;
            if verdict == Verdict::Stop {
                break;
            }
        }
        Ok(())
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

#[cfg(test)]
mod tests {
    use super::Verdict::*;
    use super::*;

    #[test]
    fn patience_counts_from_the_best_epoch() {
        let mut stopping = EarlyStopping::new(2);
        let verdicts = [0.5, 0.6, 0.4, 0.4, 0.45].map(|loss| stopping.judge(loss));
        assert_eq!(verdicts, [Best, Continue, Best, Continue, Stop]);
    }
}
