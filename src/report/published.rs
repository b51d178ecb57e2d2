//! The CleverBirds paper's scores (Bossemeyer et al., 2025), estimated visually from its main figure.

use serde_json::Value;

use super::results::RunResult;
use crate::eval::Metric;

pub const METRICS: [Metric; 4] =
    [Metric::McAccuracy, Metric::McIncorrectAccuracy, Metric::MacroAccuracy, Metric::ErrorAp];

/// The published score for a run's model kind and context, if there is one.
pub fn score(run: &RunResult, metric: Metric) -> Option<f64> {
    const MISSING: f64 = f64::NAN;
    let setting = |key: &str| run.config.get(key).unwrap_or(&Value::Null);
    let context =
        setting("model.context").as_array().into_iter().flatten().filter_map(Value::as_str);
    let mut context: Vec<&str> = context.collect();
    context.sort_unstable();
    let scores = match (run.kind.as_str(), &context[..]) {
        ("mlp", ["image", "species", "user"]) => [0.75, 0.245, 0.74, 0.74],
        ("mlp", ["image"]) => [0.71, 0.11, 0.58, 0.44],
        ("mlp", ["species", "user"]) => [0.73, 0.064, 0.54, 0.43],
        ("lm_mcc", _) => [0.70, 0.065, 0.55, 0.39],
        ("lm_seq2seq", _) => [0.73, 0.034, 0.53, 0.38],
        ("forest", ["species", "user"]) => [MISSING, MISSING, 0.87, 0.85],
        ("forest", ["user"]) => [MISSING, MISSING, 0.84, 0.82],
        ("forest", ["species"]) => [MISSING, MISSING, 0.66, 0.46],
        ("concept_mean", _) => [MISSING, MISSING, 0.54, 0.43],
        ("akt", _) => [MISSING, MISSING, 0.55, 0.37],
        ("atkt", _) => [MISSING, MISSING, 0.56, 0.36],
        ("simplekt", _) => [MISSING, MISSING, 0.55, 0.36],
        ("confusion_prior", _) if setting("model.incorrect_only") == true => {
            [0.09, 0.235, MISSING, MISSING]
        }
        ("confusion_prior", _) => [0.535, 0.068, MISSING, MISSING],
        ("always_correct", _) => [0.74, 0.0, 0.50, 0.26],
        ("random", _) if setting("model.task") == "binary" => [MISSING, MISSING, 0.50, 0.26],
        ("random", _) => [0.20, 0.20, MISSING, MISSING],
        _ => return None,
    };
    Some(scores[METRICS.iter().position(|&published| published == metric)?])
        .filter(|score| !score.is_nan())
}
