//! Weighted ridge regression, with its penalty chosen by cross-validation.

use ndarray::{Array1, Array2, Axis};

const FOLDS: usize = 10;
/// The prior variances of a prediction to try, in turn.
const VARIANCES: [f32; 9] = [0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0];
const MAX_ITERATIONS: usize = 200;
const TOLERANCE: f32 = 1e-3;

pub struct Ridge {
    /// A weight for each input, and then the intercept. Predictions are centred on the inputs' mean.
    pub coefficients: Vec<f32>,
    /// The prediction for each example by the folds that it is not in.
    pub out_of_fold: Vec<f32>,
}

impl Ridge {
    /// `precisions` are the inverse variances of the targets. Where the inputs predict nothing, the
    /// coefficients are zero.
    pub fn fit(mut inputs: Array2<f32>, targets: Array1<f32>, precisions: &Array1<f32>) -> Self {
        let (rows, width) = inputs.dim();
        let Some(means) = inputs.mean_axis(Axis(0)) else {
            return Self { coefficients: vec![0.0; width + 1], out_of_fold: Vec::new() };
        };
        let scales = inputs.std_axis(Axis(0), 0.0).mapv(|std| if std > 1e-9 { std } else { 1.0 });
        inputs = (inputs - &means) / &scales;
        let targets = &targets - targets.dot(precisions) / precisions.sum();
        let error = |predicted: &Array1<f32>| (predicted - &targets).pow2().dot(precisions);

        let mut by_fold = vec![Array1::zeros(width); FOLDS];
        let (mut best, mut best_penalty) = (Array1::zeros(rows), None);
        for penalty in VARIANCES.map(|variance| width as f32 / variance) {
            let mut predicted = Array1::zeros(rows);
            for (fold, weights) in by_fold.iter_mut().enumerate() {
                let mut included = precisions.clone();
                included.iter_mut().skip(fold).step_by(FOLDS).for_each(|it| *it = 0.0);
                solve(&inputs, &targets, &included, penalty, weights);
                (fold..rows)
                    .step_by(FOLDS)
                    .for_each(|row| predicted[row] = inputs.row(row).dot(weights));
            }
            if error(&predicted) >= error(&best) {
                break;
            }
            (best, best_penalty) = (predicted, Some(penalty));
        }

        let mut weights = Array1::zeros(width);
        if let Some(penalty) = best_penalty {
            solve(&inputs, &targets, precisions, penalty, &mut weights);
        }
        weights /= &scales;
        let coefficients = weights.iter().copied().chain([-weights.dot(&means)]).collect();
        Self { coefficients, out_of_fold: best.to_vec() }
    }
}

/// Solves the normal equations by conjugate gradients, starting from `weights`.
fn solve(
    inputs: &Array2<f32>,
    targets: &Array1<f32>,
    precisions: &Array1<f32>,
    penalty: f32,
    weights: &mut Array1<f32>,
) {
    let project = |values: &Array1<f32>| {
        let mut sum = Array1::zeros(inputs.ncols());
        let rows = inputs.rows().into_iter().zip(values * precisions);
        rows.for_each(|(row, value)| sum.scaled_add(value, &row));
        sum
    };
    let apply = |direction: &Array1<f32>| project(&inputs.dot(direction)) + direction * penalty;
    let goal = project(targets);
    let mut residual = &goal - apply(weights);
    let (mut direction, mut size) = (residual.clone(), residual.dot(&residual));
    for _ in 0..MAX_ITERATIONS {
        if size <= TOLERANCE.powi(2) * goal.dot(&goal) {
            break;
        }
        let change = apply(&direction);
        let step = size / direction.dot(&change);
        weights.scaled_add(step, &direction);
        residual.scaled_add(-step, &change);
        let next = residual.dot(&residual);
        (direction, size) = (&residual + direction * (next / size), next);
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::rng;

    fn fit(signal: f32) -> Ridge {
        let rng = &mut rng::stream("ridge", 0);
        let inputs = Array2::from_shape_simple_fn((300, 20), || rng.random_range(4.0..6.0));
        let targets = inputs.column(3).mapv(|x| signal * x + rng.random_range(-0.5..0.5));
        Ridge::fit(inputs, targets, &Array1::from_elem(300, 12.0))
    }

    #[test]
    fn a_signal_is_recovered_and_noise_is_not_fitted() {
        assert!((fit(2.0).coefficients[3] - 2.0).abs() < 0.1);
        assert!(fit(0.0).out_of_fold.iter().all(|value| value.abs() < 0.1));
    }
}
