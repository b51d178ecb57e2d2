//! All that an experiment file lists, whichever part of it a command selects.

use std::path::PathBuf;

pub struct Outline {
    pub name: String,
    /// The file that describes the experiment.
    pub file: PathBuf,
    /// The folder of that file.
    pub folder: PathBuf,
    pub datasets: Vec<DatasetOutline>,
}

pub struct DatasetOutline {
    /// `None` unless the experiment is a benchmark.
    pub name: Option<String>,
    pub slug: String,
    pub runs: Vec<RunOutline>,
}

pub struct RunOutline {
    pub name: String,
    pub slug: String,
    /// The hash of its settings as written, with the command line's changes to `data` and `eval`.
    /// Other changes are meant for the selected runs alone.
    pub definition: String,
}

impl DatasetOutline {
    pub fn run(&self, name: &str) -> Option<&RunOutline> {
        self.runs.iter().find(|run| run.name == name)
    }
}
