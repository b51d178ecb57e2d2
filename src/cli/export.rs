//! `cb export`

use std::path::PathBuf;
use std::{env, fs};

use anyhow::Result;

use super::options::{EngineArgs, cache_folder};
use super::output::Output;
use crate::messages::{self, print};
use crate::models::saved::ModelFolder;
use crate::pipeline::Exit;
use crate::pipeline::model::Shipment;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cb export --model out/models/tracer/final --output tracer.cbm")]
pub struct Args {
    /// A saved model's folder.
    #[arg(long, value_name = "DIR")]
    model: PathBuf,
    /// The file to write, which ends in .cbm.
    #[arg(long, value_name = "FILE")]
    output: Output,
    /// The folder of the model's text encoder, if it has moved.
    #[arg(long, value_name = "DIR")]
    text_encoder: Option<PathBuf>,
    #[command(flatten)]
    engine: EngineArgs,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        let saved = ModelFolder::open(&self.model, &cache_folder()?, &env::temp_dir(), false)?;
        let output = &self.output;
        output.protect(saved.originals())?;
        output.require_extension(&["cbm"])?;
        let Shipment { bytes, model } =
            Shipment::new(&saved, &self.engine.open_private()?, self.text_encoder.as_deref())?;
        output.write(|file| Ok(fs::write(file, &bytes)?))?;
        if model.is_simulated() {
            messages::log("The model was trained on simulated data.");
        }
        output.announce(&format!(
            "a `{}` model of {} KB",
            model.kind(),
            bytes.len().div_ceil(1000)
        ))?;
        print(format!(
            "A question has: {}\nAn answer also has: {}",
            model.question_columns().join(", "),
            model.answer_columns().join(", ")
        ))?;
        if model.question_columns().contains(&"time") {
            print("Times are in seconds, whatever their unit was in training.")?;
        }
        Ok(Exit::Done)
    }
}
