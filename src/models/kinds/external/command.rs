//! The user's own program, which trades parquet files with us.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Stdio};

use anyhow::{Context, Result, ensure};
use rustix::process::{Signal, set_parent_process_death_signal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::config::Document;
use crate::data::exchange;
use crate::dataset::{Precision, Prediction};
use crate::error::{bad_input, require};
use crate::json;
use crate::models::api::{Fit, FitMethod, Model, ModelInput, Needs, Saved};
use crate::models::registry::register;
use crate::models::sources::Sources;
use crate::nn::Monitor;

register!("command" => Command);

/// The subfolder of the model that is the program's to fill.
const OWN: &str = "program";
const SEED: &str = "seed.json";
const TABLES: [(&str, &str); 2] = [("CB_TRAIN", "train.parquet"), ("CB_VAL", "val.parquet")];
const SCRIPTS: [&str; 8] = ["py", "R", "r", "jl", "sh", "js", "rb", "pl"];
/// How many of a failed program's last lines its error quotes.
const QUOTED: usize = 8;

/// Your own program, run without a shell in the folder of the file that names it.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Command {
    /// The program and arguments that train into `CB_MODEL_DIR`, if there is anything to train.
    fit: Option<Vec<String>>,
    /// The program and arguments that read `CB_INPUT` and write `CB_OUTPUT`.
    predict: Vec<String>,
    /// Files and folders whose content the result depends on, beside scripts among the arguments.
    #[serde(default)]
    files: Vec<String>,
    /// Anything; the program gets it as JSON in `CB_PARAMS`.
    #[serde(default)]
    params: Map<String, Value>,
    /// Whether to pass the prepared features too.
    #[serde(default)]
    features: bool,
    /// Whether to pass the photo features too.
    #[serde(default)]
    photos: bool,
}

impl Model for Command {
    fn needs(&self) -> Needs {
        Needs { features: self.features, images: self.photos, ..FitMethod::Program.into() }
    }

    fn check(&self) -> Result<(), (&'static str, String)> {
        let calls = [("fit", self.fit.as_ref()), ("predict", Some(&self.predict))];
        match calls.into_iter().find(|(_, call)| call.is_some_and(Vec::is_empty)) {
            Some((key, _)) => Err((key, "expected a program, then its arguments".into())),
            None => Ok(()),
        }
    }

    fn sources(&self, written: &Document) -> Result<Option<Sources>> {
        let mut sources = Sources::beside(&written.get("predict"))?;
        let fit = written.get("fit");
        let together = !fit.is_set() || Sources::beside(&fit)?.source_dir == sources.source_dir;
        fit.require(together, "`fit` and `predict` have to be named from the same folder")?;
        for (_, file) in written.get("files").entries() {
            sources.add(&file)?;
        }
        for (_, argument) in [fit, written.get("predict")].iter().flat_map(Document::entries) {
            let name = Path::new(argument.value().as_str().unwrap_or_default());
            if is_script(name, &sources.source_dir) {
                sources.add(&argument)?;
            }
        }
        Ok(Some(sources))
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let folder = fit.folder();
        json::write(&folder.join(SEED), &fit.trainer.seed)?;
        fs::create_dir(folder.join(OWN))?;
        let scratch = tempfile::tempdir_in(folder)?;
        let mut call =
            self.call(self.fit.as_ref().unwrap_or(&self.predict), folder, fit.source_dir)?;
        for ((variable, file), data) in TABLES.into_iter().zip([fit.train(), fit.val()]) {
            write_table(data, &folder.join(file))?;
            if self.fit.is_some() {
                pass_extras(&mut call, variable, data, scratch.path())?;
            }
        }
        if self.fit.is_some() {
            run(call, folder, fit.source_dir, fit.trainer.monitor)?;
        }
        Ok(())
    }

    fn predict(&self, saved: &Saved, data: &ModelInput) -> Result<Prediction> {
        let scratch = tempfile::tempdir_in(saved.scratch)?;
        let [input, output] =
            ["input.parquet", "output.parquet"].map(|name| scratch.path().join(name));
        write_table(data, &input)?;
        let mut call = self.call(&self.predict, saved.folder, saved.source_dir)?;
        call.env("CB_INPUT", input).env("CB_OUTPUT", &output);
        pass_extras(&mut call, "CB_INPUT", data, scratch.path())?;
        run(call, saved.folder, saved.source_dir, saved.monitor)?;
        ensure!(output.exists(), "`{}` wrote nothing to CB_OUTPUT", self.predict.join(" "));
        exchange::read_predictions(&data.split, &output)
    }
}

impl Command {
    /// A call with the variables that fitting and predicting share.
    fn call(
        &self,
        words: &[String],
        model: &Path,
        source_dir: Option<&Path>,
    ) -> Result<process::Command> {
        let copies = Sources::in_model(model)?;
        let source_dir = source_dir.unwrap_or(&copies.source_dir);
        // A bare name is looked for on the PATH, as a shell would.
        let program: PathBuf =
            if words[0].contains('/') { source_dir.join(&words[0]) } else { (&words[0]).into() };
        require!(
            source_dir != copies.source_dir || !words[0].contains('/') || program.exists(),
            "the saved model has no copy of `{}`; name an interpreter by an absolute path, or by a \
             name on the PATH",
            words[0]
        );
        let mut call = process::Command::new(program);
        call.args(&words[1..])
            .current_dir(source_dir)
            .envs(TABLES.map(|(variable, file)| (variable, model.join(file))))
            .env("CB_MODEL_DIR", model.join(OWN))
            .env("CB_PARAMS", Value::from(self.params.clone()).to_string())
            .env("CB_SEED", json::read::<u64>(&model.join(SEED))?.to_string())
            // Python's cache would litter a saved model, and can outlive a quick edit.
            .envs([("PYTHONDONTWRITEBYTECODE", "1"), ("PYTHONUNBUFFERED", "1")]);
        Ok(call)
    }
}

/// Whether an argument names a script or a program of the user's own, rather than an interpreter.
fn is_script(name: &Path, source_dir: &Path) -> bool {
    let Ok(file) = source_dir.join(name).symlink_metadata() else { return false };
    let is_program = name.is_relative() && file.is_file() && file.permissions().mode() & 0o111 != 0;
    let is_source = name.extension().is_some_and(|end| SCRIPTS.iter().any(|known| end == *known));
    is_program || (is_source && source_dir.join(name).is_file())
}

fn write_table(data: &ModelInput, path: &Path) -> Result<()> {
    exchange::write_histories(&data.split, &data.naming.open()?, data.images.as_ref(), path)
}

/// Passes the features and the photos, where the model asks for them, in the table's row order.
fn pass_extras(
    call: &mut process::Command,
    table: &str,
    data: &ModelInput,
    scratch: &Path,
) -> Result<()> {
    if let Some(matrix) = &data.features {
        let path = scratch.join(format!("{table}-features.parquet"));
        let names: Vec<&str> = matrix.features.iter().map(|feature| &*feature.name).collect();
        exchange::write_features(&data.split, &names, &|row, at| matrix.row(row)[at], &path)?;
        call.env(format!("{table}_FEATURES"), path);
    }
    if let Some(photos) = &data.images {
        let copy = scratch.join(format!("{table}-photos"));
        if photos.file().is_none() {
            let mut file = BufWriter::new(File::create(&copy)?);
            (0..data.split.rows()).try_for_each(|row| file.write_all(photos.bytes(row)))?;
            file.flush()?;
        }
        let dtype = if photos.shape.precision == Precision::F16 { "float16" } else { "float32" };
        call.env(format!("{table}_PHOTOS"), photos.file().unwrap_or(&copy))
            .env("CB_PHOTO_WIDTH", photos.shape.width.to_string())
            .env("CB_PHOTO_DTYPE", dtype);
    }
    Ok(())
}

/// Runs the call to its end, with all that it prints going to the job's log.
fn run(
    mut call: process::Command,
    model: &Path,
    source_dir: Option<&Path>,
    log: &dyn Monitor,
) -> Result<()> {
    let name = call.get_program().display().to_string();
    let (output, input) = io::pipe()?;
    call.stdin(Stdio::null()).stdout(input.try_clone()?).stderr(input);
    // SAFETY: between fork and exec this makes one system call, and allocates nothing.
    unsafe { call.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
    let mut child = call.spawn().map_err(|error| bad_input!("cannot start `{name}`: {error}"))?;
    // It holds the pipe's other end.
    drop(call);

    let mut last = VecDeque::new();
    for line in BufReader::new(output).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        last.push_back(format!("\n    {line:.200}"));
        last.drain(..last.len().saturating_sub(QUOTED));
        log.log(line);
    }
    let status = child.wait().with_context(|| format!("cannot wait for `{name}`"))?;
    ensure!(status.success(), "`{name}` failed ({status}){}", String::from_iter(last));
    source_dir.map_or(Ok(()), |source_dir| Sources::in_model(model)?.require_unchanged(source_dir))
}
