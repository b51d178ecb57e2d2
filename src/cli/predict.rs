//! `cb predict`

use std::path::PathBuf;

use anyhow::Result;

use super::output::Output;
use super::saved_model::{ModelArgs, log_messages};
use crate::data::SplitName;
use crate::error::require;
use crate::pipeline::Exit;
use crate::pipeline::model::ModelRequest;
use crate::plural::count;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  cb predict --model reports/out/paper/models/dkt --input new.parquet --output scored.parquet\n  \
                  cb predict --model out/models/dkt --input history.csv --candidates next.csv --output scored.csv"
)]
pub struct Args {
    #[command(flatten)]
    common: ModelArgs,
    /// Questions with the input's columns but no answers. Each is scored as its learner's next one.
    #[arg(long, value_name = "FILE")]
    candidates: Option<PathBuf>,
    /// Where to write the predictions: CSV if the name ends in .csv, or is - for stdout, and otherwise parquet.
    #[arg(long, value_name = "FILE")]
    output: Output,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        let Self { common, candidates, output } = &self;
        let (model, engine) = common.open()?;
        if let Some(file) = candidates {
            require!(file.is_file(), "--candidates {} is not a file", file.display());
        }
        let request = ModelRequest { candidates: candidates.as_deref(), ..common.request(&model) };
        let summary = output.write(|file| {
            output.protect(request.input_files(&engine)?)?;
            request.predict(&engine, file)
        })?;

        log_messages(&engine, &model, &summary);
        let (rows, simulated) =
            (summary.rows[&SplitName::Test], if summary.simulated { "simulated " } else { "" });
        let noun = if candidates.is_some() { "candidate" } else { "answer" };
        output
            .announce(&format!("predictions for {}", count(rows, &format!("{simulated}{noun}"))))?;
        Ok(Exit::Done)
    }
}
