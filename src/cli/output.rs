//! Writes a command's output file, and keeps it off the inputs.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::error::{bad_input, require};
use crate::messages;

/// The value of `--output`: a file, or `-` for CSV on stdout.
#[derive(Clone)]
pub struct Output(PathBuf);

impl From<std::ffi::OsString> for Output {
    fn from(path: std::ffi::OsString) -> Self {
        Self(path.into())
    }
}

impl Output {
    fn is_stdout(&self) -> bool {
        self.0.as_os_str() == "-"
    }

    /// The name that the content is first written under.
    fn file(&self) -> &Path {
        if self.is_stdout() { Path::new("stdout.csv") } else { &self.0 }
    }

    pub fn has_extension(&self, extension: &str) -> bool {
        has_extension(self.file(), extension)
    }

    pub fn require_extension(&self, extensions: &[&str]) -> Result<()> {
        require!(
            extensions.iter().any(|extension| self.has_extension(extension)),
            "--output {} must end in .{}",
            self.0.display(),
            extensions.join(" or .")
        );
        Ok(())
    }

    pub fn protect(&self, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
        protect_inputs("--output", (!self.is_stdout()).then_some(&self.0), inputs)
    }

    /// Calls `write` with a temporary file, which becomes the output if it succeeds.
    pub fn write<T>(&self, write: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        let file = self.file();
        require!(
            !(self.is_stdout() && messages::is_json()),
            "--output - and --message-format json both need stdout; name a file"
        );
        require!(self.is_stdout() || !file.is_dir(), "--output {} is a folder", file.display());
        let folder = match file.parent().filter(|folder| !folder.as_os_str().is_empty()) {
            _ if self.is_stdout() => std::env::temp_dir(),
            folder => folder.unwrap_or(Path::new(".")).to_owned(),
        };
        let scratch = fs::create_dir_all(&folder).and_then(|()| tempfile::tempdir_in(&folder));
        let scratch =
            scratch.map_err(|error| bad_input!("cannot write to {}: {error}", folder.display()))?;
        let partial = scratch.path().join(file.file_name().unwrap_or_default());
        let result = write(&partial)?;
        if !self.is_stdout() {
            fs::rename(partial, file)?;
        } else if let Err(error) = io::copy(&mut File::open(partial)?, &mut io::stdout().lock())
            && error.kind() != ErrorKind::BrokenPipe
        {
            return Err(error.into());
        }
        Ok(result)
    }

    /// Says what was written, unless that is on stdout for all to see.
    pub fn announce(&self, what: &str) -> Result<()> {
        if self.is_stdout() {
            return Ok(());
        }
        messages::print(format!("Wrote {what} to {}", self.0.display()))
    }
}

pub fn has_extension(file: &Path, extension: &str) -> bool {
    file.extension().is_some_and(|end| end.eq_ignore_ascii_case(extension))
}

pub fn write_csv(file: &Path, mut records: impl Iterator<Item = Vec<String>>) -> Result<()> {
    let mut writer = csv::Writer::from_path(file)?;
    records.try_for_each(|record| writer.write_record(record))?;
    Ok(writer.flush()?)
}

/// Fails if one of `inputs` is one of `outputs`, or is inside one that is a folder. `flag` is the
/// argument that chose the outputs.
pub fn protect_inputs(
    flag: &str,
    outputs: impl IntoIterator<Item = impl AsRef<Path>>,
    inputs: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<()> {
    let existing: Vec<PathBuf> =
        outputs.into_iter().filter_map(|output| output.as_ref().canonicalize().ok()).collect();
    for input in inputs {
        let Ok(file) = input.as_ref().canonicalize() else { continue };
        require!(
            !existing.iter().any(|output| file.starts_with(output)),
            "{flag} would overwrite the input {}; choose another place for the output",
            input.as_ref().display()
        );
    }
    Ok(())
}
