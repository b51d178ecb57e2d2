//! Runs a recurrence, and its backward pass, in one buffer that holds all its matrices.

use std::iter::zip;
use std::ops::Range;

use fearless_simd::prelude::*;
use tch::Tensor;

use super::program::{Binary, Matrix, Operation, Program, Unary};
use crate::nn::kernels::autograd::{CpuBuffer, with_gradient};
use crate::nn::kernels::matmul::PackedMatrix;
use crate::nn::kernels::simd::{
    LANES, load, pad_to_lanes, remove_padding, sigmoid, store, tanh, vectorised,
};

pub fn run(program: Program, inputs: &[&Tensor], weights: &[&Tensor], output: Matrix) -> Tensor {
    // A padded unit has no weights, so no other depends on it.
    let width = inputs[0].size()[1];
    let inputs = pad_to_lanes(&Tensor::cat(inputs, 0));
    let transposed = pad_to_lanes(&pad_to_lanes(&Tensor::stack(weights, 0)).transpose(1, 2));
    let (input_rows, padded) = inputs.size2().expect("the inputs are matrices");
    let rows = |buffer: &CpuBuffer, Matrix { start, rows, .. }| {
        buffer.tensor().narrow(0, start as i64, rows as i64)
    };

    let mut values = CpuBuffer::empty(&[program.rows as i64, padded]);
    values.tensor().narrow(0, 0, input_rows).copy_(&inputs.detach());
    let kernel = Kernel { program, width: padded as usize };
    vectorised!(forward(&kernel, &pack(&transposed), values.values_mut()));

    let weights = transposed.detach().transpose(1, 2);
    let result = rows(&values, output).copy();
    let result = with_gradient(&result, [&inputs, &transposed], move |grad_output| {
        let (mut gradients, packed) = (CpuBuffer::zeros_like(&values), pack(&weights));
        rows(&gradients, output).copy_(grad_output.tensor());
        vectorised!(backward(&kernel, &packed, values.values(), gradients.values_mut()));
        let of_weight = |weight| {
            let [inputs, results] = kernel.rows_of_layer(weight);
            let inputs = values.tensor().index_select(0, &inputs);
            inputs.tr().mm(&gradients.tensor().index_select(0, &results))
        };
        let of_weights = Tensor::stack(&Vec::from_iter((0..packed.len()).map(of_weight)), 0);
        [gradients.tensor().narrow(0, 0, input_rows), of_weights]
    });
    remove_padding(result, width)
}

fn pack(matrices: &Tensor) -> Vec<PackedMatrix> {
    let matrices = matrices.detach().unbind(0);
    matrices.iter().map(|matrix| PackedMatrix::new(&CpuBuffer::of(matrix))).collect()
}

struct Kernel {
    program: Program,
    width: usize,
}

impl Kernel {
    #[inline(always)]
    fn span(&self, matrix: &Matrix) -> Range<usize> {
        matrix.start * self.width..(matrix.start + matrix.rows) * self.width
    }

    /// The values that precede a result, which include its operands, and its own.
    #[inline(always)]
    fn split<'a>(&self, all: &'a mut [f32], result: &Matrix) -> (&'a mut [f32], &'a mut [f32]) {
        all[..self.span(result).end].split_at_mut(self.span(result).start)
    }

    /// The rows that went into a linear layer, and those that came out.
    fn rows_of_layer(&self, weight: usize) -> [Tensor; 2] {
        let mut rows = [Vec::new(), Vec::new()];
        for (operation, result) in &self.program.operations {
            if let Operation::Linear(input, used) = operation
                && *used == weight
            {
                for (rows, matrix) in zip(&mut rows, [input, result]) {
                    rows.extend((matrix.start as i64..).take(matrix.rows));
                }
            }
        }
        rows.map(|rows| Tensor::from_slice(&rows))
    }

    /// Adds each block of `blocks`, with a factor for each row, to `sum`.
    #[inline(always)]
    fn gather(&self, sum: &mut [f32], blocks: &[f32], factors: &[f32]) {
        for (block, factors) in
            zip(blocks.chunks(sum.len()), factors.chunks(sum.len() / self.width))
        {
            self.add_rows(sum, block, factors);
        }
    }

    /// The transpose of [`Self::gather`].
    #[inline(always)]
    fn scatter(&self, blocks: &mut [f32], term: &[f32], factors: &[f32]) {
        let factors = factors.chunks(term.len() / self.width);
        for (block, factors) in zip(blocks.chunks_mut(term.len()), factors) {
            self.add_rows(block, term, factors);
        }
    }

    #[inline(always)]
    fn add_rows(&self, sums: &mut [f32], terms: &[f32], factors: &[f32]) {
        let rows = zip(sums.chunks_exact_mut(self.width), terms.chunks_exact(self.width));
        for ((sums, terms), &factor) in zip(rows, factors) {
            for (sums, terms) in zip(sums.as_chunks_mut::<LANES>().0, terms.as_chunks::<LANES>().0)
            {
                add_scaled(sums, terms, factor);
            }
        }
    }
}

#[inline(always)]
fn add_scaled(sums: &mut [f32], terms: &[f32], factor: f32) {
    for (sum, term) in zip(sums, terms) {
        *sum += factor * term;
    }
}

/// Replaces each of `targets` by a function of it and of the values at its place in two others.
#[inline(always)]
fn update(targets: &mut [f32], [left, right]: [&[f32]; 2], new: impl Fn(f32, f32, f32) -> f32) {
    for (target, (&left, &right)) in zip(targets, zip(left, right)) {
        *target = new(*target, left, right);
    }
}

#[inline(always)]
fn forward<S: Simd>(simd: S, kernel: &Kernel, transposed: &[PackedMatrix], values: &mut [f32]) {
    for (operation, result) in &kernel.program.operations {
        let (earlier, mut result) = kernel.split(values, result);
        let of = |matrix: &Matrix| &earlier[kernel.span(matrix)];
        match operation {
            Operation::Split(_) => {}
            Operation::Concat(parts) => {
                for part in parts.iter().map(of) {
                    result.split_off_mut(..part.len()).expect("it fits").copy_from_slice(part);
                }
            }
            Operation::Linear(input, weight) => transposed[*weight].multiply(of(input), result),
            Operation::Unary(function, input) => {
                let input = of(input);
                for offset in (0..result.len()).step_by(LANES) {
                    let value = match function {
                        Unary::Sigmoid => sigmoid(load(simd, input, offset)),
                        Unary::Tanh => tanh(load(simd, input, offset)),
                    };
                    store(value, result, offset);
                }
            }
            Operation::Binary(operator, left, right) => match (operator, [of(left), of(right)]) {
                (Binary::Add, operands) => update(result, operands, |_, a, b| a + b),
                (Binary::Sub, operands) => update(result, operands, |_, a, b| a - b),
                (Binary::Mul, operands) => update(result, operands, |_, a, b| a * b),
            },
            Operation::SumBlocks(input, factors) => {
                result.fill(0.0);
                kernel.gather(result, of(input), factors);
            }
            Operation::AddToBlocks(input, block, factors) => {
                result.copy_from_slice(of(input));
                kernel.scatter(result, of(block), factors);
            }
        }
    }
}

#[inline(always)]
fn backward<S: Simd>(
    _: S,
    kernel: &Kernel,
    weights: &[PackedMatrix],
    values: &[f32],
    gradients: &mut [f32],
) {
    let (at, mut product) = (|matrix: &Matrix| kernel.span(matrix), Vec::new());
    for (operation, result) in kernel.program.operations.iter().rev() {
        let (earlier, gradient) = kernel.split(gradients, result);
        let mut gradient = &*gradient;
        match operation {
            Operation::Split(_) => {}
            Operation::Concat(parts) => {
                for part in parts.iter().map(at) {
                    let of_part = gradient.split_off(..part.len()).expect("it fits");
                    add_scaled(&mut earlier[part], of_part, 1.0);
                }
            }
            Operation::Linear(input, weight) => {
                product.resize(gradient.len(), 0.0);
                weights[*weight].multiply(gradient, &mut product);
                add_scaled(&mut earlier[at(input)], &product, 1.0);
            }
            Operation::Unary(function, input) => {
                let (sums, known) = (&mut earlier[at(input)], [gradient, &values[at(result)]]);
                match function {
                    Unary::Sigmoid => update(sums, known, |sum, g, y| sum + g * y * (1.0 - y)),
                    Unary::Tanh => update(sums, known, |sum, g, y| sum + g * (1.0 - y * y)),
                }
            }
            Operation::Binary(Binary::Mul, left, right) => {
                for (own, other) in [(left, right), (right, left)] {
                    let known = [gradient, &values[at(other)]];
                    update(&mut earlier[at(own)], known, |sum, g, other| sum + g * other);
                }
            }
            Operation::Binary(operator, left, right) => {
                let sign = if matches!(operator, Binary::Sub) { -1.0 } else { 1.0 };
                add_scaled(&mut earlier[at(left)], gradient, 1.0);
                add_scaled(&mut earlier[at(right)], gradient, sign);
            }
            Operation::SumBlocks(input, factors) => {
                kernel.scatter(&mut earlier[at(input)], gradient, factors);
            }
            Operation::AddToBlocks(input, block, factors) => {
                add_scaled(&mut earlier[at(input)], gradient, 1.0);
                kernel.gather(&mut earlier[at(block)], gradient, factors);
            }
        }
    }
}
