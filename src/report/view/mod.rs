//! The results as every renderer shows them: chosen, ordered and formatted once.

mod details;
mod figures;
mod scores;

use serde::Serialize;
use serde_json::Value;

pub use self::details::Details;
pub use self::scores::{Cell, Table};
use super::results::{Audit, Results, RunResult, Status};
use crate::eval::Metric;

const SIMULATED: &str = "The data is simulated. These scores say nothing about real learners.";

fn heading(metric: Metric) -> &'static str {
    match metric {
        Metric::McAccuracy => "Choice acc.",
        Metric::McIncorrectAccuracy => "On wrong",
        Metric::McDistractorAccuracy => "Which wrong",
        Metric::MacroAccuracy => "Macro acc.",
        Metric::ErrorAp => "Error AP",
        Metric::Auc => "AUC",
        Metric::Accuracy => "Accuracy",
        Metric::Brier => "Brier",
        Metric::LogLoss => "Log loss",
        Metric::McLogLoss => "Choice loss",
        Metric::Ece => "ECE",
        Metric::Top1Accuracy => "Top-1",
        Metric::Top5Accuracy => "Top-5",
        Metric::OptionAccuracy => "Among options",
    }
}

/// What needs `results.json` alone.
#[derive(Serialize)]
pub struct View {
    pub title: String,
    pub version: String,
    /// What to say if the data is simulated.
    pub simulated: Option<&'static str>,
    pub data: String,
    pub warnings: Vec<String>,
    pub tables: Vec<Table>,
    /// Runs that failed, were skipped or leak, and trials that failed.
    pub problems: Vec<Remark>,
    /// What validation chose, and how language models replied.
    pub notes: Vec<String>,
    /// Which runs' differences leave out the luck of the seed, if any do.
    pub one_seed: Option<String>,
}

#[derive(Serialize)]
pub struct Remark {
    pub name: String,
    pub status: &'static str,
    pub reason: String,
}

impl View {
    pub fn new(results: &Results) -> Self {
        let Results { data, runs, .. } = results;
        let [rows, learners] = [data.rows, data.learners]
            .map(|counts| [counts.train, counts.val, counts.test].map(thousands));
        let choice = |run: &RunResult| {
            (!run.selected.is_empty())
                .then(|| format!("{}: validation chose {}", run.name, assignments(&run.selected)))
        };
        let compared = runs.iter().filter(|run| !run.standing.versus_best.is_empty());
        let has_one =
            |run: &&RunResult| run.test(Metric::Accuracy).is_some_and(|own| own.values.len() == 1);
        let (single, several): (Vec<_>, Vec<_>) = compared.partition(has_one);
        let who = if several.is_empty() {
            "Each run has".into()
        } else {
            format!("{} runs have", single.len())
        };
        Self {
            title: results.experiment.clone(),
            version: results.version.clone(),
            simulated: data.simulated.then_some(SIMULATED),
            data: format!(
                "{} training, {} validation and {} test answers, from {}, {} and {} learners.",
                rows[0], rows[1], rows[2], learners[0], learners[1], learners[2],
            ),
            warnings: data.warnings.clone(),
            tables: scores::tables(results),
            problems: runs.iter().flat_map(problems).collect(),
            notes: runs.iter().filter_map(choice).chain(runs.iter().filter_map(replies)).collect(),
            one_seed: (!single.is_empty()).then(|| {
                format!("{who} one seed only, so differences leave out the variance between seeds.")
            }),
        }
    }
}

fn problems(run: &RunResult) -> Vec<Remark> {
    let status = if run.audit == Audit::Leaks { run.audit.name() } else { run.status.name() };
    let own = run.reason.clone().map(|reason| Remark { name: run.name.clone(), status, reason });
    let failed = run
        .trials
        .iter()
        .filter(|trial| trial.status == Status::Failed && trial.reason != run.reason);
    let trials = failed.filter_map(|trial| {
        let name = format!("{} with {}", run.name, assignments(&trial.params));
        Some(Remark { name, status: trial.status.name(), reason: trial.reason.clone()? })
    });
    own.into_iter().chain(trials).collect()
}

fn replies(run: &RunResult) -> Option<String> {
    let tally = run.replies.as_ref()?;
    Some(format!(
        "{}: {} replies gave probabilities and {} only an answer; {} refused, {} empty, {} cut off and \
         {} unparsed count as a uniform guess. They took {} input and {} output tokens of {}",
        run.name,
        tally.from_logprobs,
        tally.from_text,
        tally.refused,
        tally.empty,
        tally.cut_off,
        tally.unparsed,
        thousands(tally.input_tokens),
        thousands(tally.output_tokens),
        if tally.models.is_empty() {
            "an unnamed model".into()
        } else {
            Vec::from_iter(tally.models.clone()).join(", ")
        },
    ))
}

fn assignments<'a>(params: impl IntoIterator<Item = (&'a String, &'a Value)>) -> String {
    params.into_iter().map(|(key, value)| format!("{key} = {value}")).collect::<Vec<_>>().join(", ")
}

fn thousands(number: usize) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", thousands(number / 1000), number % 1000)
    }
}
