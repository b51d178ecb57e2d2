//! The `report` section, which belongs to the whole experiment and changes no result.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::{self, Document, OneOrMany};
use crate::report::Measure;

const KEY: &str = "report";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReportSection {
    /// The columns of every score table, which may be costs too; chosen to suit the data unless set. Mean ranks over data
    /// sets are by the first.
    metrics: Option<OneOrMany<Measure>>,
}

/// Whether a `--set` belongs to this section, and not to the runs.
pub fn is_override(layer: &Document) -> bool {
    layer.entries().iter().any(|(key, _)| key.split('.').next() == Some(KEY))
}

/// The metrics that the file or its `overrides` choose, if any.
pub fn metrics(file: &Document, overrides: &[Document]) -> Result<Vec<Measure>> {
    let section =
        config::merge([&file.get(KEY).nested(KEY)].into_iter().chain(overrides))?.get(KEY);
    let Some(OneOrMany(metrics)) = section.extract::<ReportSection>()?.metrics else {
        return Ok(Vec::new());
    };
    let repeats = (1..metrics.len()).any(|index| metrics[..index].contains(&metrics[index]));
    section.get("metrics").require(!metrics.is_empty(), "the list is empty")?;
    section.get("metrics").require(!repeats, "a metric is listed twice")?;
    Ok(metrics)
}
