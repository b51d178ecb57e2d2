//! The results as every renderer shows them: chosen, ordered and formatted once.

mod details;
mod figures;
mod grids;
mod scores;

use serde::Serialize;
use serde_json::Value;

pub use self::details::Details;
pub use self::scores::{Cell, Table};
use super::results::{AuditStatus, Results, RunResult, RunStatus};
use crate::eval::Metric;

const SIMULATED: &str = "The data is simulated. These scores say nothing about real learners.";

/// A metric's heading, and what it means.
fn term(metric: Metric) -> [&'static str; 2] {
    match metric {
        Metric::McAccuracy => ["Choice acc.", "How often the likeliest option is the pick."],
        Metric::McIncorrectAccuracy => ["On wrong", "Choice accuracy on the wrong answers alone."],
        Metric::McDistractorAccuracy => {
            ["Which wrong", "Told that the answer is wrong, how often it names the pick."]
        }
        Metric::MacroAccuracy => ["Macro acc.", "The mean of the recalls for right and wrong."],
        Metric::ErrorAp => ["Error AP", "Average precision at finding wrong answers."],
        Metric::Auc => ["AUC", "How often a right answer is rated above a wrong one."],
        Metric::Accuracy => ["Accuracy", "How often right or wrong is called correctly."],
        Metric::Brier => ["Brier", "The mean squared error of the chance of being right."],
        Metric::LogLoss => ["Log loss", "The cross-entropy of right or wrong, in nats."],
        Metric::McLogLoss => ["Choice loss", "The cross-entropy of the pick, in nats."],
        Metric::Ece => ["ECE", "Calibration error over 15 bins."],
        Metric::Top1Accuracy => ["Top-1", "How often the photo's species is the likeliest."],
        Metric::Top5Accuracy => ["Top-5", "How often it is among the five likeliest."],
        Metric::OptionAccuracy => ["Among options", "How often it leads the options shown."],
    }
}

fn heading(metric: Metric) -> &'static str {
    term(metric)[0]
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
    /// Each of their headings, and what it means.
    glossary: Vec<[&'static str; 2]>,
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
        let few = match data.learners.test {
            1 => Some(
                "With one test learner there are no intervals, and no run can be told from another"
                    .into(),
            ),
            count @ 2..20 => {
                Some(format!("With only {count} test learners, the intervals are rough"))
            }
            _ => None,
        };
        let compared = runs.iter().filter(|run| !run.comparisons.versus_best.is_empty());
        let has_one = |run: &&RunResult| {
            run.replies.is_some()
                || run.test_score(Metric::Accuracy).is_some_and(|own| own.values.len() == 1)
        };
        let (single, several): (Vec<_>, Vec<_>) = compared.partition(has_one);
        let who = if several.is_empty() {
            "Each run had".into()
        } else {
            format!("Of the runs, {} had", single.len())
        };
        let tables = scores::tables(results);
        let is_shown =
            |[name, _]: &[&str; 2]| tables.iter().any(|table| table.headings.contains(name));
        Self {
            title: results.experiment.clone(),
            version: results.version.clone(),
            simulated: data.simulated.then_some(SIMULATED),
            data: format!(
                "{} training, {} validation and {} test answers, from {}, {} and {} learners.",
                rows[0], rows[1], rows[2], learners[0], learners[1], learners[2],
            ),
            warnings: data.warnings.clone(),
            glossary: Metric::ALL.map(term).into_iter().filter(is_shown).collect(),
            tables,
            problems: runs.iter().flat_map(problems).collect(),
            notes: few
                .into_iter()
                .chain(runs.iter().filter_map(choice))
                .chain(runs.iter().filter_map(replies))
                .collect(),
            one_seed: (!single.is_empty()).then(|| {
                format!("{who} one seed only, so differences leave out the variance between seeds.")
            }),
        }
    }
}

fn problems(run: &RunResult) -> Vec<Remark> {
    let status = if run.audit == AuditStatus::Leaks { run.audit.name() } else { run.status.name() };
    let own = run.reason.clone().map(|reason| Remark { name: run.name.clone(), status, reason });
    let failed = run
        .trials
        .iter()
        .filter(|trial| trial.status == RunStatus::Failed && trial.reason != run.reason);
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
