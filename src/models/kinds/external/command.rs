//! Runs the user's program as a model, exchanging data through parquet files.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{self, Stdio};

use anyhow::{Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::config::Document;
use crate::data::exchange;
use crate::dataset::{Precision, Prediction};
use crate::engine::charge_children;
use crate::error::{bad_input, require};
use crate::json;
use crate::models::api::{Fit, FitMethod, Model, ModelInput, Needs, Predictor, Saved, predictor};
use crate::models::registry::register;
use crate::models::sources::Sources;
use crate::nn::Monitor;
use crate::observe::{Observer, Process};

register!("command" => CommandModel);

/// The subfolder of the model that the program writes to, passed as `CB_MODEL_DIR`.
const PROGRAM_DIR: &str = "program";
/// A longer line of output is logged in parts.
const MAX_LINE_BYTES: u64 = 1 << 16;
const SEED_FILE: &str = "seed.json";
const TABLES: [(&str, &str); 2] = [("CB_TRAIN", "train.parquet"), ("CB_VAL", "val.parquet")];
/// The number of final output lines included in the error for a failed program.
const ERROR_CONTEXT_LINES: usize = 8;

/// Your own program, run without a shell in the folder of the file that names it.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CommandModel {
    /// The program and arguments that train into `CB_MODEL_DIR`, if there is anything to train.
    fit: Option<Vec<String>>,
    /// The program and arguments that read `CB_INPUT` and write `CB_OUTPUT`.
    predict: Vec<String>,
    /// Files and folders to key the model by and save with it, besides those that it is seen to read.
    #[serde(default)]
    files: Vec<String>,
    /// Any values, which the program gets as JSON in `CB_PARAMS`.
    #[serde(default)]
    params: Map<String, Value>,
    /// Whether to pass the prepared features too.
    #[serde(default)]
    features: bool,
    /// Whether to pass the image features too.
    #[serde(default)]
    photos: bool,
}

impl Model for CommandModel {
    fn needs(&self) -> Needs {
        let &Self { features, photos: images, .. } = self;
        Needs { features, images, members: true, ..FitMethod::Program.into() }
    }

    fn learner_files(&self) -> &'static [&'static str] {
        &[TABLES[0].1, TABLES[1].1]
    }

    fn check(&self) -> Result<(), (&'static str, String)> {
        let commands = [("fit", self.fit.as_ref()), ("predict", Some(&self.predict))];
        match commands.into_iter().find(|(_, command)| command.is_some_and(Vec::is_empty)) {
            Some((key, _)) => Err((key, "expected a program, then its arguments".into())),
            None => Ok(()),
        }
    }

    fn sources(&self, section: &Document) -> Result<Option<Sources>> {
        let mut sources = Sources::relative_to(&section.get("predict"))?;
        let fit = section.get("fit");
        let same_folder =
            !fit.is_set() || Sources::relative_to(&fit)?.source_dir == sources.source_dir;
        fit.require(same_folder, "`fit` and `predict` have to be named from the same folder")?;
        for (_, file) in section.get("files").entries() {
            sources.add(&file)?;
        }
        for (_, argument) in [fit, section.get("predict")].iter().flat_map(Document::entries) {
            let name = Path::new(argument.value().as_str().unwrap_or_default());
            if is_script(name, &sources.source_dir) {
                sources.add(&argument)?;
            }
        }
        Ok(Some(sources))
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let folder = fit.folder;
        json::write(&folder.join(SEED_FILE), &fit.seed)?;
        fs::create_dir(folder.join(PROGRAM_DIR))?;
        let scratch = tempfile::tempdir_in(folder)?;
        let mut command =
            self.command(self.fit.as_ref().unwrap_or(&self.predict), folder, fit.source_dir)?;
        for ((variable, file), data) in TABLES.into_iter().zip([fit.train(), fit.val()]) {
            write_table(data, &folder.join(file))?;
            if self.fit.is_some() {
                export_extra_inputs(&mut command, variable, data, scratch.path())?;
            }
        }
        if self.fit.is_some() {
            charge_children(|| run(command, folder, fit.source_dir, fit.monitor))?;
        }
        Ok(())
    }

    fn load<'a>(&'a self, saved: &'a Saved) -> Result<Box<dyn Predictor + 'a>> {
        Ok(predictor(move |data| self.predict(saved, data)))
    }
}

impl CommandModel {
    fn predict(&self, saved: &Saved, data: &ModelInput) -> Result<Prediction> {
        let scratch = tempfile::tempdir_in(saved.scratch)?;
        let [input, output] =
            ["input.parquet", "output.parquet"].map(|name| scratch.path().join(name));
        write_table(data, &input)?;
        let mut command = self.command(&self.predict, saved.folder, saved.source_dir)?;
        command.env("CB_INPUT", input).env("CB_OUTPUT", &output);
        export_extra_inputs(&mut command, "CB_INPUT", data, scratch.path())?;
        let outcome =
            charge_children(|| run(command, saved.folder, saved.source_dir, saved.monitor));
        if let (Err(error), false) = (&outcome, saved.folder.join(TABLES[0].1).exists()) {
            bail!(
                "{error:#}\nThe saved model has no training rows. If the program reads CB_TRAIN or \
                 CB_VAL, give --training-rows DIR, or train with data.save_learner_data = true"
            );
        }
        outcome?;
        ensure!(output.exists(), "`{}` wrote nothing to CB_OUTPUT", self.predict.join(" "));
        exchange::read_predictions(&data.split, &output)
    }

    /// A command with the environment variables that fitting and predicting share.
    fn command(
        &self,
        args: &[String],
        model: &Path,
        source_dir: Option<&Path>,
    ) -> Result<process::Command> {
        let copies = Sources::in_model(model)?;
        let source_dir = source_dir.unwrap_or(&copies.source_dir);
        // A bare name is looked for on the PATH, as a shell would.
        let program: PathBuf =
            if args[0].contains('/') { source_dir.join(&args[0]) } else { (&args[0]).into() };
        require!(
            source_dir != copies.source_dir || !args[0].contains('/') || program.exists(),
            "the saved model has no copy of `{}`; name an interpreter by an absolute path, or by a \
             name on the PATH",
            args[0]
        );
        let mut command = process::Command::new(program);
        command
            .args(&args[1..])
            .current_dir(source_dir)
            .envs(TABLES.map(|(variable, file)| (variable, model.join(file))))
            .env("CB_MODEL_DIR", model.join(PROGRAM_DIR))
            .env("CB_PARAMS", Value::from(self.params.clone()).to_string())
            .env("CB_SEED", json::read::<u64>(&model.join(SEED_FILE))?.to_string())
            // Python's cache would add files to a saved model, and can be stale after a quick edit.
            .envs([("PYTHONDONTWRITEBYTECODE", "1"), ("PYTHONUNBUFFERED", "1")]);
        Ok(command)
    }
}

/// Whether an argument names a script or a program of the user's own, rather than an interpreter.
fn is_script(name: &Path, source_dir: &Path) -> bool {
    let Ok(file) = source_dir.join(name).symlink_metadata() else { return false };
    let is_program = name.is_relative() && file.is_file() && file.permissions().mode() & 0o111 != 0;
    is_program || (Observer::is_script(name) && source_dir.join(name).is_file())
}

fn write_table(data: &ModelInput, path: &Path) -> Result<()> {
    exchange::write_histories(&data.split, &data.vocabulary.open()?, data.images.as_ref(), path)
}

/// Exports the features and image features that the model asks for, in the table's row order.
fn export_extra_inputs(
    command: &mut process::Command,
    table: &str,
    data: &ModelInput,
    scratch: &Path,
) -> Result<()> {
    if let Some(matrix) = &data.features {
        let path = scratch.join(format!("{table}-features.parquet"));
        let names: Vec<&str> = matrix.features.iter().map(|feature| &*feature.name).collect();
        exchange::write_features(&data.split, &names, &|row, at| matrix.row(row)[at], &path)?;
        command.env(format!("{table}_FEATURES"), path);
    }
    if let Some(images) = &data.images {
        let path = scratch.join(format!("{table}-photos"));
        let mut file = BufWriter::new(File::create(&path)?);
        for row in 0..data.split.rows() {
            file.write_all(&images.bytes(data.split.item_id(row)))?;
        }
        file.flush()?;
        let dtype = if images.shape.precision == Precision::F16 { "float16" } else { "float32" };
        command
            .env(format!("{table}_PHOTOS"), path)
            .env("CB_PHOTO_WIDTH", images.shape.width.to_string())
            .env("CB_PHOTO_DTYPE", dtype);
    }
    Ok(())
}

/// Runs the command to completion, and sends its output to the job's log or to the terminal.
fn run(
    mut command: process::Command,
    model: &Path,
    source_dir: Option<&Path>,
    monitor: &dyn Monitor,
) -> Result<()> {
    let name = command.get_program().display().to_string();
    let (output, input) = io::pipe()?;
    let process = match monitor.observer() {
        Some(observer) => {
            command.stdin(Stdio::null()).stdout(input.try_clone()?).stderr(input);
            observer.spawn(command)
        }
        None => {
            drop(input);
            Process::spawn(command)
        }
    };
    let process = process.map_err(|error| bad_input!("cannot start `{name}`: {error}"))?;

    let mut last_lines = VecDeque::new();
    let (mut output, mut bytes) = (BufReader::new(output), Vec::new());
    while (&mut output).take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)? > 0 {
        let line =
            String::from_utf8_lossy(bytes.strip_suffix(b"\n").unwrap_or(&bytes)).into_owned();
        bytes.clear();
        last_lines.push_back(format!("\n    {line:.200}"));
        last_lines.drain(..last_lines.len().saturating_sub(ERROR_CONTEXT_LINES));
        monitor.log(line);
    }
    let status = process.wait();
    ensure!(status.success(), "`{name}` failed ({status}){}", String::from_iter(last_lines));
    source_dir.map_or(Ok(()), |source_dir| Sources::in_model(model)?.require_unchanged(source_dir))
}
