//! An LSTM whose inputs are rows of a table, each projected once however often it is used.

use fearless_simd::prelude::*;
use tch::Tensor;

use super::gradient::{Buffer, with_gradient};
use super::lanes::{self, LANES, accumulate, load, sigmoid, store, tanh, vectorised};
use crate::nn::ops::lookup;

/// As PyTorch has them: for the input and for the state, then their biases.
pub type LstmWeights = [Tensor; 4];

/// [rows, inputs] and [batch, time] -> [batch, time, width]
pub fn lstm(table: &Tensor, rows: &Tensor, weights: &LstmWeights) -> Tensor {
    let [of_input, of_state, input_bias, state_bias] = weights;
    if !lanes::fits(of_state) {
        return plain(table, rows, weights);
    }
    let projected = table.linear(of_input, Some(input_bias + state_bias));
    let tape = Tape::record(&Buffer::of(&projected), rows, of_state.detach());
    let states = tape.states.tensor().slice(0, 1, None, 1).transpose(0, 1).contiguous();
    let table_rows = projected.size();
    with_gradient(&states, [&projected, of_state], move |gradient| {
        tape.rewind(gradient, &table_rows)
    })
}

pub(super) fn plain(table: &Tensor, rows: &Tensor, weights: &LstmWeights) -> Tensor {
    let zeros =
        table.new_zeros([1, rows.size()[0], weights[1].size()[1]], (table.kind(), table.device()));
    let is_training = weights[0].requires_grad();
    lookup(table, rows)
        .lstm(&[&zeros, &zeros], &weights.each_ref(), true, 1, 0.0, is_training, false, true)
        .0
}

#[derive(Clone, Copy)]
struct Shape {
    batch: usize,
    time: usize,
    width: usize,
}

/// What the forward pass leaves for the backward one. Time is the first axis.
struct Tape {
    shape: Shape,
    /// [batch, time]
    rows: Vec<i64>,
    recurrent: Tensor,
    /// [time, batch, 4 * width]: input, forget, candidate and output, after their activations.
    gates: Buffer,
    /// [time + 1, batch, width] each, from the zeros before the first step.
    cells: Buffer,
    states: Buffer,
}

impl Tape {
    fn record(projected: &Buffer, rows: &Tensor, recurrent: Tensor) -> Self {
        let ((batch, time), width) =
            (rows.size2().expect("rows are a matrix"), recurrent.size()[1]);
        let transposed = recurrent.tr().contiguous();
        let mut tape = Self {
            shape: Shape { batch: batch as usize, time: time as usize, width: width as usize },
            rows: rows.flatten(0, -1).try_into().expect("rows are whole numbers"),
            recurrent,
            gates: Buffer::zeros(&[time, batch, 4 * width]),
            cells: Buffer::zeros(&[time + 1, batch, width]),
            states: Buffer::zeros(&[time + 1, batch, width]),
        };
        for step in 0..time {
            let _ =
                tape.gates.tensor().get(step).addmm_(&tape.states.tensor().get(step), &transposed);
            vectorised!(advance(&mut tape, projected.values(), step as usize));
        }
        tape
    }

    fn rewind(&self, of_states: &Buffer, table: &[i64]) -> [Tensor; 2] {
        let one_step = &self.states.tensor().size()[1..];
        let mut flow = Flow {
            gates: Buffer::zeros_like(&self.gates),
            projected: Buffer::zeros(table),
            state: Buffer::zeros(one_step),
            cell: Buffer::zeros(one_step),
        };
        for step in (0..self.shape.time).rev() {
            vectorised!(retreat(self, of_states.values(), &mut flow, step));
            let _ =
                flow.gates.tensor().get(step as i64).mm_out(flow.state.tensor(), &self.recurrent);
        }
        let before = self.states.tensor().slice(0, 0, -1, 1).flatten(0, 1);
        [flow.projected.into_tensor(), flow.gates.tensor().flatten(0, 1).tr().mm(&before)]
    }
}

/// Gradients: of every step's gates and of the table, and of the step before's state and cell.
struct Flow {
    gates: Buffer,
    projected: Buffer,
    state: Buffer,
    cell: Buffer,
}

#[inline(always)]
fn advance<S: Simd>(simd: S, tape: &mut Tape, projected: &[f32], step: usize) {
    let Shape { batch, time, width } = tape.shape;
    let (gates, cells, states) =
        (tape.gates.values_mut(), tape.cells.values_mut(), tape.states.values_mut());
    for item in 0..batch {
        let (place, row) = (step * batch + item, tape.rows[item * time + step] as usize);
        let (gates, input) = (&mut gates[4 * width * place..], &projected[4 * width * row..]);
        for unit in (0..width).step_by(LANES) {
            let mut opened = [lanes::Lanes::splat(simd, 0.0); 4];
            for (gate, value) in opened.iter_mut().enumerate() {
                let at = gate * width + unit;
                let sum = load(simd, gates, at) + load(simd, input, at);
                *value = if gate == 2 { tanh(sum) } else { sigmoid(sum) };
                store(*value, gates, at);
            }
            let [input, forget, candidate, output] = opened;
            let (before, after) = (place * width + unit, (place + batch) * width + unit);
            let cell = forget.mul_add(load(simd, cells, before), input * candidate);
            store(cell, cells, after);
            store(output * tanh(cell), states, after);
        }
    }
}

#[inline(always)]
fn retreat<S: Simd>(simd: S, tape: &Tape, of_states: &[f32], flow: &mut Flow, step: usize) {
    let Shape { batch, time, width } = tape.shape;
    let (gates, cells, from_later) =
        (tape.gates.values(), tape.cells.values(), flow.state.values());
    let (of_gates, of_table, of_cells) =
        (flow.gates.values_mut(), flow.projected.values_mut(), flow.cell.values_mut());
    for item in 0..batch {
        let (place, row) = (step * batch + item, tape.rows[item * time + step] as usize);
        for unit in (0..width).step_by(LANES) {
            let (first, own) = (4 * width * place + unit, item * width + unit);
            let (input, forget) = (load(simd, gates, first), load(simd, gates, first + width));
            let (candidate, output) =
                (load(simd, gates, first + 2 * width), load(simd, gates, first + 3 * width));
            let squashed = tanh(load(simd, cells, (place + batch) * width + unit));
            let of_state = load(simd, of_states, (item * time + step) * width + unit)
                + load(simd, from_later, own);
            let of_cell = (of_state * output)
                .mul_add(squashed.mul_add(-squashed, 1.0), load(simd, of_cells, own));
            store(of_cell * forget, of_cells, own);
            let before_activation = [
                of_cell * candidate * input.mul_add(-input, input),
                of_cell * load(simd, cells, place * width + unit) * forget.mul_add(-forget, forget),
                of_cell * input * candidate.mul_add(-candidate, 1.0),
                of_state * squashed * output.mul_add(-output, output),
            ];
            for (gate, gradient) in before_activation.into_iter().enumerate() {
                store(gradient, of_gates, first + gate * width);
                accumulate(gradient, of_table, (4 * row + gate) * width + unit);
            }
        }
    }
}
