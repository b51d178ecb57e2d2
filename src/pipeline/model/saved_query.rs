//! What a saved model keeps of its query, so that it reads new files alike wherever it is moved.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::data::DataConfig;
use crate::data::query::ColumnTypes;
use crate::error::require;
use crate::json;
use crate::pipeline::data::QueryInputs;
use crate::report::OutputFolder;

pub const COLUMN_TYPES: &str = "column_types.json";
/// Copies of `data.tables`, with a numbered subfolder for each.
const TABLES: &str = "tables";
const FORMAT: u32 = 1;

/// The types that the query found in the training data. A small file may suggest narrower ones.
#[derive(Serialize, Deserialize)]
struct SavedTypes {
    format: u32,
    query: String,
    columns: ColumnTypes,
}

/// Returns the value of `data.tables`, with paths relative to `model`.
pub fn export(
    inputs: &QueryInputs,
    out: &OutputFolder,
    model: &Path,
) -> Result<BTreeMap<String, PathBuf>> {
    let types =
        SavedTypes { format: FORMAT, query: inputs.query.clone(), columns: inputs.types.clone() };
    json::write(&out.staged(model).join(COLUMN_TYPES), &types)?;
    let mut tables = BTreeMap::new();
    for (index, (name, shards)) in inputs.tables.iter().enumerate() {
        let folder = Path::new(TABLES).join(index.to_string());
        for (number, (_, shard)) in shards.iter().enumerate() {
            shard.require_unchanged()?;
            let copy = model.join(&folder).join(number.to_string());
            out.copy(shard, &copy.with_extension(shard.extension().unwrap_or_default()))?;
        }
        tables.insert(name.clone(), folder);
    }
    Ok(tables)
}

/// The training data's types, if `data` has the query that the model was trained with.
pub fn column_types(model: &Path, data: &DataConfig) -> Result<Option<ColumnTypes>> {
    let file = model.join(COLUMN_TYPES);
    if !file.exists() {
        return Ok(None);
    }
    let SavedTypes { format, query, columns } = json::read(&file)?;
    require!(format <= FORMAT, "{} was written by a later release of cb", file.display());
    Ok((data.query == Some(query)).then_some(columns))
}
