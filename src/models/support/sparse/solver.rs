//! L2-regularised logistic regression by a truncated Newton method: each step is found by
//! preconditioned conjugate gradients, so the Hessian is never stored.

use std::iter::zip;

use cb_runtime::kinds::sigmoid;

use super::matrix::{SparseMatrix, sparse_dot};

const MAX_NEWTON_STEPS: usize = 100;
const MAX_CONJUGATE_GRADIENT_STEPS: usize = 200;
/// The solver stops when a step would lower the mean loss by less than about this.
const TOLERANCE: f64 = 1e-8;

/// The weights that minimise the log loss plus `penalty / 2` times each squared weight.
pub fn solve(
    inputs: &SparseMatrix,
    labels: &[bool],
    penalties: &[f64],
    log: impl Fn(String),
) -> Vec<f64> {
    let (problem, rows) = (Problem { inputs, labels, penalties }, labels.len() as f64);
    let mut point = problem.evaluate(vec![0.0; penalties.len()]);
    for iteration in 1..=MAX_NEWTON_STEPS {
        let step = problem.newton_step(&point);
        if dot(&point.gradient, &step) < TOLERANCE * rows {
            break;
        }
        let mut candidates = (0..20).map(|halvings| {
            let mut weights = point.weights.clone();
            add_scaled(&mut weights, -(0.5_f64.powi(halvings)), &step);
            problem.evaluate(weights)
        });
        let Some(better) = candidates.find(|candidate| candidate.loss < point.loss) else { break };
        point = better;
        log(format!("step {iteration}: loss {:.6}", point.loss / rows));
    }
    point.weights
}

struct Problem<'a> {
    inputs: &'a SparseMatrix,
    labels: &'a [bool],
    penalties: &'a [f64],
}

/// The objective and its derivatives at some weights.
struct Point {
    weights: Vec<f64>,
    loss: f64,
    gradient: Vec<f64>,
    /// Each row's second derivative with respect to its logit.
    curvatures: Vec<f64>,
    hessian_diagonal: Vec<f64>,
}

impl Problem<'_> {
    fn evaluate(&self, weights: Vec<f64>) -> Point {
        let mut gradient = product(self.penalties, &weights);
        let mut loss = dot(&gradient, &weights) / 2.0;
        let (mut curvatures, mut hessian_diagonal) = (Vec::new(), self.penalties.to_vec());
        for (row, &label) in zip(self.inputs.rows(), self.labels) {
            let logit = sparse_dot(row.clone(), &weights);
            let (p, label) = (sigmoid(logit), f64::from(label));
            loss += logit.max(0.0) - logit * label + (-logit.abs()).exp().ln_1p();
            curvatures.push(p * (1.0 - p));
            for (column, value) in row {
                gradient[column] += (p - label) * value;
                hessian_diagonal[column] += p * (1.0 - p) * value * value;
            }
        }
        Point { weights, loss, gradient, curvatures, hessian_diagonal }
    }

    fn hessian_product(&self, point: &Point, vector: &[f64]) -> Vec<f64> {
        let mut result = product(self.penalties, vector);
        for (row, curvature) in zip(self.inputs.rows(), &point.curvatures) {
            let scale = curvature * sparse_dot(row.clone(), vector);
            row.for_each(|(column, value)| result[column] += scale * value);
        }
        result
    }

    /// Solves `hessian * step = gradient`, until the residual has a tenth of its first norm.
    fn newton_step(&self, point: &Point) -> Vec<f64> {
        let preconditioner = Vec::from_iter(point.hessian_diagonal.iter().map(|x| x.recip()));
        let (mut step, mut residual) = (vec![0.0; self.penalties.len()], point.gradient.clone());
        let mut direction = product(&preconditioner, &residual);
        let mut squared_norm = dot(&residual, &direction);
        let goal = 0.01 * squared_norm;
        for _ in 0..MAX_CONJUGATE_GRADIENT_STEPS {
            if squared_norm <= goal {
                break;
            }
            let curved = self.hessian_product(point, &direction);
            let length = squared_norm / dot(&direction, &curved);
            add_scaled(&mut step, length, &direction);
            add_scaled(&mut residual, -length, &curved);
            let mut next = product(&preconditioner, &residual);
            let next_squared_norm = dot(&residual, &next);
            add_scaled(&mut next, next_squared_norm / squared_norm, &direction);
            (direction, squared_norm) = (next, next_squared_norm);
        }
        step
    }
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    zip(left, right).map(|(left, right)| left * right).sum()
}

fn product(left: &[f64], right: &[f64]) -> Vec<f64> {
    zip(left, right).map(|(left, right)| left * right).collect()
}

fn add_scaled(target: &mut [f64], scale: f64, source: &[f64]) {
    zip(target, source).for_each(|(target, source)| *target += scale * source);
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::rng;

    #[test]
    fn the_gradient_vanishes_at_the_solution_even_for_a_column_that_separates_the_labels() {
        let mut rng = rng::stream("test", 0);
        let (mut inputs, mut labels) = (SparseMatrix::default(), Vec::new());
        for _ in 0..2000 {
            let (column, value) = (rng.random_range(2..50), rng.random_range(-100.0..100.0));
            inputs.push([(0, 1.0), (1, value), (column, 1.0)]);
            labels.push(column == 2 || rng.random_bool(sigmoid(0.02 * f64::from(value))));
        }
        let penalties = [0.5; 50];
        let weights = solve(&inputs, &labels, &penalties, drop);

        let mut gradient = product(&penalties, &weights);
        for (row, &label) in zip(inputs.rows(), &labels) {
            let residual = sigmoid(sparse_dot(row.clone(), &weights)) - f64::from(label);
            row.for_each(|(column, value)| gradient[column] += residual * value);
        }
        gradient[1] /= 100.0;
        assert!(dot(&gradient, &gradient) < 1e-2, "{gradient:?}");
        assert!((weights[1] - 0.02).abs() < 0.003 && weights[2] > 2.0, "{weights:?}");
    }
}
