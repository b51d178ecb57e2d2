//! One concept's learning curve, as a mixed logistic regression.
//!
//! Each learner has a random intercept, which is integrated out. The estimate is then unbiased by
//! dropout that follows the answers so far, such as stopping after three right in a row. Their
//! ability on other concepts is an input, which allows for weak learners leaving early.

use std::array;
use std::iter::zip;

use super::additive_factors::sigmoid;

/// The random intercept is integrated over this many evenly spaced values.
const NODES: usize = 25;
const MAX_ITERATIONS: usize = 50;

/// The intercept, the slope, the weight of the ability and the random intercept's deviation.
type Vector = [f64; 4];
type Matrix = [Vector; 4];
const PRIOR_MEAN: Vector = [0.0, 0.0, 1.0, 0.5];
const PRIOR_PRECISION: Vector = [0.04, 1.0, 1.0, 1.0];

/// One learner's attempts at the concept.
pub struct Practice {
    /// From their other answers, and centred.
    pub ability: f64,
    /// For each attempt: the odds that its question adds, and whether it was right.
    pub attempts: Vec<(f64, bool)>,
}

pub struct LearningCurve {
    weights: Vector,
    /// The model's covariance of the weights, and one that holds even if the model does not.
    covariances: [Matrix; 2],
}

impl LearningCurve {
    /// By Newton's method. `None` if the likelihood overflows.
    pub fn fit(learners: &[Practice]) -> Option<Self> {
        let mut weights = PRIOR_MEAN;
        let mut current = Derivatives::at(weights, learners);
        for _ in 0..MAX_ITERATIONS {
            let inverse = damped_inverse(current.information)?;
            let mut step = inverse.map(|row| dot(row, current.gradient));
            while step.iter().any(|change| change.abs() > 1e-5) {
                let moved = array::from_fn(|index| weights[index] + step[index]);
                let next = Derivatives::at(moved, learners);
                if next.log_posterior >= current.log_posterior {
                    (weights, current) = (moved, next);
                    break;
                }
                step = step.map(|change| change / 2.0);
            }
            if step.iter().all(|change| change.abs() <= 1e-4) {
                break;
            }
        }
        let inverse = damped_inverse(current.information)?;
        let sandwich = inverse.map(|left| inverse.map(|right| form(left, current.spread, right)));
        Some(Self { weights, covariances: [inverse, sandwich] })
    }

    /// The change in the logit with each attempt, and its variance.
    pub fn rate(&self) -> (f64, f64) {
        self.combine([0.0, 1.0, 0.0, 0.0])
    }

    /// The median learner's logit after this many attempts, and its variance.
    pub fn logit(&self, earlier: usize) -> (f64, f64) {
        self.combine([1.0, earlier as f64, 0.0, 0.0])
    }

    /// The share of all the learners who would be right after this many attempts.
    pub fn accuracy(&self, earlier: usize, ability_variance: f64, offset_variance: f64) -> f64 {
        /// The mean of a sigmoid over a normal is about this much flatter, for each unit of variance.
        const FLATTENING: f64 = 0.346;
        let [_, _, ability, deviation] = self.weights;
        let variance = ability.powi(2) * ability_variance + deviation.powi(2) + offset_variance;
        sigmoid(self.logit(earlier).0 / (1.0 + FLATTENING * variance).sqrt())
    }

    fn combine(&self, inputs: Vector) -> (f64, f64) {
        let [plain, robust] = self.covariances.map(|covariance| form(inputs, covariance, inputs));
        (dot(inputs, self.weights), plain.max(robust))
    }
}

#[derive(Default)]
struct Derivatives {
    log_posterior: f64,
    gradient: Vector,
    /// The negative Hessian, by Louis's identity.
    information: Matrix,
    /// The sum of each learner's gradient times itself.
    spread: Matrix,
}

impl Derivatives {
    fn at(weights: Vector, learners: &[Practice]) -> Self {
        let mut sum = Self::default();
        for index in 0..4 {
            let (distance, precision) =
                (weights[index] - PRIOR_MEAN[index], PRIOR_PRECISION[index]);
            sum.log_posterior -= precision * distance * distance / 2.0;
            sum.gradient[index] = -precision * distance;
            sum.information[index][index] = precision;
        }
        learners.iter().for_each(|learner| sum.add(weights, learner));
        sum
    }

    fn add(&mut self, weights: Vector, learner: &Practice) {
        let nodes: [Node; NODES] = array::from_fn(|index| {
            Node::new(9.0 * (index as f64 / (NODES - 1) as f64 - 0.5), weights, learner)
        });
        let likelihood = nodes.iter().map(|node| node.likelihood).sum::<f64>();
        let mean = |value: &dyn Fn(&Node) -> f64| {
            nodes.iter().map(|node| node.likelihood * value(node)).sum::<f64>() / likelihood
        };
        let gradient: Vector = array::from_fn(|index| mean(&|node| node.gradient[index]));
        self.log_posterior += likelihood.ln();
        for i in 0..4 {
            self.gradient[i] += gradient[i];
            for j in 0..4 {
                let (complete, square) =
                    (mean(&|it| it.information[i][j]), gradient[i] * gradient[j]);
                let missing = mean(&|node| node.gradient[i] * node.gradient[j]) - square;
                self.information[i][j] += complete - missing;
                self.spread[i][j] += square;
            }
        }
    }
}

/// A learner's plain logistic regression, at one value of their random intercept.
struct Node {
    /// With the density of that value.
    likelihood: f64,
    gradient: Vector,
    information: Matrix,
}

impl Node {
    fn new(z: f64, weights: Vector, learner: &Practice) -> Self {
        let first = [1.0, 0.0, learner.ability, z];
        let (mut odds, growth) = (dot(first, weights).exp(), weights[1].exp());
        let mut likelihood = (-z * z / 2.0).exp();
        // Sums of the residuals and of their variances, times each power of the attempt's number.
        let (mut residuals, mut variances) = ([0.0; 2], [0.0; 3]);
        for (earlier, &(offset, correct)) in (0..).map(f64::from).zip(&learner.attempts) {
            let p = 1.0 - 1.0 / (1.0 + odds * offset);
            likelihood *= if correct { p } else { 1.0 - p };
            let powers = [1.0, earlier, earlier * earlier];
            zip(&mut residuals, powers).for_each(|(sum, x)| *sum += (f64::from(correct) - p) * x);
            zip(&mut variances, powers).for_each(|(sum, x)| *sum += p * (1.0 - p) * x);
            odds *= growth;
        }
        // Each input is a constant times a power of the attempt's number.
        let inputs = [(1.0, 0), (1.0, 1), (learner.ability, 0), (z, 0)];
        Self {
            likelihood,
            gradient: inputs.map(|(factor, power)| factor * residuals[power]),
            information: inputs.map(|a| inputs.map(|b| a.0 * b.0 * variances[a.1 + b.1])),
        }
    }
}

fn dot(left: Vector, right: Vector) -> f64 {
    zip(left, right).map(|(left, right)| left * right).sum()
}

fn form(left: Vector, matrix: Matrix, right: Vector) -> f64 {
    dot(left, matrix.map(|row| dot(row, right)))
}

/// Away from the maximum the curvature may have the wrong sign. Then just enough is added to the
/// diagonal, as in Levenberg's method.
fn damped_inverse(matrix: Matrix) -> Option<Matrix> {
    let mut dampings = [0.0].into_iter().chain((0..40).map(|power| 2_f64.powi(power)));
    dampings.find_map(|damping| {
        invert(array::from_fn(|i| array::from_fn(|j| matrix[i][j] + damping * f64::from(i == j))))
    })
}

/// By Gauss-Jordan elimination in place. `None` unless the matrix is positive definite.
fn invert(mut matrix: Matrix) -> Option<Matrix> {
    for index in 0..4 {
        let pivot = Some(matrix[index][index]).filter(|&pivot| pivot > 0.0)?;
        matrix[index][index] = 1.0;
        let scaled = matrix[index].map(|value| value / pivot);
        for row in &mut matrix {
            let factor = std::mem::take(&mut row[index]);
            zip(row, scaled).for_each(|(value, scaled)| *value -= factor * scaled);
        }
        matrix[index] = scaled;
    }
    Some(matrix)
}
