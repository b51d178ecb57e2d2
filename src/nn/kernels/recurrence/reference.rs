//! Runs a recurrence in tensor operations.

use tch::Tensor;

use super::program::{Binary, Matrix, Operation, Program, Unary};
use crate::nn::ops::Upload;

pub fn run(program: Program, inputs: &[&Tensor], weights: &[&Tensor], output: Matrix) -> Tensor {
    let mut values = Vec::from_iter(inputs.iter().map(|input| input.shallow_clone()));
    let by_block = |factors: &[f32], block: &Matrix| {
        Tensor::from_slice(factors).view([-1, block.rows as i64, 1]).upload(inputs[0].device())
    };
    for (operation, result) in &program.operations {
        let of = |matrix: &Matrix| &values[matrix.id];
        let value = match operation {
            Operation::Split(sizes) => {
                let sizes = Vec::from_iter(sizes.iter().map(|&rows| rows as i64));
                let parts = of(result).split_with_sizes(sizes, 0);
                values.extend(parts);
                continue;
            }
            Operation::Concat(parts) => Tensor::cat(&Vec::from_iter(parts.iter().map(of)), 0),
            Operation::Linear(input, weight) => of(input).linear::<Tensor>(weights[*weight], None),
            Operation::Unary(Unary::Sigmoid, input) => of(input).sigmoid(),
            Operation::Unary(Unary::Tanh, input) => of(input).tanh(),
            Operation::Binary(Binary::Add, left, right) => of(left) + of(right),
            Operation::Binary(Binary::Sub, left, right) => of(left) - of(right),
            Operation::Binary(Binary::Mul, left, right) => of(left) * of(right),
            Operation::SumBlocks(input, factors) => {
                let blocks = of(input).unflatten(0, [-1, result.rows as i64]);
                (blocks * by_block(factors, result)).sum_dim_intlist(0, false, None)
            }
            Operation::AddToBlocks(input, block, factors) => {
                of(input) + (by_block(factors, block) * of(block)).flatten(0, 1)
            }
        };
        values.push(value);
    }
    values.swap_remove(output.id)
}
