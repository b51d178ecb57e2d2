//! An LSTM layer with PyTorch's variable names and initialisation.

use tch::Tensor;
use tch::nn::Path;

use super::indexed::IndexedSequence;
use super::linear::uniform;
use crate::nn::kernels::{self, LstmWeights};

/// One LSTM layer.
pub struct Lstm(LstmWeights);

impl Lstm {
    pub fn new(path: Path, inputs: i64, width: i64) -> Self {
        let var = |name, shape: &[i64]| path.var(name, shape, uniform(width));
        Self([
            var("weight_ih", &[4 * width, inputs]),
            var("weight_hh", &[4 * width, width]),
            var("bias_ih", &[4 * width]),
            var("bias_hh", &[4 * width]),
        ])
    }

    /// [batch, time, inputs] -> [batch, time, width]
    pub fn forward(&self, inputs: &Tensor) -> Tensor {
        self.forward_indexed(&IndexedSequence::dense(inputs))
    }

    /// Like [`Lstm::forward`], but projects each distinct input only once.
    pub fn forward_indexed(&self, inputs: &IndexedSequence) -> Tensor {
        kernels::lstm(&inputs.table, &inputs.rows, &self.0)
    }
}
