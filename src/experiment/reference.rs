//! The config reference, generated from the schema.

use std::cmp::Reverse;

use serde_json::Value;

use super::schema;

const INTRODUCTION: &str = "# Config reference

`cb schema reference` prints this page. [Experiments](experiments.md) explains how layers of settings
are merged. The defaults of `train` depend on the model's kind, and `cb check` shows them.";

const MODEL_INTRODUCTION: &str = "

## `model`

`kind` chooses the keys below. In its place, `saved` names a saved model to score. These keys are
common to several kinds, which list their defaults:

| Key | Meaning |
|---|---|";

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
        text += &format!(
            "\n\n## {title}\n\n{}",
            table(part(definition), keys(part(definition)).collect(), &root)
        );
    }
    let cases = part("/$defs/Layer/properties/model/allOf").as_array().into_iter().flatten();
    text + &models(&Vec::from_iter(cases.map(|case| &case["then"])), &root)
}

/// A key that several kinds have with the same meaning is explained once.
fn models(kinds: &[&Value], root: &Value) -> String {
    const MIN_KINDS: usize = 3;
    let meaning = |(key, schema): (&String, &Value)| (key.clone(), description(schema));
    let all = Vec::from_iter(kinds.iter().flat_map(|kind| keys(kind)).map(meaning));
    let uses = |entry: &(String, String)| all.iter().filter(|other| *other == entry).count();
    let mut shared = Vec::from_iter(all.iter().filter(|entry| uses(entry) >= MIN_KINDS));
    shared.sort_by_key(|entry| (&entry.0, Reverse(uses(entry))));
    shared.dedup_by_key(|entry| &entry.0);

    let mut text = String::from(MODEL_INTRODUCTION);
    text.extend(shared.iter().map(|(key, about)| format!("\n| `{key}` | {about} |")));
    for kind in kinds {
        let (common, own): (Vec<_>, Vec<_>) =
            keys(kind).partition(|&key| shared.contains(&&meaning(key)));
        let defaults = Vec::from_iter(
            common.iter().map(|(key, schema)| format!("`{key}={}`", schema["default"])),
        );
        let defaults = if defaults.is_empty() {
            String::new()
        } else {
            format!(" Defaults: {}.", defaults.join(", "))
        };
        let (name, about) = (&kind["properties"]["kind"]["const"], description(kind));
        text +=
            format!("\n\n### `kind = {name}`\n\n{about}{defaults}\n\n{}", table(kind, own, root))
                .trim_end();
    }
    text
}

fn keys(section: &Value) -> impl Iterator<Item = (&String, &Value)> {
    let all = section["properties"].as_object().into_iter().flatten();
    all.filter(|(key, _)| *key != "kind" && *key != "saved")
}

fn description(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ").replace('|', "\\|")
}

fn table(section: &Value, keys: Vec<(&String, &Value)>, root: &Value) -> String {
    let row = |(key, schema): (&String, &Value)| {
        let is_required =
            section["required"].as_array().is_some_and(|all| all.contains(&key.as_str().into()));
        let default = match &schema["default"] {
            Value::Null if is_required => "; required".into(),
            Value::Null => String::new(),
            value => format!("; default `{value}`"),
        };
        format!(
            "\n| `{key}` | {}{default} | {} |",
            values(schema, root).join(", "),
            description(schema)
        )
    };
    let rows: String = keys.into_iter().map(row).collect();
    if rows.is_empty() { rows } else { format!("| Key | Value | Meaning |\n|---|---|---|{rows}") }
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
