//! The layers of the networks that ship, for one row at a time.
//!
//! A file may hold any sizes. Where they disagree a layer gives a wrong value, and never panics.

use std::f32::consts::FRAC_1_SQRT_2;
use std::iter::zip;
use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};

use crate::features::sigmoid;
use crate::question::ConceptId;

/// Independent sums, which the compiler turns into vector instructions.
const LANES: usize = 8;

pub(crate) fn dot(left: &[f32], right: &[f32]) -> f32 {
    let ((left, left_rest), (right, right_rest)) =
        (left.as_chunks::<LANES>(), right.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (left, right) in zip(left, right) {
        for lane in 0..LANES {
            sums[lane] += left[lane] * right[lane];
        }
    }
    let [a, b, c, d, e, f, g, h] = sums;
    let rest: f32 = zip(left_rest, right_rest).map(|(left, right)| left * right).sum();
    ((a + e) + (c + g)) + ((b + f) + (d + h)) + rest
}

/// Adds `scale * values` to `sum`.
pub(crate) fn add_scaled(sum: &mut [f32], scale: f32, values: &[f32]) {
    zip(sum, values).for_each(|(sum, value)| *sum += scale * value);
}

pub(crate) fn map(mut values: Vec<f32>, function: impl Fn(f32) -> f32) -> Vec<f32> {
    values.iter_mut().for_each(|value| *value = function(*value));
    values
}

pub(crate) fn relu(x: f32) -> f32 {
    x.max(0.0)
}

pub(crate) fn gelu(x: f32) -> f32 {
    0.5 * x * (1.0 + libm::erff(x * FRAC_1_SQRT_2))
}

/// The probabilities of some logits, and the logarithm of the sum of their exponentials.
pub(crate) fn softmax(logits: Vec<f32>) -> (Vec<f32>, f32) {
    let highest = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let weights = map(logits, |logit| (logit - highest).exp());
    let total: f32 = weights.iter().sum();
    (map(weights, |weight| weight / total), highest + total.ln())
}

/// Row-major.
#[derive(Serialize, Deserialize)]
pub struct Matrix {
    pub width: NonZeroUsize,
    pub values: Vec<f32>,
}

impl Matrix {
    fn rows(&self) -> std::slice::ChunksExact<'_, f32> {
        self.values.chunks_exact(self.width.get())
    }

    /// Empty if there is no such row.
    pub(crate) fn row(&self, index: usize) -> &[f32] {
        self.rows().nth(index).unwrap_or_default()
    }

    /// Zeros as long as a row.
    pub(crate) fn zeros(&self) -> Vec<f32> {
        vec![0.0; self.row(0).len()]
    }
}

/// The row of an embedding for an id, given the number of ids in training. Row 0 is for the others.
pub fn embedding_row(id: u32, known: usize) -> usize {
    if (id as usize) < known { id as usize + 1 } else { 0 }
}

#[derive(Serialize, Deserialize)]
pub struct Linear {
    /// [output, input]
    pub weights: Matrix,
    pub biases: Vec<f32>,
}

impl Linear {
    pub(crate) fn forward(&self, inputs: &[f32]) -> Vec<f32> {
        zip(self.weights.rows(), &self.biases).map(|(row, bias)| dot(row, inputs) + bias).collect()
    }

    /// For a layer with one output.
    pub(crate) fn scalar(&self, inputs: &[f32]) -> f32 {
        dot(self.weights.row(0), inputs) + self.biases.first().unwrap_or(&f32::NAN)
    }
}

/// One output for each id: a shared one, plus the id's own correction.
#[derive(Serialize, Deserialize)]
pub struct Readout {
    pub shared: Linear,
    /// These two have a first row for unknown ids.
    pub weights: Matrix,
    pub biases: Vec<f32>,
}

impl Readout {
    /// The number of ids in training.
    pub(crate) fn known(&self) -> usize {
        self.biases.len().saturating_sub(1)
    }

    pub(crate) fn forward(&self, state: &[f32], id: u32) -> f32 {
        let row = embedding_row(id, self.known());
        let own = dot(self.weights.row(row), state) + self.biases.get(row).unwrap_or(&f32::NAN);
        self.shared.scalar(state) + own
    }

    pub(crate) fn forward_mean(&self, state: &[f32], members: &[ConceptId]) -> f32 {
        members.iter().map(|id| self.forward(state, id.0)).sum::<f32>() / members.len() as f32
    }
}

/// Each part gives the input, forget, cell and output gates, in PyTorch's order.
#[derive(Serialize, Deserialize)]
pub struct Lstm {
    pub input: Linear,
    pub recurrent: Linear,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LstmState {
    pub(crate) hidden: Vec<f32>,
    cell: Vec<f32>,
}

impl Lstm {
    pub(crate) fn start(&self) -> LstmState {
        LstmState { hidden: self.recurrent.weights.zeros(), cell: self.recurrent.weights.zeros() }
    }

    /// `projected` is the output of `self.input`, which overlapping windows share.
    pub(crate) fn step(&self, LstmState { hidden, cell }: &mut LstmState, projected: &[f32]) {
        let mut gates = self.recurrent.forward(hidden);
        add_scaled(&mut gates, 1.0, projected);
        let width = gates.len() / 4;
        for (unit, (hidden, cell)) in zip(0..width, zip(hidden, cell)) {
            let [input, forget, candidate, output] =
                [0, 1, 2, 3].map(|at| gates[at * width + unit]);
            *cell = sigmoid(forget) * *cell + sigmoid(input) * candidate.tanh();
            *hidden = sigmoid(output) * cell.tanh();
        }
    }
}
