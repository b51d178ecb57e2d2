//! Logistic regression, solved by Newton's method.

use anyhow::Result;
use cb_runtime::kinds::{Exported, OnlineModel, logistic};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};

use crate::config::Positive;
use crate::dataset::{Column, Prediction};
use crate::models::api::{Fit, FitMethod, Model, Needs, Predictor, Saved, predictor};
use crate::models::kept_loss::KeptLoss;
use crate::models::parameters::{Parameters, Subject};
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::tabular::{FeatureContext, FeatureSpec, FeatureTable};
use crate::nn::Monitor;
use crate::nn::layers::{binary_losses, to_vec};

register!("logistic" => Logistic);

const WEIGHTS_FILE: &str = "weights";
const MAX_ITERATIONS: usize = 50;
const CHUNK_ROWS: usize = 4096;
/// The penalties to choose from, tried in turn while the validation loss falls by [`MIN_GAIN`].
const PENALTIES: [f64; 9] = [1.0, 10.0, 30.0, 100.0, 300.0, 1e3, 3e3, 1e4, 1e5];
const MIN_GAIN: f64 = 1e-5;

/// L2-regularised logistic regression on standardised features.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Logistic {
    /// Which features to read.
    context: FeatureContext,
    /// The penalty on the squared weights: scikit-learn's `1 / C`. Unless set, it is chosen on the
    /// validation rows, and pulls towards a Rasch prediction instead of towards zero.
    l2: Option<Positive>,
}

/// [rows, inputs + 1]: the last column is the intercept's.
fn design_matrix(table: &FeatureTable, rows: &[usize]) -> Tensor {
    table.tensor(rows).to_kind(Kind::Double).pad([0, 1], "constant", 1.0)
}

/// The weights that give the [`FeatureSpec::prior_input`] as it was before it was standardised.
fn prior_weights(spec: &FeatureSpec) -> Tensor {
    let mut weights = vec![0.0; spec.width() + 1];
    if let Some(input) = spec.prior_input() {
        let (mean, std) = spec.scales()[input];
        (weights[input], weights[spec.width()]) = (f64::from(std), f64::from(mean));
    }
    Tensor::from_slice(&weights)
}

/// The training rows, and the weights that the penalty pulls towards.
struct Problem<'a> {
    table: FeatureTable<'a>,
    rows: Vec<usize>,
    prior: Tensor,
    monitor: &'a dyn Monitor,
}

impl Problem<'_> {
    fn solve(&self, l2: f64, start: &Tensor) -> Result<Tensor> {
        let Self { table, rows, prior, monitor } = self;
        // The intercept's small penalty keeps it finite where every answer is the same.
        let penalty = Tensor::from_slice(&[vec![l2; table.width()], vec![1e-6]].concat());
        let (mut weights, mut step) = (start.copy(), start.zeros_like());
        let mut best_loss = f64::INFINITY;

        for pass in 1..=MAX_ITERATIONS {
            let candidate = &weights - &step;
            let distance = &candidate - prior;
            let (mut gradient, mut hessian) = (&penalty * &distance, penalty.diag(0));
            let mut loss = gradient.dot(&distance).double_value(&[]) / 2.0;
            for rows in rows.chunks(CHUNK_ROWS) {
                let (x, y) = (design_matrix(table, rows), Tensor::from_slice(&table.labels(rows)));
                let logits = x.mv(&candidate);
                let p = logits.sigmoid();
                loss += binary_losses(&logits, &y).sum(None).double_value(&[]);
                gradient += x.tr().mv(&(&p - y));
                hessian += (x.tr() * (&p - p.square())).mm(&x);
            }
            monitor.log(format!("pass {pass}: loss {:.6}", loss / rows.len() as f64));
            if loss > best_loss {
                step /= 2.0;
                continue;
            }
            (weights, best_loss) = (candidate, loss);
            step = Tensor::f_linalg_solve(&hessian, &gradient, true)?;
            if gradient.dot(&step).double_value(&[]) < 1e-9 * rows.len() as f64 {
                break;
            }
        }
        Ok(weights)
    }

    fn solve_with_best_penalty(&self, fit: &Fit, val: &FeatureTable) -> Result<Tensor> {
        let rows = fit.sample(fit.val());
        let (mut best, mut best_loss) = (self.prior.copy(), f64::INFINITY);
        for l2 in fit.fixed.l2.map_or(PENALTIES.into(), |l2| vec![l2]) {
            let weights = self.solve(l2, &best)?;
            let chunk_loss = |rows: &[usize]| {
                let logits = design_matrix(val, rows).mv(&weights);
                binary_losses(&logits, &Tensor::from_slice(&val.labels(rows)))
                    .sum(None)
                    .double_value(&[])
            };
            let loss = rows.chunks(CHUNK_ROWS).map(chunk_loss).sum::<f64>() / rows.len() as f64;
            self.monitor.log(format!("l2 {l2}: val loss {loss:.5}"));
            if loss > best_loss - MIN_GAIN {
                break;
            }
            (best, best_loss) = (weights, loss);
            fit.record.borrow_mut().choices.l2 = Some(l2);
        }
        fit.kept.get_or_init(|| KeptLoss { loss: best_loss, rows });
        Ok(best)
    }
}

impl Logistic {
    /// The weights of standardised inputs, and then the intercept.
    pub fn train(&self, fit: &Fit, spec: &FeatureSpec) -> Result<Vec<f64>> {
        let (table, rows) = (spec.table(fit.train())?, fit.sample(fit.train()));
        let zeros = Tensor::from_slice(&vec![0.0; spec.width() + 1]);
        let mut problem = Problem { table, rows, prior: zeros, monitor: fit.monitor };
        let weights = match self.l2 {
            Some(Positive(l2)) => problem.solve(l2, &problem.prior)?,
            None => {
                problem.prior = prior_weights(spec);
                problem.solve_with_best_penalty(fit, &spec.table(fit.val())?)?
            }
        };
        Ok(weights.try_into()?)
    }
}

impl Model for Logistic {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::default().log("model.l2", 0.1..=1e5)
    }

    fn format(&self) -> u32 {
        2
    }

    fn needs(&self) -> Needs {
        self.context.needs(self.l2.map_or(FitMethod::ValidatedSolver, |_| FitMethod::Solver))
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        fit.settings.runtime().start();
        let spec = FeatureSpec::standardised(&self.context, fit)?;
        let weights = self.train(fit, &spec)?;
        fit.record.borrow_mut().add_parameters(weights.len());
        Column::save(&weights, &fit.folder.join(WEIGHTS_FILE))
    }

    fn load(&self, saved: &Saved) -> Result<Box<dyn Predictor + '_>> {
        saved.runtime.start();
        let weights = Tensor::from_slice(&Column::<f64>::open(&saved.folder.join(WEIGHTS_FILE))?);
        let spec = FeatureSpec::load(saved.folder)?;
        Ok(predictor(move |data| {
            let table = spec.table(data)?;
            let p_correct = table
                .predict(|rows| Ok(to_vec(&design_matrix(&table, rows).mv(&weights).sigmoid())))?;
            Ok(Prediction::binary(p_correct))
        }))
    }

    fn export(&self, saved: &Saved) -> Result<Exported> {
        let weights = Column::open(&saved.folder.join(WEIGHTS_FILE))?.to_vec();
        Ok(logistic::Logistic { scaling: FeatureSpec::load(saved.folder)?.scaling, weights }
            .export())
    }

    fn parameters(&self, saved: &Saved) -> Result<Parameters> {
        let weights = Column::<f64>::open(&saved.folder.join(WEIGHTS_FILE))?;
        let spec = FeatureSpec::load(saved.folder)?;
        let values = weights.iter().zip(spec.scales());
        let values = values.map(|(&weight, &(mean, std))| [weight, mean.into(), std.into()]);
        let names = spec.names();
        Ok(Parameters::default()
            .with(
                Subject::Feature,
                ["weight", "mean", "std"],
                names.iter().map(String::as_str).zip(values),
            )
            .with(Subject::Feature, ["weight"], [("intercept", [weights[spec.width()]])]))
    }
}
