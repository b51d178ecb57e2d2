//! Finds the environment variables that a program reads, which takes no system call.
//!
//! A Python program reports them, through `sitecustomize.py`. For any other language there is only
//! the text of its scripts.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

use tempfile::TempDir;

/// `sitecustomize.py` reports a variable by looking for its name in this folder.
pub const REPORTS_DIR: &str = "/proc/self/environ";
/// These decide which packages an interpreter finds.
pub const SEARCH_PATHS: [&str; 6] =
    ["PYTHONPATH", "PYTHONHOME", "R_LIBS", "R_LIBS_USER", "NODE_PATH", "JULIA_PROJECT"];
/// These differ from one shell or job to the next. The programs found on `PATH` stand in for it.
const VOLATILE: [&str; 8] = ["_", "PWD", "OLDPWD", "SHLVL", "PATH", "TMPDIR", "COLUMNS", "LINES"];
const VOLATILE_PREFIXES: [&str; 5] = ["SSH_", "SLURM_", "TERM", "TMUX", "XDG_SESSION_"];

pub fn can_affect_a_result(name: &str) -> bool {
    !VOLATILE.contains(&name) && !VOLATILE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// The words of a script that could name a variable: those in capitals, and those after a `$`.
pub fn mentioned_in(script: &str) -> impl Iterator<Item = &str> {
    let is_letter = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let words = script.split(move |letter| !is_letter(letter));
    let capitals = words.filter(|word| {
        word.starts_with(|first: char| first.is_ascii_uppercase()) && *word == word.to_uppercase()
    });
    let expanded = script.split('$').skip(1).filter_map(move |rest| {
        rest.trim_start_matches('{').split(move |letter| !is_letter(letter)).next()
    });
    capitals.chain(expanded.filter(|word| !word.is_empty()))
}

/// Writes the folder that [`add_python_hook`] takes.
pub fn write_python_hook() -> io::Result<TempDir> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("sitecustomize.py"), include_str!("sitecustomize.py"))?;
    Ok(folder)
}

/// Makes every Python that `command` starts load the hook in `folder`. Returns its `PYTHONPATH`.
pub fn add_python_hook(command: &mut Command, folder: &Path) -> OsString {
    let given = command.get_envs().find(|(name, _)| *name == "PYTHONPATH");
    let rest = given.map_or_else(|| env::var_os("PYTHONPATH"), |(_, value)| value.map(Into::into));
    let mut folders = OsString::from(folder);
    if let Some(rest) = rest.filter(|rest| !rest.is_empty()) {
        folders.extend([":".into(), rest]);
    }
    command.env("PYTHONPATH", &folders);
    folders
}
