//! The `report` section, which belongs to the whole experiment and changes no result.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::{self, Count, Document, OneOrMany};
use crate::report::{Measure, ReportSettings};

const KEY: &str = "report";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReportSection {
    /// The columns of every score table, which may be costs too; chosen to suit the data unless set. Mean ranks over data
    /// sets are by the first.
    metrics: Option<OneOrMany<Measure>>,
    /// The `\textwidth` of your paper in points, at which LaTeX tables are split; 345 unless set.
    text_width: Option<Count>,
}

/// Whether a `--set` belongs to this section, and not to the runs.
pub fn is_override(layer: &Document) -> bool {
    layer.entries().iter().any(|(key, _)| key.split('.').next() == Some(KEY))
}

/// What the file or its `overrides` choose.
pub fn settings(file: &Document, overrides: &[Document]) -> Result<ReportSettings> {
    let section =
        config::merge([&file.get(KEY).nested(KEY)].into_iter().chain(overrides))?.get(KEY);
    let ReportSection { metrics, text_width } = section.extract()?;
    let (is_set, metrics) = (metrics.is_some(), metrics.map(|list| list.0).unwrap_or_default());
    let repeats = (1..metrics.len()).any(|index| metrics[..index].contains(&metrics[index]));
    section.get("metrics").require(!is_set || !metrics.is_empty(), "the list is empty")?;
    section.get("metrics").require(!repeats, "a metric is listed twice")?;
    let is_plausible = text_width.is_none_or(|width| (200..=2000).contains(&width.0));
    section.get("text_width").require(is_plausible, "expected 200 to 2000 points")?;
    Ok(ReportSettings { metrics, text_width: text_width.map(|width| width.0) })
}
