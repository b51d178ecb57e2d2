//! The experiment that `cb init --data` writes.

use std::fs;
use std::path::Path;

use anyhow::{Context as _, Result};
use serde_json::Value;

use super::new_file::write_new;
use crate::cli::options::EngineArgs;
use crate::config::{self, Document, Origin};
use crate::data::{DataConfig, DataSummary, Line, Proposal, Totals, propose};
use crate::engine::{Engine, interrupt};
use crate::error::{bad_input, require};
use crate::messages::{self, print, printable};
use crate::pipeline::{Context, Datasets};
use crate::plural::count;
use crate::report::{data_sizes, shell_word};

const FILE: &str = "experiment.toml";
/// With fewer learners, holding some out would leave too few to train on.
const FEW_LEARNERS: usize = 10;
/// With fewer, a single test split is too small to tell models apart.
const ENOUGH_LEARNERS: usize = 300;
/// A first experiment on more answers than this would not be quick.
const MAX_ANSWERS: usize = 300_000;

const RUNS: &str = r#"
[[run]]
name = "Concept mean" # each concept's accuracy, whoever answers
set.model.kind = "concept_mean"

[[run]]
name = "BKT" # whether each concept is mastered
set.model.kind = "bkt"

[[run]]
name = "Elo" # ratings of learners and questions
set.model.kind = "elo"

[[run]]
name = "Logistic" # a regression on the learner's record
set.model.kind = "logistic"

[[run]]
name = "Tracer" # usually the most accurate, and the slowest
set.model.kind = "tracer"
"#;

pub fn write(folder: &Path, data: &Path) -> Result<()> {
    let experiment = folder.join(FILE);
    let experiment = experiment.strip_prefix(".").unwrap_or(&experiment);
    let location = data
        .canonicalize()
        .map_err(|error| bad_input!("cannot read {}: {error}", data.display()))?;
    require!(
        experiment.symlink_metadata().is_err(),
        "{} exists; delete it, or name another folder: cb init DIR --data {}",
        experiment.display(),
        shell_word(data)
    );
    let engine = &EngineArgs::default().open(false)?;
    let (mut proposal, summary) = choose(engine, folder, data)?;
    if let Some(Ok(summary)) = &summary {
        add_split(&mut proposal, summary.totals);
    }

    fs::create_dir_all(folder)
        .map_err(|error| bad_input!("cannot write to {}: {error}", folder.display()))?;
    let path = pathdiff::diff_paths(&location, folder.canonicalize()?).unwrap_or(location);
    let path = path.to_str().context("the file's path is not UTF-8")?;
    let section = data_section(&proposal, path, summary.as_ref().and_then(|it| it.as_ref().err()))?;
    let head = "baseline = \"Concept mean\" # every model is compared with this one\n\
                refit = true # after scoring, train each model once more on all the answers";
    write_new(experiment, &format!("{head}\n\n{section}{RUNS}"))?;

    print(format!("{} is read as {}:\n\n{section}", data.display(), proposal.layout))?;
    let file = shell_word(experiment);
    let Some(Ok(summary)) = summary else {
        messages::log(&format!(
            "warning: {} cannot run until its TODO is settled",
            experiment.display()
        ));
        return print(format!(
            "Wrote {}. Edit it, and then:\n\n  cb run {file}",
            experiment.display()
        ));
    };
    summary.messages().for_each(|line| messages::log(&line));
    let check = if section.contains("CHECK:") { " Look at its lines marked CHECK." } else { "" };
    print(format!(
        "It has {} Wrote {}.{check} Next:\n\n  \
         cb run {file}          # which model predicts best\n  \
         cb data report {file}  # which concepts and questions need attention",
        data_sizes(&summary),
        experiment.display(),
    ))
}

/// How to read the data, and what came of trying that if nothing is left open.
fn choose(
    engine: &Engine,
    folder: &Path,
    data: &Path,
) -> Result<(Proposal, Option<Result<DataSummary>>)> {
    let table = propose(data).and_then(|proposal| {
        if let Some((name, text)) = &proposal.mapping {
            write_new(&folder.join(name), text)?;
        }
        let summary = proposal.is_complete().then(|| read(engine, &proposal, folder, data));
        Ok((proposal, summary))
    });
    if !matches!(&table, Ok((_, Some(_)))) {
        let sequences = Proposal::new("learners' sequences of answers", "sequences");
        if let Ok(summary) = read(engine, &sequences, folder, data) {
            return Ok((sequences, Some(Ok(summary))));
        }
    }
    interrupt::check()?;
    table
}

fn read(engine: &Engine, proposal: &Proposal, folder: &Path, data: &Path) -> Result<DataSummary> {
    let mut settings = Vec::from_iter(proposal.settings());
    settings.push(("path", data.to_string_lossy().into()));
    if let Some((name, _)) = &proposal.mapping {
        settings.push(("mapping", folder.join(name).to_string_lossy().into()));
    }
    let layer = |(key, value)| {
        Document::literal(value, Origin::Flag(FILE.into())).nested(&format!("data.{key}"))
    };
    let layers = Vec::from_iter(settings.into_iter().map(layer));
    let config = DataConfig::load(&config::merge(&layers)?.get("data"))?;
    Ok(Datasets::new(Context::local(engine)).unsplit(&config)?.summary)
}

fn add_split(proposal: &mut Proposal, Totals { learners, answers, median_length, .. }: Totals) {
    let some = count(learners, "learner");
    match learners {
        _ if proposal.has("columns.split") => {}
        ..FEW_LEARNERS if learners < 3 || median_length >= 20 => {
            proposal.set(
                "split",
                "time",
                format!("with only {some}, the last answers are the test"),
            );
        }
        ..ENOUGH_LEARNERS => {
            proposal.set(
                "rotate",
                true,
                format!("with {some}, each is tested once, by a model that never saw them"),
            );
            if learners < 5 {
                proposal.set("folds", learners, "");
            }
        }
        _ => proposal.set(
            "split",
            "learner",
            "15% of the learners choose settings, and another 15% are the test",
        ),
    }
    let sample = (learners * MAX_ANSWERS / answers).max(ENOUGH_LEARNERS);
    if sample < learners {
        proposal.set(
            "max_learners",
            sample,
            "a sample, for a quick first result; delete this line to use all",
        );
    }
}

fn data_section(proposal: &Proposal, path: &str, error: Option<&anyhow::Error>) -> Result<String> {
    let comments =
        |text: &str| String::from_iter(printable(text).lines().map(|line| format!("# {line}\n")));
    let setting =
        |key: &str, value: &Value| anyhow::Ok(format!("{key} = {}", toml::Value::try_from(value)?));
    let mut text = format!("[set.data]\n{}\n", setting("path", &path.into())?);
    for Line { key, value, comment } in &proposal.lines {
        text += &match value {
            Some(value) if comment.is_empty() => setting(key, value)? + "\n",
            Some(value) => format!("{} {}", setting(key, value)?, comments(comment)),
            None => format!("# {key} = \"\" {}", comments(&format!("TODO: {comment}"))),
        };
    }
    if !proposal.unread.is_empty() {
        text += &comments(&format!(
            "Not read: {:?}. List a column under columns.extra if it is known before the answer,\n\
             under columns.after if it is known only afterwards, or under columns.groups to score each of its values.",
            proposal.unread
        ));
    }
    Ok(text + &error.map(|error| comments(&format!("TODO: {error:#}"))).unwrap_or_default())
}
