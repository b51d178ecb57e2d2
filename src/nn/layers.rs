//! Layers and losses, with PyTorch's initial values where tch's differ.

use tch::nn::{self, Init, Path};
use tch::{Kind, Reduction, Tensor};

use super::trainer::Phase;

fn uniform(fan: i64) -> Init {
    let bound = (fan as f64).sqrt().recip();
    Init::Uniform { lo: -bound, up: bound }
}

pub fn linear(path: Path, inputs: i64, outputs: i64) -> nn::Linear {
    let init = uniform(inputs);
    nn::linear(
        path,
        inputs,
        outputs,
        nn::LinearConfig { ws_init: init, bs_init: Some(init), bias: true },
    )
}

/// A vector for each id. Row 0 is for padding and for whatever training never saw.
pub struct Embedding(Tensor);

impl Embedding {
    /// `spread` is the deviation of the initial values; row 0 starts at zero.
    pub fn new(path: Path, ids: usize, width: i64, spread: f64) -> Self {
        let init =
            if spread > 0.0 { Init::Randn { mean: 0.0, stdev: spread } } else { Init::Const(0.0) };
        let table = path.var("weight", &[ids as i64 + 1, width], init);
        let _ = table.detach().get(0).zero_();
        Self(table)
    }

    /// The row of an id, given how many ids training saw.
    pub fn row(id: u32, known: usize) -> i64 {
        if (id as usize) < known { i64::from(id) + 1 } else { 0 }
    }

    /// [...] -> [..., width]
    pub fn get(&self, rows: &Tensor) -> Tensor {
        lookup(&self.0, rows)
    }
}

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
    pub fn of(&self, state: &Tensor, rows: &Tensor) -> Tensor {
        dot(state, &self.weights.get(rows))
            + (state.apply(&self.shared) + self.biases.get(rows)).squeeze_dim(-1)
    }

    /// [..., width] and [ids] -> [..., ids]: every one of the outputs for every state.
    pub fn each(&self, state: &Tensor, rows: &Tensor) -> Tensor {
        let biases = self.biases.get(rows).squeeze_dim(-1);
        state.linear(&self.weights.get(rows), Some(biases)) + state.apply(&self.shared)
    }
}

/// One LSTM layer.
pub struct Lstm {
    weights: [Tensor; 4],
    width: i64,
}

impl Lstm {
    pub fn new(path: Path, inputs: i64, width: i64) -> Self {
        let var = |name, shape: &[i64]| path.var(name, shape, uniform(width));
        let weights = [
            var("weight_ih", &[4 * width, inputs]),
            var("weight_hh", &[4 * width, width]),
            var("bias_ih", &[4 * width]),
            var("bias_hh", &[4 * width]),
        ];
        Self { weights, width }
    }

    /// [batch, time, inputs] -> [batch, time, width]
    pub fn states(&self, inputs: &Tensor, phase: Phase) -> Tensor {
        let zeros =
            Tensor::zeros([1, inputs.size()[0], self.width], (Kind::Float, inputs.device()));
        let weights = self.weights.each_ref();
        inputs.lstm(&[&zeros, &zeros], &weights, true, 1, 0.0, phase.is_training(), false, true).0
    }
}

/// [ids, width] and [...] -> [..., width]
pub fn lookup(table: &Tensor, rows: &Tensor) -> Tensor {
    let shape = [rows.size(), vec![-1]].concat();
    table.index_select(0, &rows.flatten(0, -1)).view(shape.as_slice())
}

/// The inner product over the last axis.
pub fn dot(left: &Tensor, right: &Tensor) -> Tensor {
    (left * right).sum_dim_intlist(-1, false, None)
}

/// Moves [batch, time, width] one step later, so that each step holds the one before, or zeros.
pub fn delay(sequence: &Tensor) -> Tensor {
    sequence.constant_pad_nd([0, 0, 1, -1])
}

pub fn dropout(input: &Tensor, rate: f64, phase: Phase) -> Tensor {
    input.dropout(rate, phase.is_training())
}

/// The binary cross-entropy of each logit.
pub fn binary_losses(logits: &Tensor, correct: &Tensor) -> Tensor {
    let target = correct.to_kind(logits.kind());
    logits.binary_cross_entropy_with_logits::<Tensor>(&target, None, None, Reduction::None)
}

/// The summed cross-entropy of [rows, options] logits.
pub fn choice_loss(logits: &Tensor, labels: &Tensor) -> Tensor {
    logits.cross_entropy_loss::<Tensor>(labels, None, Reduction::Sum, -100, 0.0)
}

pub fn to_vec(tensor: &Tensor) -> Vec<f32> {
    let flat = tensor.flatten(0, -1).to_kind(Kind::Float).to_device(tch::Device::Cpu);
    flat.try_into().expect("a flat tensor of floats")
}
