//! JSON Schemas of experiment files and config files, for editors.

use schemars::{Schema, SchemaGenerator, json_schema, schema_for};
use serde_json::{Value, json};

use super::config::Layer;
use super::file::ExperimentFile;
use crate::models::ModelKind;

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

/// The `model` section: each kind's keys apply where the layer names that kind.
pub(super) fn model(generator: &mut SchemaGenerator) -> Schema {
    let case = |kind: &ModelKind| {
        let mut settings = (kind.schema)(generator).to_value();
        settings["properties"]["kind"] = json!({ "const": kind.name });
        json!({ "if": { "properties": { "kind": { "const": kind.name } }, "required": ["kind"] }, "then": settings })
    };
    let names: Vec<&str> = ModelKind::all().iter().map(|kind| kind.name).collect();
    json_schema!({
        "description": "The model, and its settings.",
        "type": "object",
        "properties": { "kind": { "description": "Which model to use.", "enum": names } },
        "allOf": ModelKind::all().into_iter().map(case).collect::<Vec<_>>(),
    })
}
