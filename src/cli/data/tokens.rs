//! `cb data tokens`

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use crate::cli::output::{print, protect_inputs};
use crate::error::bad_input;
use crate::files;
use crate::models::TOKENS_FILE;
use crate::pipeline::model::SavedModel;

#[derive(clap::Args)]
pub struct Args {
    /// A saved `lm_mcc` or `lm_seq2seq` model's folder.
    #[arg(long, value_name = "DIR")]
    model: PathBuf,
    /// The CSV file to write.
    #[arg(long, value_name = "FILE", default_value = "mappings/species_tokens.csv")]
    output: PathBuf,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let SavedModel { folder, spec, simulated, files, .. } = SavedModel::open(&self.model)?;
        protect_inputs("--output", [&self.output], files)?;
        let tokens = fs::read(folder.join(TOKENS_FILE));
        let tokens =
            tokens.map_err(|_| bad_input!("a model of kind `{}` has no tokens", spec.kind))?;
        let output = self.output.display();
        files::write(&self.output, tokens).map_err(|error| bad_input!("{error:#}"))?;
        print(format!(
            "Wrote the tokens of {} data to {output}",
            if simulated { "simulated" } else { "the" }
        ))
    }
}
