//! `cb predict`

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::options::{EngineArgs, Overrides};
use super::output::{print, protect_inputs};
use crate::data::SplitName;
use crate::error::{bad_input, require};
use crate::pipeline::Exit;
use crate::pipeline::model::{PredictRequest, SavedModel};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  cb predict --model reports/out/paper/models/dkt --input new.parquet --output scored.parquet"
)]
pub struct Args {
    /// A saved model's folder.
    #[arg(long, value_name = "DIR")]
    model: PathBuf,
    /// Histories, laid out as the training data was unless --set data.* says otherwise.
    #[arg(long, value_name = "FILE")]
    input: PathBuf,
    /// Where to write the predictions: CSV if the name ends in .csv, and otherwise parquet.
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
    /// A folder of NPZ image features [default: image_features/ beside the input's folder].
    #[arg(long, value_name = "DIR")]
    image_features: Option<PathBuf>,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    engine: EngineArgs,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        let Self { model, input, output, image_features, overrides, engine } = self;
        let model = SavedModel::open(&model)?;
        require!(!output.is_dir(), "--output {} is a folder", output.display());
        let folder = output
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        let scratch = fs::create_dir_all(folder).and_then(|()| tempfile::tempdir_in(folder));
        let scratch =
            scratch.map_err(|error| bad_input!("cannot write to {}: {error}", folder.display()))?;
        let partial = scratch.path().join(output.file_name().unwrap_or_default());

        let engine = engine.open(false)?;
        let request = PredictRequest {
            model: &model,
            input: &input,
            image_features: image_features.as_deref(),
            assignments: &overrides.assignments,
            output: &partial,
        };
        protect_inputs("--output", [&output], request.input_files(&engine)?)?;
        let summary = request.run(&engine)?;
        fs::rename(partial, &output)?;

        summary.warnings.iter().for_each(|warning| engine.log(&format!("warning: {warning}")));
        if model.simulated {
            engine.log("The model was trained on simulated data.");
        }
        let (rows, simulated) =
            (summary.rows[&SplitName::Test], if summary.simulated { "simulated " } else { "" });
        print(format!("Wrote predictions for {rows} {simulated}answers to {}", output.display()))?;
        Ok(Exit::Done)
    }
}
