//! `cb inspect`

use std::env;
use std::path::PathBuf;

use anyhow::Result;

use super::options::cache_folder;
use super::output::protect_inputs;
use super::saved_model::{has_extension, write_csv, write_output};
use crate::data::escape_formula;
use crate::error::require;
use crate::messages::{self, print};
use crate::models::saved::ModelFolder;
use crate::pipeline::Exit;
use crate::pipeline::model::parameters;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cb inspect --model out/models/bkt --output parameters.csv")]
pub struct Args {
    /// A saved model's folder.
    #[arg(long, value_name = "DIR")]
    model: PathBuf,
    /// The CSV file to write, with a row for each concept, item or feature.
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        let model = ModelFolder::open(&self.model, &cache_folder()?, &env::temp_dir(), false)?;
        let output = &self.output;
        protect_inputs("--output", [output], model.originals())?;
        require!(has_extension(output, "csv"), "--output {} must end in .csv", output.display());
        let parameters = parameters(&model)?;
        require!(
            parameters.rows() > 0,
            "a `{}` model has no parameters that can be shown by name",
            model.manifest.model.kind
        );
        write_output(output, |file| write_csv(file, parameters.records(escape_formula)))?;
        if model.manifest.simulated {
            messages::log("The model was trained on simulated data.");
        }
        print(format!("Wrote {} rows of parameters to {}", parameters.rows(), output.display()))?;
        Ok(Exit::Done)
    }
}
