//! Every name in `tests/stored/names.toml` must still be produced. New names are allowed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::Value;

use crate::stored::stored_experiments;
use crate::support::*;

/// JSON objects whose keys are file names or settings, rather than fields.
const MAPS: [&str; 5] = ["files", "config", "model", "params", "selected"];

#[test]
fn no_name_that_stored_files_depend_on_has_changed() {
    let project = stored_experiments();
    let mut names = Names::new(metrics(&project));
    names.add_source(Path::new(&repo_path("src")));
    for (folder, runs) in [("choice", "concept_mean elo tracer llm"), ("images", "oracle mlp")] {
        let only = String::from_iter(runs.split(' ').map(|run| format!(" --only {run}")));
        project.cb(&format!("run {folder}/e.toml --out {folder}/new {only}")).expect(0);
        names.add_results(&project.path(folder).join("new"));
    }

    let listed = fs::read_to_string(repo_path("tests/stored/names.toml")).unwrap();
    let listed: BTreeMap<String, BTreeSet<String>> = toml::from_str(&listed).unwrap();
    assert!(!listed.is_empty());
    let mut missing = String::new();
    for (group, listed) in &listed {
        let found = names.groups.remove(group).unwrap_or_default();
        missing.extend(listed.difference(&found).map(|name| format!("\n  {group}: {name}")));
    }
    assert!(missing.is_empty(), "users' files depend on these names, so restore them:{missing}");
}

/// The metrics, in the order of the schema.
fn metrics(project: &Project) -> Vec<String> {
    let schema: Value = serde_json::from_str(&project.cb("schema").expect(0).stdout).unwrap();
    let variants = elements(&schema["$defs"]["Metric"]["oneOf"]);
    variants.iter().map(|variant| text(&variant["const"]).to_owned()).collect()
}

/// The names that the current code produces, grouped as in `names.toml`.
struct Names {
    groups: BTreeMap<String, BTreeSet<String>>,
    metrics: Vec<String>,
}

impl Names {
    fn new(metrics: Vec<String>) -> Self {
        let order = metrics.iter().enumerate().map(|(index, name)| format!("{index} {name}"));
        Self { groups: [("order of the metrics".into(), order.collect())].into(), metrics }
    }

    fn add(&mut self, group: &str, names: impl IntoIterator<Item: Into<String>>) {
        self.groups.entry(group.into()).or_default().extend(names.into_iter().map(Into::into));
    }

    /// Adds the string literals that seed random numbers.
    fn add_source(&mut self, src: &Path) {
        let markers = [
            ("purposes of rng::stable_hash", "stable_hash("),
            ("purposes of rng::stream", "stream("),
        ];
        for file in files_under(src) {
            if file.extension().is_none_or(|end| end != "rs") || file.ends_with("tests.rs") {
                continue;
            }
            let source = fs::read_to_string(file).unwrap();
            let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
            for (group, marker) in markers {
                self.add(group, code.split(marker).skip(1).filter_map(leading_literal));
            }
        }
    }

    fn add_results(&mut self, out: &Path) {
        let results = read_json(&out.join("results.json"));
        self.add_fields("results.json", "", &results);
        self.add_events(&out.join("events.jsonl"));
        for run in elements(&results["runs"]) {
            for file in elements(&run["predictions"]) {
                self.add("columns of predictions", parquet_columns(&out.join(text(file))));
            }
            if let Some(analysis) = run["analysis"].as_str().map(|folder| out.join(folder)) {
                self.add("files of an analysis", relative_paths(&analysis));
                self.add_fields("analysis.json", "", &read_json(&analysis.join("analysis.json")));
            }
        }
    }

    fn add_events(&mut self, log: &Path) {
        for line in fs::read_to_string(log).unwrap().lines() {
            let event: Value = serde_json::from_str(line).unwrap();
            let kind = text(&event["event"]);
            self.add("fields of events.jsonl", keys(&event).map(|key| format!("{kind}.{key}")));
            if kind == "tag" {
                self.add("tags in events.jsonl", [text(&event["name"])]);
            }
        }
    }

    /// Adds the dotted path of every field under `value`. Array indices are not part of a path.
    fn add_fields(&mut self, file: &str, prefix: &str, value: &Value) {
        match value {
            Value::Array(items) => {
                items.iter().for_each(|item| self.add_fields(file, prefix, item))
            }
            Value::Object(fields) => {
                for (key, value) in fields {
                    let key = if self.metrics.contains(key) { "METRIC" } else { key };
                    self.add(&format!("fields of {file}"), [format!("{prefix}{key}")]);
                    if !MAPS.contains(&key) {
                        self.add_fields(file, &format!("{prefix}{key}."), value);
                    }
                }
            }
            _ => {}
        }
    }
}

/// The string literal that `code` starts with, if any.
fn leading_literal(code: &str) -> Option<&str> {
    Some(code.trim_start().strip_prefix('"')?.split_once('"')?.0)
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

fn relative_paths(folder: &Path) -> Vec<String> {
    let relative = |file: &PathBuf| file.strip_prefix(folder).unwrap().display().to_string();
    files_under(folder).iter().map(relative).collect()
}

fn parquet_columns(file: &Path) -> Vec<String> {
    let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(file).unwrap()).unwrap();
    reader.schema().fields().iter().map(|field| field.name().clone()).collect()
}

fn read_json(file: &Path) -> Value {
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}

fn keys(object: &Value) -> impl Iterator<Item = &String> {
    object.as_object().unwrap().keys()
}

fn elements(array: &Value) -> &[Value] {
    array.as_array().unwrap()
}

fn text(string: &Value) -> &str {
    string.as_str().unwrap()
}
