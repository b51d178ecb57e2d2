//! JSON Schemas of experiment files and config files, for editors.

use schemars::{Schema, schema_for};
use serde_json::Value;

use super::config::Layer;
use super::file::ExperimentFile;

pub fn experiment() -> Schema {
    for_layers(schema_for!(ExperimentFile))
}

pub fn config() -> Schema {
    let mut schema = for_layers(schema_for!(Layer));
    schema.insert("title".into(), "cb config".into());
    schema
}

/// No single layer has to name the format, and the defaults of `train` depend on the model.
fn for_layers(mut schema: Schema) -> Schema {
    if let Some(Value::Object(data)) = schema.pointer_mut("/$defs/DataConfig") {
        data.remove("required");
    }
    if let Some(Value::Object(keys)) = schema.pointer_mut("/$defs/Train/properties") {
        keys.values_mut()
            .filter_map(Value::as_object_mut)
            .for_each(|key| drop(key.remove("default")));
    }
    schema
}
