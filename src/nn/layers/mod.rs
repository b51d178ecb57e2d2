//! Layers and losses, with PyTorch's initial values where tch's differ.

pub mod attention;

use tch::nn::{self, Init, Path};
use tch::{Kind, Reduction, Tensor};

use super::kernels::{self, LstmWeights};
use super::train::trainer::Phase;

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
        let (weights, biases) = self.outputs(rows);
        dot(state, &weights) + biases
    }

    /// [..., width] and [ids] -> [..., ids]: every one of the outputs for every state.
    pub fn each(&self, state: &Tensor, rows: &Tensor) -> Tensor {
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
    pub fn states(&self, inputs: &Tensor) -> Tensor {
        let (batch, time, _) = inputs.size3().expect("inputs have three axes");
        let rows = Tensor::arange(batch * time, (Kind::Int64, inputs.device())).view([batch, time]);
        self.states_of(&Tabled { table: inputs.flatten(0, 1), rows })
    }

    pub fn states_of(&self, inputs: &Tabled) -> Tensor {
        kernels::lstm(&inputs.table, &inputs.rows, &self.0)
    }
}

/// [batch, time, width] as rows of a table, so that what is done to each row is done once.
pub struct Tabled {
    /// [distinct, width]
    pub table: Tensor,
    /// [batch, time]
    pub rows: Tensor,
}

impl Tabled {
    /// The distinct ids among [batch, time], as the table.
    pub fn distinct(ids: &Tensor) -> Self {
        let (table, rows) = ids.internal_unique(true, true);
        Self { table, rows }
    }

    pub fn map(&self, each: impl FnOnce(&Tensor) -> Tensor) -> Self {
        Self { table: each(&self.table), rows: self.rows.shallow_clone() }
    }

    pub fn spread(&self) -> Tensor {
        lookup(&self.table, &self.rows)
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
    match input.device() {
        _ if rate == 0.0 || !phase.is_training() => input.shallow_clone(),
        tch::Device::Cpu => input * kernels::dropout_mask(&input.size(), rate),
        _ => input.dropout(rate, true),
    }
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
