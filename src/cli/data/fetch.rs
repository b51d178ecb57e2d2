//! `cb data fetch`

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use serde_json::json;

use crate::cli::datasets::for_each_dataset;
use crate::cli::options::{EngineArgs, LoadArgs};
use crate::cli::output::protect_inputs;
use crate::config::{self, Document, Origin};
use crate::data::{DataConfig, Format, Taxonomy};
use crate::engine::Engine;
use crate::error::bad_input;
use crate::experiment::{self, LoadOptions};
use crate::files;
use crate::messages::print;
use crate::pipeline::data::{DataSource, fetch_checkpoint};
use crate::remote::{Address, ebird};

const TAXONOMY: &str = "mappings/ebird_taxonomy.csv";

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  cb data fetch experiments/paper.toml --profile full\n  cb data fetch hf://datasets/bossemel/clever_birds\n  cb data fetch --taxonomy"
)]
pub struct Args {
    /// An experiment file, or the hf:// address of a checkpoint or of a data set in the
    /// CleverBirds layout. Without one, the taxonomy is fetched.
    source: Option<PathBuf>,
    #[command(flatten)]
    options: LoadArgs,
    /// Fetch eBird's taxonomy, with the key in EBIRD_API_KEY if there is one.
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = TAXONOMY)]
    taxonomy: Option<PathBuf>,
    /// The taxonomy's version, which is a year [default: the newest]. It is recorded in FILE.version.
    #[arg(long, value_name = "YEAR")]
    taxonomy_version: Option<f64>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let Self { source, options, taxonomy, taxonomy_version } = self;
        if let Some(file) = taxonomy
            .or_else(|| (source.is_none() || taxonomy_version.is_some()).then(|| TAXONOMY.into()))
        {
            protect_inputs("--taxonomy", [&file], &source)?;
            fetch_taxonomy(&file, taxonomy_version)?;
        }
        let Some(source) = source else { return Ok(()) };
        let engine = EngineArgs::default().open(false)?;
        let files = fetch(&engine, &source, &options.try_into()?)?;
        if files.is_empty() {
            engine.log("There is nothing to fetch: the data is simulated.");
        }
        files.iter().try_for_each(|file| print(file.display()))
    }
}

/// Returns the local paths of the files.
fn fetch(engine: &Engine, source: &Path, options: &LoadOptions) -> Result<BTreeSet<PathBuf>> {
    let checkpoint =
        |path: &Path| anyhow::Ok(fetch_checkpoint(engine, path)?.map(|file| file.to_path_buf()));
    let dataset =
        |config: &DataConfig, needs| DataSource::locate(engine, config)?.fetch(engine, needs);
    let mut files = BTreeSet::new();
    match source.to_str().filter(|text| text.starts_with(Address::SCHEME)).map(Address::parse) {
        Some(None) => return Err(bad_input!("expected an address of the form {}", Address::FORM)),
        Some(Some(address)) if !address.is_dataset => files.extend(checkpoint(source)?),
        Some(Some(_)) => {
            let data = Document::literal(
                json!({ "data": { "format": Format::Cleverbirds, "path": source } }),
                Origin::Default,
            );
            let merged = config::merge([data].iter().chain(&options.overrides()?))?;
            files.extend(dataset(&DataConfig::load(&merged.get("data"))?, None)?);
        }
        None => for_each_dataset(&experiment::load(source, options)?, |experiment| {
            for config in experiment.configs() {
                if config.data.format != Format::Simulated {
                    files.extend(dataset(&config.data, Some(config.needs))?);
                }
                files.extend(
                    config.checkpoint.as_deref().map(checkpoint).transpose()?.into_iter().flatten(),
                );
            }
            Ok(())
        })?,
    }
    Ok(files)
}

fn fetch_taxonomy(file: &Path, version: Option<f64>) -> Result<()> {
    let version = version.or_else(|| ebird::latest_version().ok());
    let (text, mut taxa) = (ebird::taxonomy(version)?, 0);
    files::replace(file, |partial| {
        fs::write(partial, text)?;
        taxa = Taxonomy::read(partial)
            .map_err(|error| anyhow!("eBird did not send a taxonomy: {error}"))?
            .len();
        Ok(())
    })?;
    let version = version.map_or("unknown".into(), |version| version.to_string());
    files::write(&file.with_added_extension("version"), format!("{version}\n"))?;
    print(format!(
        "Wrote {taxa} taxa, of version {version}, to {0}. Use them with --set data.taxonomy={0}",
        file.display()
    ))
}
