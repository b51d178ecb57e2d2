//! Logistic regression, solved by Newton's method.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};

use crate::config::Positive;
use crate::dataset::{Column, Prediction};
use crate::models::api::{Fit, FitMethod, Model, ModelInput, Needs, Saved};
use crate::models::registry::register;
use crate::models::support::tabular::{Context, Inputs, Table};
use crate::nn::layers::{binary_losses, to_vec};

register!("logistic" => Logistic);

const WEIGHTS: &str = "weights";
const MOST_PASSES: usize = 50;

/// L2-regularised logistic regression on standardised features.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Logistic {
    /// Which features to read.
    context: Context,
    /// The penalty on the squared weights: scikit-learn's `1 / C`.
    l2: Positive,
}

impl Default for Logistic {
    fn default() -> Self {
        Self { context: Context::default(), l2: Positive(1.0) }
    }
}

/// [rows, inputs + 1]: the last column is the intercept's.
fn design(table: &Table, rows: &[usize]) -> Tensor {
    table.tensor(rows).to_kind(Kind::Double).pad([0, 1], "constant", 1.0)
}

impl Model for Logistic {
    fn needs(&self) -> Needs {
        self.context.needs(FitMethod::Solver)
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        fit.trainer.settings.runtime().start();
        let inputs = Inputs::standardised(&self.context, fit)?;
        let table = inputs.of(fit.train())?;
        let rows = table.sample(fit);
        // The intercept's small penalty keeps it finite where every answer is the same.
        let penalty = Tensor::from_slice(&[vec![self.l2.0; inputs.width()], vec![1e-6]].concat());
        let (mut weights, mut step) = (penalty.zeros_like(), penalty.zeros_like());
        let mut lowest = f64::INFINITY;

        for pass in 1..=MOST_PASSES {
            let trial = &weights - &step;
            let (mut gradient, mut hessian) = (&penalty * &trial, penalty.diag(0));
            let mut loss = gradient.dot(&trial).double_value(&[]) / 2.0;
            for rows in rows.chunks(4096) {
                let (x, y) = (design(&table, rows), Tensor::from_slice(&table.outcomes(rows)));
                let logits = x.mv(&trial);
                let p = logits.sigmoid();
                loss += binary_losses(&logits, &y).sum(None).double_value(&[]);
                gradient += x.tr().mv(&(&p - y));
                hessian += (x.tr() * (&p - p.square())).mm(&x);
            }
            fit.trainer.monitor.log(format!("pass {pass}: loss {:.6}", loss / rows.len() as f64));
            if loss > lowest {
                step /= 2.0;
                continue;
            }
            (weights, lowest) = (trial, loss);
            step = Tensor::f_linalg_solve(&hessian, &gradient, true)?;
            if gradient.dot(&step).double_value(&[]) < 1e-9 * rows.len() as f64 {
                break;
            }
        }
        Column::<f64>::save(&Vec::try_from(weights)?, &fit.folder().join(WEIGHTS))
    }

    fn predict(&self, saved: &Saved, data: &ModelInput) -> Result<Prediction> {
        saved.runtime.start();
        let weights = Tensor::from_slice(&Column::<f64>::open(&saved.folder.join(WEIGHTS))?);
        let inputs = Inputs::load(saved.folder)?;
        let table = inputs.of(data)?;
        let p_correct =
            table.predict(|rows| Ok(to_vec(&design(&table, rows).mv(&weights).sigmoid())))?;
        Ok(Prediction::binary(p_correct))
    }
}
