//! The recorded operations of a recurrence.

/// An input, the result of an operation, or a part of one.
#[derive(Clone, Copy)]
pub struct Matrix {
    /// Matrices are numbered in the order that they were made, from the inputs on.
    pub id: usize,
    /// Its first row, if all the inputs and results are stacked in that order.
    pub start: usize,
    pub rows: usize,
}

#[derive(Clone, Copy)]
pub enum Unary {
    Sigmoid,
    Tanh,
}

#[derive(Clone, Copy)]
pub enum Binary {
    Add,
    Sub,
    Mul,
}

/// The methods of `Node` with the same names describe these.
pub enum Operation {
    Concat(Vec<Matrix>),
    /// It makes a matrix for each part, and takes no rows of its own.
    Split(Vec<usize>),
    Linear(Matrix, usize),
    Unary(Unary, Matrix),
    Binary(Binary, Matrix, Matrix),
    SumBlocks(Matrix, Vec<f32>),
    AddToBlocks(Matrix, Matrix, Vec<f32>),
}

#[derive(Default)]
pub struct Program {
    /// Each operation with its result or, for a split, with what it splits.
    pub operations: Vec<(Operation, Matrix)>,
    /// The rows of all the inputs and results.
    pub rows: usize,
    matrices: usize,
}

impl Program {
    fn number(&mut self, start: usize, rows: usize) -> Matrix {
        self.matrices += 1;
        Matrix { id: self.matrices - 1, start, rows }
    }

    pub fn allocate(&mut self, rows: usize) -> Matrix {
        self.rows += rows;
        self.number(self.rows - rows, rows)
    }

    pub fn record(&mut self, operation: Operation, rows: usize) -> Matrix {
        let result = self.allocate(rows);
        self.operations.push((operation, result));
        result
    }

    pub fn split(&mut self, whole: Matrix, sizes: &[usize]) -> Vec<Matrix> {
        assert_eq!(sizes.iter().sum::<usize>(), whole.rows);
        self.operations.push((Operation::Split(sizes.to_vec()), whole));
        let mut end = whole.start;
        let part = |&rows: &usize| {
            end += rows;
            self.number(end - rows, rows)
        };
        sizes.iter().map(part).collect()
    }
}
