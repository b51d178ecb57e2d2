//! Logistic regression, solved by Newton's method.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};

use crate::config::Positive;
use crate::dataset::{Column, Prediction};
use crate::models::api::{Fit, FitMethod, Model, Needs, Predictor, Saved, predictor};
use crate::models::parameters::{Parameters, Subject};
use crate::models::registry::register;
use crate::models::support::tabular::{FeatureContext, FeatureSpec, FeatureTable};
use crate::nn::layers::{binary_losses, to_vec};

register!("logistic" => Logistic);

const WEIGHTS_FILE: &str = "weights";
const MAX_ITERATIONS: usize = 50;

/// L2-regularised logistic regression on standardised features.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Logistic {
    /// Which features to read.
    context: FeatureContext,
    /// The penalty on the squared weights: scikit-learn's `1 / C`.
    l2: Positive,
}

impl Default for Logistic {
    fn default() -> Self {
        Self { context: FeatureContext::default(), l2: Positive(1.0) }
    }
}

/// [rows, inputs + 1]: the last column is the intercept's.
fn design_matrix(table: &FeatureTable, rows: &[usize]) -> Tensor {
    table.tensor(rows).to_kind(Kind::Double).pad([0, 1], "constant", 1.0)
}

impl Model for Logistic {
    /// Format 1 has no input ranges, and is not clipped.
    fn format(&self) -> u32 {
        2
    }

    fn needs(&self) -> Needs {
        self.context.needs(FitMethod::Solver)
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        fit.settings.runtime().start();
        let spec = FeatureSpec::standardised(&self.context, fit)?;
        let table = spec.table(fit.train())?;
        let rows = fit.sample(fit.train());
        // The intercept's small penalty keeps it finite where every answer is the same.
        let penalty = Tensor::from_slice(&[vec![self.l2.0; spec.width()], vec![1e-6]].concat());
        let (mut weights, mut step) = (penalty.zeros_like(), penalty.zeros_like());
        let mut best_loss = f64::INFINITY;

        for pass in 1..=MAX_ITERATIONS {
            let candidate = &weights - &step;
            let (mut gradient, mut hessian) = (&penalty * &candidate, penalty.diag(0));
            let mut loss = gradient.dot(&candidate).double_value(&[]) / 2.0;
            for rows in rows.chunks(4096) {
                let (x, y) = (design_matrix(&table, rows), Tensor::from_slice(&table.labels(rows)));
                let logits = x.mv(&candidate);
                let p = logits.sigmoid();
                loss += binary_losses(&logits, &y).sum(None).double_value(&[]);
                gradient += x.tr().mv(&(&p - y));
                hessian += (x.tr() * (&p - p.square())).mm(&x);
            }
            fit.monitor.log(format!("pass {pass}: loss {:.6}", loss / rows.len() as f64));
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
        Column::<f64>::save(&Vec::try_from(weights)?, &fit.folder.join(WEIGHTS_FILE))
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
