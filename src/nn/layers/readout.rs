//! An output layer with one unit per id.

use tch::Tensor;
use tch::nn::{self, Path};

use super::embedding::Embedding;
use super::linear::linear;
use crate::nn::ops::{dot, lookup};

/// A linear output for each id, of which only those asked for are computed.
///
/// Each is a shared output plus a correction that starts at zero, so a rare or unseen id falls
/// back on what is common to all.
pub struct Readout {
    shared: nn::Linear,
    weights: Embedding,
    biases: Embedding,
}

impl Readout {
    pub fn new(path: Path, ids: usize, width: i64) -> Self {
        Self {
            shared: linear(&path / "shared", width, 1),
            weights: Embedding::new(&path / "weights", ids, width, 0.0),
            biases: Embedding::new(&path / "biases", ids, 1, 0.0),
        }
    }

    /// [..., width] and [...] -> [...], with broadcasting.
    pub fn forward(&self, state: &Tensor, rows: &Tensor) -> Tensor {
        let (weights, biases) = self.outputs(rows);
        dot(state, &weights) + biases
    }

    /// [..., width] and [ids] -> [..., ids]: every one of the outputs for every state.
    pub fn forward_all(&self, state: &Tensor, rows: &Tensor) -> Tensor {
        let (weights, biases) = self.outputs(rows);
        state.linear(&weights, Some(biases))
    }

    /// [...] -> [..., width] and [...]
    fn outputs(&self, rows: &Tensor) -> (Tensor, Tensor) {
        let bias = self.shared.bs.as_ref().expect("it has a bias");
        let with_shared = |own: &Embedding, shared: &Tensor| {
            // The sum is taken where there are fewer rows: in the table, or in the batch.
            if own.0.size()[0] < rows.numel() as i64 {
                lookup(&(&own.0 + shared), rows)
            } else {
                own.get(rows) + shared
            }
        };
        (
            with_shared(&self.weights, &self.shared.ws),
            with_shared(&self.biases, bias).squeeze_dim(-1),
        )
    }
}
