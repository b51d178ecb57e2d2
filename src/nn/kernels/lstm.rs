//! An LSTM whose inputs are rows of a table, so that each distinct input is projected only once.

use fearless_simd::prelude::*;
use tch::Tensor;
use tch::kind::FLOAT_CPU;

use super::autograd::{CpuBuffer, with_gradient};
use super::matmul::PackedMatrix;
use super::selection::is_fused;
use super::simd::{
    LANES, Lanes, accumulate, load, pad_to_lanes, remove_padding, sigmoid, store, tanh, vectorised,
};
use crate::nn::ops::lookup;

/// In PyTorch's order: `weight_ih`, `weight_hh`, `bias_ih`, `bias_hh`.
pub type LstmWeights = [Tensor; 4];

/// [rows, inputs] and [batch, time] -> [batch, time, width]
pub fn lstm(table: &Tensor, rows: &Tensor, weights: &LstmWeights) -> Tensor {
    let [input_weight, recurrent, input_bias, state_bias] = weights;
    if !is_fused(recurrent) {
        return reference(table, rows, weights);
    }
    // A padded unit has no input and no weights, so its state stays zero.
    let width = recurrent.size()[1];
    let pad_gates = |matrix: &Tensor| pad_to_lanes(&matrix.unflatten(1, [4, width])).flatten(1, 2);
    let padded_bias = pad_gates(&(input_bias + state_bias).unsqueeze(0));
    let projected = padded_bias.addmm(table, &pad_gates(&input_weight.tr()));
    let recurrent = pad_to_lanes(&pad_gates(&recurrent.tr()).tr());

    let mut output = CpuBuffer::empty(&[rows.size(), vec![recurrent.size()[1]]].concat());
    let saved =
        LstmActivations::forward(&CpuBuffer::of(&projected), rows, recurrent.detach(), &mut output);
    let table_shape = projected.size();
    let states = with_gradient(output.tensor(), [&projected, &recurrent], move |gradient| {
        saved.backward(gradient, &table_shape)
    });
    remove_padding(states, width)
}

pub(super) fn reference(table: &Tensor, rows: &Tensor, weights: &LstmWeights) -> Tensor {
    let zeros =
        table.new_zeros([1, rows.size()[0], weights[1].size()[1]], (table.kind(), table.device()));
    let is_training = weights[0].requires_grad();
    // cuDNN wants the weights in one block of memory, and otherwise warns on every call.
    let block = Tensor::cat(&weights.each_ref().map(|weight| weight.flatten(0, -1)), 0);
    let parts = block.split_with_sizes(weights.each_ref().map(|weight| weight.numel() as i64), 0);
    let weights =
        Vec::from_iter(parts.iter().zip(weights).map(|(part, weight)| part.view_as(weight)));
    lookup(table, rows)
        .lstm(&[&zeros, &zeros], &Vec::from_iter(&weights), true, 1, 0.0, is_training, false, true)
        .0
}

/// The gates' gradients are kept for about this many rows at a time, so that they stay in cache.
const GRADIENT_ROWS: usize = 256;

#[derive(Clone, Copy)]
struct LstmDims {
    batch: usize,
    time: usize,
    width: usize,
}

/// The activations that the forward pass saves for the backward pass. Time is the first axis.
struct LstmActivations {
    dims: LstmDims,
    /// [batch, time]
    rows: Vec<i64>,
    recurrent: Tensor,
    /// [time, batch, 4 * width]: input, forget, candidate and output, after their activations.
    gates: CpuBuffer,
    /// [time + 1, batch, width] each, starting with the zero initial state.
    cells: CpuBuffer,
    states: CpuBuffer,
}

impl LstmActivations {
    /// `output` receives the states as [batch, time, width].
    fn forward(
        projected: &CpuBuffer,
        rows: &Tensor,
        recurrent: Tensor,
        output: &mut CpuBuffer,
    ) -> Self {
        let ((batch, time), width) =
            (rows.size2().expect("rows are a matrix"), recurrent.size()[1]);
        let transposed = PackedMatrix::new(&CpuBuffer::of(&recurrent.tr()));
        let [cells, states] = [(); 2].map(|()| CpuBuffer::empty(&[time + 1, batch, width]));
        let mut saved = Self {
            dims: LstmDims { batch: batch as usize, time: time as usize, width: width as usize },
            rows: rows.flatten(0, -1).try_into().expect("rows are integers"),
            recurrent,
            gates: CpuBuffer::empty(&[time, batch, 4 * width]),
            cells,
            states,
        };
        let (size, projected, output) =
            ((batch * width) as usize, projected.values(), output.values_mut());
        saved.cells.values_mut()[..size].fill(0.0);
        saved.states.values_mut()[..size].fill(0.0);
        for step in 0..time as usize {
            let gates = &mut saved.gates.values_mut()[4 * size * step..][..4 * size];
            transposed.multiply(&saved.states.values()[size * step..][..size], gates);
            vectorised!(forward_step(&mut saved, projected, output, step));
        }
        saved
    }

    fn backward(&self, grad_states: &CpuBuffer, table_shape: &[i64]) -> [Tensor; 2] {
        let LstmDims { batch, time, width } = self.dims;
        let (state_shape, block) = ([batch as i64, width as i64], GRADIENT_ROWS.div_ceil(batch));
        let mut gradients = LstmGradients {
            gates: CpuBuffer::empty(&[block as i64, batch as i64, 4 * width as i64]),
            projected: CpuBuffer::zeros(table_shape),
            state: CpuBuffer::zeros(&state_shape),
            cell: CpuBuffer::zeros(&state_shape),
        };
        let (recurrent, size) =
            (PackedMatrix::new(&CpuBuffer::of(&self.recurrent)), 4 * batch * width);
        let mut grad_recurrent = Tensor::zeros(self.recurrent.size(), FLOAT_CPU);
        for first in (0..time).step_by(block).rev() {
            let steps = block.min(time - first);
            for slot in (0..steps).rev() {
                vectorised!(backward_step(
                    self,
                    grad_states.values(),
                    &mut gradients,
                    first + slot,
                    slot
                ));
                recurrent.multiply(
                    &gradients.gates.values()[size * slot..][..size],
                    gradients.state.values_mut(),
                );
            }
            let rows = |buffer: &CpuBuffer, first: usize| {
                buffer.tensor().narrow(0, first as i64, steps as i64).flatten(0, 1)
            };
            let _ =
                grad_recurrent.addmm_(&rows(&gradients.gates, 0).tr(), &rows(&self.states, first));
        }
        [gradients.projected.into_tensor(), grad_recurrent]
    }
}

/// Gradients of a block of steps' gates, of the projected table, and of the previous state and cell.
struct LstmGradients {
    gates: CpuBuffer,
    projected: CpuBuffer,
    state: CpuBuffer,
    cell: CpuBuffer,
}

#[inline(always)]
fn forward_step<S: Simd>(
    simd: S,
    saved: &mut LstmActivations,
    projected: &[f32],
    results: &mut [f32],
    step: usize,
) {
    let LstmDims { batch, time, width } = saved.dims;
    let (gates, cells, states) =
        (saved.gates.values_mut(), saved.cells.values_mut(), saved.states.values_mut());
    for item in 0..batch {
        let (position, row) = (step * batch + item, saved.rows[item * time + step] as usize);
        let (gates, input) = (&mut gates[4 * width * position..], &projected[4 * width * row..]);
        for unit in (0..width).step_by(LANES) {
            let mut activations = [Lanes::splat(simd, 0.0); 4];
            for (gate, value) in activations.iter_mut().enumerate() {
                let offset = gate * width + unit;
                let sum = load(simd, gates, offset) + load(simd, input, offset);
                *value = if gate == 2 { tanh(sum) } else { sigmoid(sum) };
                store(*value, gates, offset);
            }
            let [input, forget, candidate, output] = activations;
            let (before, after) = (position * width + unit, (position + batch) * width + unit);
            let cell = forget.mul_add(load(simd, cells, before), input * candidate);
            store(cell, cells, after);
            let state = output * tanh(cell);
            store(state, states, after);
            store(state, results, (item * time + step) * width + unit);
        }
    }
}

#[inline(always)]
fn backward_step<S: Simd>(
    simd: S,
    saved: &LstmActivations,
    grad_states: &[f32],
    gradients: &mut LstmGradients,
    step: usize,
    slot: usize,
) {
    let LstmDims { batch, time, width } = saved.dims;
    let (gates, cells, grad_next) =
        (saved.gates.values(), saved.cells.values(), gradients.state.values());
    let (grad_gates, grad_table, grad_cells) = (
        gradients.gates.values_mut(),
        gradients.projected.values_mut(),
        gradients.cell.values_mut(),
    );
    for item in 0..batch {
        let (position, row) = (step * batch + item, saved.rows[item * time + step] as usize);
        for unit in (0..width).step_by(LANES) {
            let (gate_offset, state_offset) = (4 * width * position + unit, item * width + unit);
            let (input, forget) =
                (load(simd, gates, gate_offset), load(simd, gates, gate_offset + width));
            let (candidate, output) = (
                load(simd, gates, gate_offset + 2 * width),
                load(simd, gates, gate_offset + 3 * width),
            );
            let tanh_cell = tanh(load(simd, cells, (position + batch) * width + unit));
            let grad_state = load(simd, grad_states, (item * time + step) * width + unit)
                + load(simd, grad_next, state_offset);
            let grad_cell = (grad_state * output)
                .mul_add(tanh_cell.mul_add(-tanh_cell, 1.0), load(simd, grad_cells, state_offset));
            store(grad_cell * forget, grad_cells, state_offset);
            let before_activation = [
                grad_cell * candidate * input.mul_add(-input, input),
                grad_cell
                    * load(simd, cells, position * width + unit)
                    * forget.mul_add(-forget, forget),
                grad_cell * input * candidate.mul_add(-candidate, 1.0),
                grad_state * tanh_cell * output.mul_add(-output, output),
            ];
            for (gate, gradient) in before_activation.into_iter().enumerate() {
                store(gradient, grad_gates, (4 * (slot * batch + item) + gate) * width + unit);
                accumulate(gradient, grad_table, (4 * row + gate) * width + unit);
            }
        }
    }
}
