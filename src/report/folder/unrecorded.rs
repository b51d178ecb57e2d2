//! Recognises `cb`'s files in a results folder that has no ledger.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use blake3::Hash;

use crate::models::saved;
use crate::report::manifest::Manifest;
use crate::report::results::Results;
use crate::{files, json};

const REPORT_FILES: [&str; 4] = ["index.html", "table.md", "table.tex", "results.csv"];
const TABLES: [&str; 4] = ["cost.tex", "data.tex", "differences.tex", "settings.tex"];
const ANALYSIS_FILES: [&str; 4] =
    ["analysis.json", "influences", "traces.json", "confused_images.json"];
/// What a model's folder has besides the files that its manifest lists.
const MODEL_EXTRAS: [&str; 6] = [
    saved::Manifest::FILE,
    "column_types.json",
    "image_encoder.json",
    "reading.json",
    "tables",
    "taxonomy.csv",
];

/// Empty unless the folder has results that `cb` can read.
pub fn files(root: &Path) -> BTreeMap<PathBuf, Hash> {
    let mut names = Vec::new();
    names.extend(Manifest::read(root).is_ok().then(|| PathBuf::from(Manifest::FILE)));
    if Results::read(root).is_ok() {
        names.extend([Results::FILE, "events.jsonl"].map(PathBuf::from));
    }
    if !names.is_empty() {
        names.extend(REPORT_FILES.map(PathBuf::from));
        let slices = Path::new("slices.csv");
        names.extend(
            first_line(&root.join(slices)).contains(",slice,group,").then(|| slices.into()),
        );
        let page = fs::read_to_string(root.join("index.html")).unwrap_or_default();
        for folder in ["analysis", "charts", "models", "predictions", "tables"] {
            let found = files::list_recursive(&root.join(folder)).unwrap_or_default();
            let found = found.into_iter().map(|name| Path::new(folder).join(name));
            names.extend(found.filter(|name| is_run_file(root, name, &page)));
        }
    }
    let with_hash = |name: PathBuf| Some((name.clone(), files::hash(&root.join(name)).ok()?));
    names.into_iter().filter_map(with_hash).collect()
}

fn first_line(file: &Path) -> String {
    fs::read_to_string(file).unwrap_or_default().lines().next().unwrap_or_default().into()
}

/// `page` is the report, which holds each of its charts.
fn is_run_file(root: &Path, name: &Path, page: &str) -> bool {
    let parts = Vec::from_iter(name.iter().filter_map(|part| part.to_str()));
    let is_replicate = |name: &str| name.starts_with("fold-") && name.contains("-seed-");
    match parts[..] {
        ["analysis", _, file] => ANALYSIS_FILES.contains(&file),
        ["tables", file] if TABLES.contains(&file) || file.starts_with("slice-") => {
            first_line(&root.join(name)).starts_with(r"% Needs \usepackage{booktabs}")
        }
        ["charts", file] if file.ends_with(".pdf") => {
            is_run_file(root, &name.with_extension("svg"), page)
        }
        ["charts", _] => fs::read_to_string(root.join(name))
            .is_ok_and(|chart| chart.contains("<svg") && page.contains(&chart)),
        ["predictions", _, file] => is_replicate(file) && file.ends_with(".parquet"),
        ["models", run, replicate, first, ..] if is_replicate(replicate) => {
            let manifest =
                root.join("models").join(run).join(replicate).join(saved::Manifest::FILE);
            let inside = PathBuf::from_iter(&parts[3..]);
            MODEL_EXTRAS.contains(&first)
                || json::read(&manifest)
                    .is_ok_and(|it: saved::Manifest| it.files.contains_key(&inside))
        }
        _ => false,
    }
}
