//! `cb data simulate`

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::cli::options::{EngineArgs, Overrides};
use crate::config::{self, Document, Origin};
use crate::data::DataConfig;
use crate::error::require;
use crate::files;
use crate::messages::print;
use crate::pipeline::data::simulate;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cb data simulate --out quiz --rows 1000000 --learners 3000")]
pub struct Args {
    /// The folder to write, which must be new or empty.
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The number of answers [default: 100000].
    #[arg(long, value_name = "N")]
    rows: Option<u64>,
    /// The number of learners [default: 600].
    #[arg(long, value_name = "N")]
    learners: Option<u64>,
    /// The number of species [default: 300].
    #[arg(long, value_name = "N")]
    species: Option<u64>,
    /// The width of the image features; 0 for none [default: 32].
    #[arg(long, value_name = "N")]
    image_width: Option<u64>,
    /// The simulator's seed [default: 0].
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    overrides: Overrides,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let Self { out, rows, learners, species, image_width, seed, overrides } = self;
        let flags = json!({ "data": {
            "format": "simulated", "rows": rows, "learners": learners, "species": species,
            "image_width": image_width, "seed": seed,
        }});
        let mut layers = vec![Document::literal(flags, Origin::Default)];
        layers.extend(Document::assignments(&overrides.assignments)?);
        let merged = config::merge(&layers)?;
        for (key, section) in merged.entries() {
            section.require(key == "data", "only `data` keys apply here")?;
        }
        let simulation = DataConfig::load(&merged.get("data"))?.simulation();
        let is_free = !out.exists() || out.read_dir().is_ok_and(|mut files| files.next().is_none());
        require!(is_free, "{} is not an empty folder, and cb overwrites no data", out.display());

        let engine = EngineArgs::default().open(false)?;
        let data = simulate(&engine, simulation)?;
        files::copy_folder(&data, &out)?;
        let (rows, learners) = (simulation.rows.0, simulation.learners.0);
        print(format!(
            "Wrote {rows} simulated answers from {learners} learners to {}",
            out.display()
        ))
    }
}
