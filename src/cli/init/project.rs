//! The project that `cb init` writes without `--data`.

use std::path::Path;

use anyhow::Result;

use super::new_file::write_new;
use crate::experiment::schema;
use crate::messages::print;
use crate::plural::count;

macro_rules! embed {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../../../", $name)))),*] };
}

const PROJECT_FILES: &[(&str, &str)] = embed![
    "experiments/benchmark.toml",
    "experiments/inflated.toml",
    "experiments/paper.toml",
    "experiments/sweep.toml",
    "experiments/tuning.toml",
    "configs/akt.yaml",
    "configs/assist2009/pfa.yaml",
    "configs/assist2017/simplekt.yaml",
    "configs/assist2017/sparsekt.yaml",
    "configs/atkt.yaml",
    "configs/base/base.yaml",
    "configs/base/base_species_pred.yaml",
    "configs/baselines_dino.yaml",
    "configs/dkt.yaml",
    "configs/dkt_plus.yaml",
    "configs/dkvmn.yaml",
    "configs/incontext_deepseek_readable.yaml",
    "configs/incontext_openai_readable_stats.yaml",
    "configs/kqn.yaml",
    "configs/logistic.yaml",
    "configs/mc/tinybert.yaml",
    "configs/mlp.yaml",
    "configs/rf.yaml",
    "configs/s2s/t5_tiny_eff.yaml",
    "configs/sakt.yaml",
    "configs/simplekt.yaml",
    "configs/xgboost.yaml",
    "mappings/assistments.yaml",
    "mappings/datashop_steps.yaml",
    "mappings/datashop_transactions.yaml",
    "mappings/ednet.yaml",
    "mappings/eedi.yaml",
    "mappings/kdd_cup.yaml",
    "mappings/moodle.yaml",
    "mappings/review_log.yaml",
    "mappings/wide_matrix.yaml",
];

/// The comment by which editors find a file's schema.
fn schema_comment(name: &str) -> String {
    let schemas = "../".repeat(name.matches('/').count()) + "schemas";
    match name.split_once('/') {
        Some(("experiments", _)) => format!("#:schema {schemas}/experiment.json\n"),
        Some(("configs", _)) => format!("# yaml-language-server: $schema={schemas}/config.json\n"),
        _ => String::new(),
    }
}

pub fn write(folder: &Path) -> Result<()> {
    let mut files: Vec<_> =
        PROJECT_FILES.iter().map(|&(name, text)| (name, schema_comment(name) + text)).collect();
    files.extend([
        ("schemas/experiment.json", serde_json::to_string_pretty(&schema::experiment())?),
        ("schemas/config.json", serde_json::to_string_pretty(&schema::config())?),
        (".gitignore", "/reports/out\n/mappings/ebird_taxonomy.csv\n".into()),
    ]);
    let mut written = 0;
    for (name, text) in files {
        written += usize::from(write_new(&folder.join(name), &text)?);
    }
    let experiment = folder.join("experiments/paper.toml");
    let experiment = experiment.strip_prefix(".").unwrap_or(&experiment).display();
    print(format!(
        "Wrote {}. Next, on simulated data:\n\n  cb run {experiment}",
        count(written, "file")
    ))
}
