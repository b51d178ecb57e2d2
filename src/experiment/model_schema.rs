//! The JSON Schema of the `model` section, generated from the registry.

use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::json;

use crate::models::ModelKind;

/// Each kind's keys apply where the layer names that kind.
pub fn generate(generator: &mut SchemaGenerator) -> Schema {
    let saved = json!({ "description": "A saved model's folder, to score with no training.", "type": "string" });
    let case = |kind: &ModelKind| {
        let mut settings = (kind.schema)(generator).to_value();
        settings["properties"]["kind"] = json!({ "const": kind.name });
        settings["properties"]["saved"] = saved.clone();
        json!({ "if": { "properties": { "kind": { "const": kind.name } }, "required": ["kind"] }, "then": settings })
    };
    let names: Vec<&str> = ModelKind::all().iter().map(|kind| kind.name).collect();
    json_schema!({
        "description": "The model, and its settings.",
        "type": "object",
        "properties": {
            "kind": { "description": "Which model to use.", "enum": names },
            "saved": saved,
        },
        "allOf": ModelKind::all().into_iter().map(case).collect::<Vec<_>>(),
    })
}
