//! The config reference, generated from the schema.

use serde_json::Value;

use super::schema;

const INTRODUCTION: &str = "# Config reference

`cb schema reference` prints this page. [Experiments](experiments.md) explains how layers of settings
are merged. The defaults of `train` depend on the model's kind, and `cb check` shows them.";

pub fn page() -> String {
    let root = schema::experiment().to_value();
    let part = |pointer: &str| root.pointer(pointer).unwrap_or(&Value::Null);
    let mut text = String::from(INTRODUCTION);
    for (title, definition) in [
        ("The experiment file", ""),
        ("`[[run]]`", "/$defs/RunEntry"),
        ("`[[dataset]]`", "/$defs/DatasetEntry"),
        ("`report`", "/$defs/ReportSection"),
        ("`sweep`", "/$defs/SweepEntry"),
        ("`sweep.prune`", "/$defs/Halving"),
        ("`data`", "/$defs/DataConfig"),
        ("`data.columns`", "/$defs/Mapping"),
        ("`data.items` and `data.concepts`", "/$defs/SideTable"),
        ("`train`", "/$defs/Train"),
        ("`eval`", "/$defs/RowSelection"),
        ("`slurm`", "/$defs/Slurm"),
        ("`tracking.mlflow`", "/$defs/Tracking/properties/mlflow"),
    ] {
        text += &format!("\n\n## {title}\n\n{}", table(part(definition), &root));
    }
    text += "\n\n## `model`\n\n`kind` chooses the keys below. In its place, `saved` names a saved model to score.";
    for case in part("/$defs/Layer/properties/model/allOf").as_array().into_iter().flatten() {
        let (kind, about) =
            (&case["then"]["properties"]["kind"]["const"], description(&case["then"]));
        text += &format!("\n\n### `kind = {kind}`\n\n{about}\n\n{}", table(&case["then"], &root));
        text.truncate(text.trim_end().len());
    }
    text
}

fn description(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ").replace('|', "\\|")
}

fn table(section: &Value, root: &Value) -> String {
    let keys = section["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| *key != "kind" && *key != "saved");
    let row = |(key, schema): (&String, &Value)| {
        let is_required =
            section["required"].as_array().is_some_and(|all| all.contains(&key.as_str().into()));
        let default = match &schema["default"] {
            Value::Null if is_required => "required".into(),
            Value::Null => String::new(),
            value => format!("`{value}`"),
        };
        format!(
            "\n| `{key}` | {} | {default} | {} |",
            values(schema, root).join(", "),
            description(schema)
        )
    };
    let rows: String = keys.map(row).collect();
    if rows.is_empty() {
        rows
    } else {
        format!("| Key | Type | Default | Meaning |\n|---|---|---|---|{rows}")
    }
}

/// The types or values that a key accepts.
fn values(schema: &Value, root: &Value) -> Vec<String> {
    let list = |key: &str| schema[key].as_array().into_iter().flatten();
    if let Some(target) = schema["$ref"].as_str().and_then(|target| root.pointer(&target[1..])) {
        return values(target, root);
    }
    let cases = list("anyOf").chain(list("oneOf")).flat_map(|case| values(case, root));
    let words = list("enum")
        .chain([&schema["const"]])
        .filter_map(Value::as_str)
        .map(|word| format!("`{word}`"));
    let named: Vec<String> = cases.chain(words).collect();
    if !named.is_empty() {
        return named;
    }
    let type_name = |name: &Value| match name.as_str()? {
        "null" => None,
        "integer" => Some("integer"),
        "string" => Some("string"),
        "array" => Some("list"),
        "object" => Some("table"),
        "boolean" => Some("boolean"),
        _ => Some("number"),
    };
    list("type").chain([&schema["type"]]).filter_map(type_name).map(Into::into).collect()
}
