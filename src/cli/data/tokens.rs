//! `cb data tokens`

use std::path::PathBuf;
use std::{env, fs};

use anyhow::Result;

use crate::cli::options::cache_folder;
use crate::cli::output::Output;
use crate::error::bad_input;
use crate::models::TOKENS_FILE;
use crate::models::saved::ModelFolder;

#[derive(clap::Args)]
pub struct Args {
    /// A saved `lm_mcc` or `lm_seq2seq` model's folder.
    #[arg(long, value_name = "DIR")]
    model: PathBuf,
    /// The CSV file to write; - for stdout.
    #[arg(long, value_name = "FILE", default_value = "mappings/species_tokens.csv")]
    output: Output,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let model = ModelFolder::open(&self.model, &cache_folder()?, &env::temp_dir(), false)?;
        self.output.protect(model.originals())?;
        let tokens = fs::read(model.files().join(TOKENS_FILE)).map_err(|_| {
            bad_input!("a model of kind `{}` has no tokens", model.manifest.model.kind)
        })?;
        self.output.write(|file| Ok(fs::write(file, tokens)?))?;
        let data = if model.manifest.simulated { "simulated" } else { "the" };
        self.output.announce(&format!("the tokens of {data} data"))
    }
}
