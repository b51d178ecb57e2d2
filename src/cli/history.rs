//! `cb history`

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::run::DEFAULT_OUT;
use crate::error::require;
use crate::eval::Metric;
use crate::messages::print;
use crate::pipeline::Exit;
use crate::report::history::{self, Snapshot};
use crate::report::{Measure, SavedResults, text_table};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  cb history reports/out/paper\n  cb diff reports/out/paper@1 reports/out/paper"
)]
pub struct Args {
    /// An output folder of `cb run` [default: each one in reports/out].
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        let mut folders = Vec::from_iter(self.folder);
        if folders.is_empty() {
            let entries = Path::new(DEFAULT_OUT).read_dir().into_iter().flatten().flatten();
            let candidates = entries.map(|entry| entry.path()).chain([".".into()]);
            folders.extend(candidates.filter(|folder| SavedResults::read_all(folder).is_ok()));
            require!(
                !folders.is_empty(),
                "{DEFAULT_OUT} has no results; name a folder that `cb run` wrote"
            );
            folders.sort();
        }
        let parts = folders.iter().map(|folder| describe(folder)).collect::<Result<Vec<_>>>()?;
        print(parts.join("\n\n")).map(|()| Exit::Done)
    }
}

/// Oldest first, and last what the folder holds now.
fn describe(folder: &Path) -> Result<String> {
    SavedResults::read_all(folder)?;
    let (current, mut entries) = (Snapshot::of(folder)?, Vec::new());
    for number in history::numbers(folder) {
        entries
            .push((format!("{}@{number}", folder.display()), Snapshot::earlier(folder, number)?));
    }
    entries.pop_if(|(_, last)| last.is_same(&current));
    entries.push((format!("{} (now)", folder.display()), current));
    Ok(Vec::from_iter(entries.iter().map(|(name, snapshot)| entry(name, snapshot))).join("\n\n"))
}

fn entry(name: &str, snapshot: &Snapshot) -> String {
    let first = &snapshot.results[0];
    let chosen = Vec::from_iter(first.report.metrics.iter().filter_map(Measure::metric));
    let metrics = if chosen.is_empty() {
        vec![Metric::Auc, Metric::Accuracy, Metric::LogLoss]
    } else {
        chosen
    };
    let rows = snapshot.runs().map(|(name, _, run)| {
        let score = |&metric| {
            run.test_score(metric).map_or("-".into(), |score| format!("{:.4}", score.mean))
        };
        let state = if run.test.is_some() { run.audit.label() } else { run.status.name() };
        [name, state.into()].into_iter().chain(metrics.iter().map(score)).collect()
    });
    let headings =
        Vec::from_iter(["Run", "Audit"].into_iter().chain(metrics.iter().map(|it| it.heading())));
    let date = first.provenance.date.as_deref().unwrap_or("no date");
    let commit = first
        .provenance
        .commit
        .as_ref()
        .map_or("no commit".into(), |commit| format!("commit {commit}"));
    format!("{name}: {date}, {commit}\n{}", text_table(&headings, 2, rows))
}
