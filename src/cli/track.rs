//! `cb track`

use std::path::PathBuf;

use anyhow::Result;

use super::options::cache_folder;
use super::print;
use crate::error::{bad_input, require};
use crate::pipeline::Exit;
use crate::track::{self, Destination, EVENTS, SyncOutcome};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Send MLflow what it has missed. Nothing is sent twice.
    #[command(
        after_help = "Examples:\n  cb track sync\n  cb track sync reports/out/paper --uri http://localhost:5000"
    )]
    Sync {
        /// Output folders whose logs to send [default: every log in the cache that has news].
        #[arg(value_name = "DIR")]
        folders: Vec<PathBuf>,
        /// The server [default: MLFLOW_TRACKING_URI, or else the one that each log was meant for].
        #[arg(long)]
        uri: Option<String>,
    },
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        let Self::Sync { mut folders, uri } = self;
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
        let are_named = !folders.is_empty();
        if !are_named {
            let logs = cache_folder()?.join(EVENTS).read_dir().into_iter().flatten().flatten();
            folders.extend(logs.map(|log| log.path()).filter(|log| log.join(track::FILE).exists()));
        }

        let (mut exit, mut homeless, mut has_news) = (Exit::Done, 0, false);
        for folder in &folders {
            let outcome = track::sync_log(folder, server.as_ref(), are_named);
            has_news |= !matches!(outcome, Ok(SyncOutcome::UpToDate | SyncOutcome::NoServer));
            match outcome {
                Ok(SyncOutcome::Sent { experiment, runs, to }) => {
                    print(format!("{experiment}: {runs} runs are up to date at {to}"))?;
                }
                Ok(SyncOutcome::Busy) => {
                    print(format!("{}: a running cb is sending it", folder.display()))?
                }
                Ok(SyncOutcome::UpToDate) => {}
                Ok(SyncOutcome::NoServer) => homeless += 1,
                Err(error) => {
                    eprintln!("error: {error:#}");
                    exit = Exit::Failed;
                }
            }
        }
        require!(
            homeless == 0 || homeless < folders.len(),
            "no server is named: give --uri, or set MLFLOW_TRACKING_URI"
        );
        if !has_news {
            print("There is nothing to send.")?;
        }
        Ok(exit)
    }
}
