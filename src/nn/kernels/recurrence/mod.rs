//! Recurrences whose steps are so small that libtorch's overhead would be most of their time.
//!
//! A model writes its steps with the operators of [`Node`], which record them. On the CPU, the
//! record then runs as one kernel.

mod fused;
mod program;
mod reference;

use std::cell::RefCell;
use std::ops::{Add, Mul, Sub};

use tch::Tensor;

use self::program::{Binary, Matrix, Operation, Program, Unary};
use super::selection::is_fused;

/// A [rows, width] matrix. All those of one recurrence have the same width.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    program: &'a RefCell<Program>,
    matrix: Matrix,
}

/// The weights of a linear layer, as [width, width].
#[derive(Clone, Copy)]
pub struct Weight(usize);

/// Computes the nodes that `steps` returns, each below the one before.
pub fn unroll<const N: usize, const W: usize>(
    inputs: [&Tensor; N],
    weights: [&Tensor; W],
    steps: impl for<'a> FnOnce([Node<'a>; N], [Weight; W]) -> Vec<Node<'a>>,
) -> Tensor {
    let program = RefCell::new(Program::default());
    let nodes = inputs.map(|input| {
        let matrix = program.borrow_mut().allocate(input.size()[0] as usize);
        Node { program: &program, matrix }
    });
    let output = Node::concat(&steps(nodes, std::array::from_fn(Weight))).matrix;
    let run = if is_fused(inputs[0]) { fused::run } else { reference::run };
    run(program.into_inner(), &inputs, &weights, output)
}

/// [batch, time, width] -> [time * batch, width], whose [`Node::chunks`] are the steps.
pub fn time_major(sequence: &Tensor) -> Tensor {
    sequence.transpose(0, 1).flatten(0, 1)
}

/// The inverse of [`time_major`].
pub fn batch_major(steps: &Tensor, batch: i64) -> Tensor {
    steps.unflatten(0, [-1, batch]).transpose(0, 1)
}

impl Node<'_> {
    pub fn rows(self) -> usize {
        self.matrix.rows
    }

    fn record(self, operation: Operation, rows: usize) -> Self {
        Self { matrix: self.program.borrow_mut().record(operation, rows), ..self }
    }

    pub fn concat(nodes: &[Self]) -> Self {
        let parts = nodes.iter().map(|node| node.matrix).collect();
        nodes[0].record(Operation::Concat(parts), nodes.iter().map(|node| node.rows()).sum())
    }

    /// Consecutive parts with these numbers of rows.
    pub fn split(self, sizes: &[usize]) -> Vec<Self> {
        let parts = self.program.borrow_mut().split(self.matrix, sizes);
        parts.into_iter().map(|matrix| Self { matrix, ..self }).collect()
    }

    pub fn chunks(self, rows: usize) -> Vec<Self> {
        self.split(&vec![rows; self.rows() / rows])
    }

    pub fn first(self, rows: usize) -> Self {
        if rows == self.rows() { self } else { self.split(&[rows, self.rows() - rows])[0] }
    }

    /// A linear layer without a bias.
    pub fn apply(self, Weight(weight): Weight) -> Self {
        self.record(Operation::Linear(self.matrix, weight), self.rows())
    }

    pub fn sigmoid(self) -> Self {
        self.record(Operation::Unary(Unary::Sigmoid, self.matrix), self.rows())
    }

    pub fn tanh(self) -> Self {
        self.record(Operation::Unary(Unary::Tanh, self.matrix), self.rows())
    }

    /// The sum of its blocks of `rows` rows. `factors` has a constant for each of its own rows.
    pub fn sum_blocks(self, rows: usize, factors: Vec<f32>) -> Self {
        self.record(Operation::SumBlocks(self.matrix, factors), rows)
    }

    /// Adds `block` to each of its blocks of that size, with `factors` as in [`Self::sum_blocks`].
    pub fn add_to_blocks(self, block: Self, factors: Vec<f32>) -> Self {
        self.record(Operation::AddToBlocks(self.matrix, block.matrix, factors), self.rows())
    }

    fn binary(self, operator: Binary, other: Self) -> Self {
        assert_eq!(self.rows(), other.rows());
        self.record(Operation::Binary(operator, self.matrix, other.matrix), self.rows())
    }
}

impl Add for Node<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.binary(Binary::Add, other)
    }
}

impl Sub for Node<'_> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.binary(Binary::Sub, other)
    }
}

impl Mul for Node<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        self.binary(Binary::Mul, other)
    }
}
