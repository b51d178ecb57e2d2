//! An output layer with one unit per id.

use tch::Tensor;
use tch::nn::{self, Path};

use super::bags::Bags;
use super::embedding::Embedding;
use super::linear::{bias, linear};
use crate::nn::ops::{dot, lookup};

/// One linear output per id. Only the requested outputs are computed.
///
/// Each output is a shared output plus a per-id correction that starts at zero, so a rare or
/// unseen id falls back to the shared output.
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
        let (weights, biases) = self.parameters(rows);
        dot(state, &weights) + biases
    }

    /// [..., width] and [...] -> [...]: the mean output of each bag.
    pub fn forward_mean(&self, state: &Tensor, bags: &Bags) -> Tensor {
        bags.mean(|rows| self.forward(state, rows))
    }

    /// [..., width] and [ids] -> [..., ids]: every requested output for every state.
    pub fn forward_all(&self, state: &Tensor, rows: &Tensor) -> Tensor {
        let (weights, biases) = self.parameters(rows);
        state.linear(&weights, Some(biases))
    }

    /// The weights and biases of the given rows: [...] -> [..., width] and [...].
    fn parameters(&self, rows: &Tensor) -> (Tensor, Tensor) {
        let with_shared = |per_id: &Embedding, shared: &Tensor| {
            // Add to the table or to the selected rows, whichever is smaller.
            if per_id.0.size()[0] < rows.numel() as i64 {
                lookup(&(&per_id.0 + shared), rows)
            } else {
                per_id.get(rows) + shared
            }
        };
        (
            with_shared(&self.weights, &self.shared.ws),
            with_shared(&self.biases, bias(&self.shared)).squeeze_dim(-1),
        )
    }
}
