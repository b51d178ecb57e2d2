//! `cb diff`

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::messages::print;
use crate::pipeline::Exit;
use crate::report::history::Snapshot;
use crate::report::{SavedResults, diff};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cb diff reports/out/paper@1 reports/out/paper")]
pub struct Args {
    /// An output folder of `cb run`, or DIR@N for its earlier results that `cb history` lists as that.
    #[arg(value_name = "A")]
    first: PathBuf,
    /// Another.
    #[arg(value_name = "B")]
    second: PathBuf,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        let text = diff::describe(&open(&self.first)?, &open(&self.second)?);
        print(if text.is_empty() {
            "The scores, settings, data and code are the same."
        } else {
            text.trim_end()
        })?;
        Ok(Exit::Done)
    }
}

fn open(name: &Path) -> Result<Snapshot> {
    let numbered = name.to_str().filter(|_| !name.exists()).and_then(|name| name.rsplit_once('@'));
    if let Some((folder, Ok(number))) = numbered.map(|(folder, number)| (folder, number.parse())) {
        return Snapshot::earlier(folder.as_ref(), number);
    }
    let folder = SavedResults::folder_of(name);
    SavedResults::read_all(&folder)?;
    Snapshot::of(&folder)
}
