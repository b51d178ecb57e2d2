//! Expands a run's sweep into trials.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::config::Config;
use crate::config::{Document, chooses_variant};
use crate::eval::Metric;
use crate::sweep::{self, MOST_TRIALS, Method};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SweepEntry {
    /// How trials are chosen.
    #[serde(default)]
    method: Method,
    /// The validation metric that picks the winner; `auc` unless set.
    metric: Option<Metric>,
    /// The values to try for each dotted key.
    #[expect(dead_code, reason = "they are read from the document, which knows their lines")]
    params: Map<String, Value>,
}

pub struct Search {
    pub metric: Metric,
    pub trials: Vec<Trial>,
    /// Where the metric is, or would be, written.
    pub written_metric: Document,
}

pub struct Trial {
    pub params: Map<String, Value>,
    pub config: Config,
}

/// One value of one dotted key.
type Setting = (String, Document);

impl Search {
    /// `run` is the run as written, and `layers` all that lie beneath a trial's values.
    pub fn expand(entry: &SweepEntry, run: &Document, layers: &[Document]) -> Result<Self> {
        let params = run.descend(["sweep", "params"]);
        let mut axes = Vec::new();
        collect_axes(&params, "", &mut axes)?;
        params.require(!axes.is_empty(), "there is nothing to try")?;
        axes.sort_by_key(|axis| !chooses_variant(&axis[0].0));
        let points = match entry.method {
            Method::Grid => sweep::grid(&axes),
        };
        let points =
            points.ok_or_else(|| params.error(format!("that is over {MOST_TRIALS} trials")))?;

        let mut trials: Vec<Trial> = Vec::new();
        let mut seen = std::collections::HashSet::new();
        for point in points {
            let values = point.iter().map(|(key, value)| value.nested(key));
            let config =
                Config::resolve(&layers.iter().cloned().chain(values).collect::<Vec<_>>(), run)?;
            for (key, value) in &point {
                let unread = key
                    .strip_prefix("train.")
                    .is_some_and(|key| !config.needs.learning.reads_setting(key));
                value.require(!unread, format!("`{}` does not read `{key}`", config.model.kind))?;
            }
            if seen.insert(Value::from(config.settings()).to_string()) {
                let params = point.iter().map(|(key, value)| (key.clone(), value.value().clone()));
                trials.push(Trial { params: params.collect(), config });
            }
        }
        Ok(Self {
            metric: entry.metric.unwrap_or(Metric::Auc),
            trials,
            written_metric: run.descend(["sweep", "metric"]),
        })
    }
}

/// Finds the lists of values, under keys that are dotted or nested.
fn collect_axes(table: &Document, prefix: &str, axes: &mut Vec<Vec<Setting>>) -> Result<()> {
    for (name, part) in table.entries() {
        let key = format!("{prefix}{name}");
        part.require(key != "seeds", "seeds are repeated, not chosen among")?;
        let picks_rows = key.starts_with("eval.")
            || ["data.fold", "data.folds", "data.split"].contains(&key.as_str());
        part.require(!picks_rows, "trials must be scored on the same rows; for cross-validation, set `data.fold` to a list")?;
        match part.value() {
            Value::Object(range) if range.contains_key("low") || range.contains_key("high") => {
                return Err(part.error("a grid takes a list of values, not a range"));
            }
            Value::Object(_) => collect_axes(&part, &format!("{key}."), axes)?,
            Value::Array(values) if !values.is_empty() => {
                part.require(axes.iter().all(|axis| axis[0].0 != key), "duplicate key")?;
                axes.push(
                    part.entries().into_iter().map(|(_, value)| (key.clone(), value)).collect(),
                );
            }
            _ => return Err(part.error("expected a list of values to try")),
        }
    }
    Ok(())
}
