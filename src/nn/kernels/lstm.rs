//! An LSTM whose inputs are rows of a table, so that each distinct input is projected only once.

use fearless_simd::prelude::*;
use tch::Tensor;

use super::autograd::{CpuBuffer, with_gradient};
use super::simd::{LANES, Lanes, accumulate, fills_lanes, load, sigmoid, store, tanh, vectorised};
use crate::nn::ops::lookup;

/// In PyTorch's order: `weight_ih`, `weight_hh`, `bias_ih`, `bias_hh`.
pub type LstmWeights = [Tensor; 4];

/// [rows, inputs] and [batch, time] -> [batch, time, width]
pub fn lstm(table: &Tensor, rows: &Tensor, weights: &LstmWeights) -> Tensor {
    let [input_weight, recurrent, input_bias, state_bias] = weights;
    if !fills_lanes(recurrent) {
        return reference(table, rows, weights);
    }
    let projected = table.linear(input_weight, Some(input_bias + state_bias));
    let saved = LstmActivations::forward(&CpuBuffer::of(&projected), rows, recurrent.detach());
    let states = saved.states.tensor().slice(0, 1, None, 1).transpose(0, 1).contiguous();
    let table_shape = projected.size();
    with_gradient(&states, [&projected, recurrent], move |gradient| {
        saved.backward(gradient, &table_shape)
    })
}

pub(super) fn reference(table: &Tensor, rows: &Tensor, weights: &LstmWeights) -> Tensor {
    let zeros =
        table.new_zeros([1, rows.size()[0], weights[1].size()[1]], (table.kind(), table.device()));
    let is_training = weights[0].requires_grad();
    lookup(table, rows)
        .lstm(&[&zeros, &zeros], &weights.each_ref(), true, 1, 0.0, is_training, false, true)
        .0
}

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
    fn forward(projected: &CpuBuffer, rows: &Tensor, recurrent: Tensor) -> Self {
        let ((batch, time), width) =
            (rows.size2().expect("rows are a matrix"), recurrent.size()[1]);
        let transposed = recurrent.tr().contiguous();
        let mut saved = Self {
            dims: LstmDims { batch: batch as usize, time: time as usize, width: width as usize },
            rows: rows.flatten(0, -1).try_into().expect("rows are integers"),
            recurrent,
            gates: CpuBuffer::zeros(&[time, batch, 4 * width]),
            cells: CpuBuffer::zeros(&[time + 1, batch, width]),
            states: CpuBuffer::zeros(&[time + 1, batch, width]),
        };
        for step in 0..time {
            let _ = saved
                .gates
                .tensor()
                .get(step)
                .addmm_(&saved.states.tensor().get(step), &transposed);
            vectorised!(forward_step(&mut saved, projected.values(), step as usize));
        }
        saved
    }

    fn backward(&self, grad_states: &CpuBuffer, table_shape: &[i64]) -> [Tensor; 2] {
        let state_shape = &self.states.tensor().size()[1..];
        let mut gradients = LstmGradients {
            gates: CpuBuffer::zeros_like(&self.gates),
            projected: CpuBuffer::zeros(table_shape),
            state: CpuBuffer::zeros(state_shape),
            cell: CpuBuffer::zeros(state_shape),
        };
        for step in (0..self.dims.time).rev() {
            vectorised!(backward_step(self, grad_states.values(), &mut gradients, step));
            let _ = gradients
                .gates
                .tensor()
                .get(step as i64)
                .mm_out(gradients.state.tensor(), &self.recurrent);
        }
        let before = self.states.tensor().slice(0, 0, -1, 1).flatten(0, 1);
        [gradients.projected.into_tensor(), gradients.gates.tensor().flatten(0, 1).tr().mm(&before)]
    }
}

/// Gradients of every step's gates, of the projected table, and of the previous state and cell.
struct LstmGradients {
    gates: CpuBuffer,
    projected: CpuBuffer,
    state: CpuBuffer,
    cell: CpuBuffer,
}

#[inline(always)]
fn forward_step<S: Simd>(simd: S, saved: &mut LstmActivations, projected: &[f32], step: usize) {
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
            store(output * tanh(cell), states, after);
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
                store(gradient, grad_gates, gate_offset + gate * width);
                accumulate(gradient, grad_table, (4 * row + gate) * width + unit);
            }
        }
    }
}
