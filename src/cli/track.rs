//! `cb track`

use std::path::PathBuf;

use anyhow::Result;

use super::options::cache_folder;
use crate::error::{bad_input, require};
use crate::messages::{self, print};
use crate::pipeline::Exit;
use crate::plural::counted;
use crate::report::Manifest;
use crate::track::{self, Destination, EVENTS, SyncOutcome};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Send unsent events to MLflow. Nothing is sent twice.
    #[command(
        after_help = "Examples:\n  cb track sync\n  cb track sync reports/out/paper --uri http://localhost:5000"
    )]
    Sync {
        /// Output folders whose logs to send [default: every cached log with unsent events].
        #[arg(value_name = "DIR")]
        folders: Vec<PathBuf>,
        /// The server [default: MLFLOW_TRACKING_URI, or else the server recorded in each log].
        #[arg(long)]
        uri: Option<String>,
    },
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        let Self::Sync { folders, uri } = self;
        let mut folders = folders.into_iter().map(logs_in).collect::<Result<Vec<_>>>()?.concat();
        let flag = uri
            .map(|uri| Destination::try_from(uri).map_err(|problem| format!("--uri: {problem}")));
        let server = flag.or_else(Destination::from_environment).transpose();
        let server = server.map_err(|problem| bad_input!("{problem}"))?;
        for folder in &folders {
            require!(
                folder.join(track::FILE).is_file(),
                "{} has no {}",
                folder.display(),
                track::FILE
            );
        }
        let is_explicit = !folders.is_empty();
        if !is_explicit {
            let logs = cache_folder()?.join(EVENTS).read_dir().into_iter().flatten().flatten();
            folders.extend(logs.map(|log| log.path()).filter(|log| log.join(track::FILE).exists()));
        }

        let (mut exit, mut without_server, mut has_pending) = (Exit::Done, 0, false);
        for folder in &folders {
            let outcome = track::sync_log(folder, server.as_ref(), is_explicit);
            has_pending |= !matches!(outcome, Ok(SyncOutcome::UpToDate | SyncOutcome::NoServer));
            match outcome {
                Ok(SyncOutcome::Sent { experiment, runs, to, refusals }) => {
                    refusals
                        .iter()
                        .for_each(|refusal| messages::log(&format!("warning: {refusal}")));
                    print(format!(
                        "{experiment}: {} up to date at {to}",
                        counted(runs, "{} [run is|runs are]")
                    ))?;
                }
                Ok(SyncOutcome::Busy) => {
                    print(format!("{}: a running cb is sending it", folder.display()))?
                }
                Ok(SyncOutcome::UpToDate) => {}
                Ok(SyncOutcome::NoServer) => without_server += 1,
                Err(error) => {
                    messages::log(&format!("error: {error:#}"));
                    exit = Exit::Failed;
                }
            }
        }
        require!(
            without_server == 0 || without_server < folders.len(),
            "no server is named: give --uri, or set MLFLOW_TRACKING_URI"
        );
        if !has_pending {
            print("There is nothing to send.")?;
        }
        Ok(exit)
    }
}

/// The folder itself, or for a benchmark the folders of the data sets that have a log.
fn logs_in(folder: PathBuf) -> Result<Vec<PathBuf>> {
    let Some(manifest) = Manifest::find(&folder)? else { return Ok(vec![folder]) };
    let folders = manifest.datasets.iter().map(|dataset| folder.join(&dataset.folder));
    let logs = Vec::from_iter(folders.filter(|folder| folder.join(track::FILE).is_file()));
    Ok(if logs.is_empty() { vec![folder] } else { logs })
}
