//! `cb inspect`

use std::env;
use std::path::PathBuf;

use anyhow::Result;

use super::options::cache_folder;
use super::output::{Output, write_csv};
use crate::data::escape_formula;
use crate::error::require;
use crate::messages;
use crate::models::saved::ModelFolder;
use crate::pipeline::Exit;
use crate::pipeline::model::parameters;
use crate::plural::count;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cb inspect --model out/models/bkt --output parameters.csv")]
pub struct Args {
    /// A saved model's folder.
    #[arg(long, value_name = "DIR")]
    model: PathBuf,
    /// The CSV file to write, with a row for each concept, item or feature; - for stdout.
    #[arg(long, value_name = "FILE")]
    output: Output,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        let model = ModelFolder::open(&self.model, &cache_folder()?, &env::temp_dir(), false)?;
        let output = &self.output;
        output.protect(model.originals())?;
        output.require_extension(&["csv"])?;
        let parameters = parameters(&model)?;
        require!(
            parameters.rows() > 0,
            "a `{}` model has no parameters that can be shown by name",
            model.manifest.model.kind
        );
        output.write(|file| write_csv(file, parameters.records(escape_formula)))?;
        parameters.warning.iter().for_each(|text| messages::log(&format!("warning: {text}")));
        if model.manifest.simulated {
            messages::log("The model was trained on simulated data.");
        }
        output.announce(&format!("{} of parameters", count(parameters.rows(), "row")))?;
        Ok(Exit::Done)
    }
}
