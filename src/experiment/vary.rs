//! `vary`: a grid of settings whose every point is a run.

use anyhow::Result;

use super::axes::{self, Assignment, Axis};
use crate::config::Document;
use crate::report::setting_text;

/// The settings of each variant of a run. Without `vary`, there is one, and it has none.
pub fn variants(file: &Document, run: &Document) -> Result<Vec<Vec<Assignment>>> {
    let read = |vary: &Document| if vary.is_set() { Axis::read_all(vary) } else { Ok(Vec::new()) };
    let (mut axes, own) = (read(&file.get("vary"))?, read(&run.get("vary"))?);
    axes.retain(|axis| !own.iter().flat_map(|own| &own.keys).any(|key| axis.keys.contains(key)));
    axes.extend(own);
    let points = axes::grid(&axes, run, "`vary` takes a list of values, not a range")?;
    Ok(points.iter().map(|point| axes::settings_at(&axes, point)).collect())
}

/// Such as `DKT (width = 64)`.
pub fn variant_name(run: &str, settings: &[Assignment]) -> String {
    let last_part = |key: &str| key.rsplit('.').next().unwrap_or(key).to_owned();
    let describe = |(key, value): &Assignment| {
        let is_ambiguous =
            settings.iter().filter(|other| last_part(&other.0) == last_part(key)).count() > 1;
        let key = if is_ambiguous { key.clone() } else { last_part(key) };
        format!("{key} = {}", setting_text(value.value()))
    };
    match settings {
        [] => run.into(),
        _ => format!("{run} ({})", Vec::from_iter(settings.iter().map(describe)).join(", ")),
    }
}
