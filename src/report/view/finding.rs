//! The few sentences that a report opens with.

use std::path::Path;

use serde::Serialize;

use super::format::separated_count;
use crate::eval::{Metric, PairedComparison};
use crate::report::benchmark::Benchmark;
use crate::report::escape::shell_word;
use crate::report::results::{Results, RunResult};

/// With fewer test learners, the intervals are unreliable.
pub const FEW_LEARNERS: usize = 20;
/// Runs that tie although they could differ by this much AUC have not been told apart.
const LARGE_DIFFERENCE: f64 = 0.03;

#[derive(Serialize)]
pub struct Finding {
    pub text: String,
    pub next: Option<NextStep>,
}

#[derive(Serialize)]
pub struct NextStep {
    pub purpose: &'static str,
    pub command: String,
}

impl Finding {
    /// `out` is the results folder. `None` if no run is ranked.
    pub fn new(results: &Results, out: &Path) -> Option<Self> {
        let test_set = results.main_test_set();
        let is_ranked =
            |run: &&RunResult| run.rank.is_some() && run.test_set.as_deref() == test_set;
        let runs = Vec::from_iter(results.runs.iter().filter(is_ranked));
        let best = *runs.iter().min_by_key(|run| run.rank)?;
        let rivals = Vec::from_iter(runs.into_iter().filter(|run| run.name != best.name));
        let (name, auc) = (&best.name, best.test_score(Metric::Auc)?.mean);
        let saved = |run: &RunResult| {
            model_folder(run, out).map(|it| format!(", and is saved in {it}")).unwrap_or_default()
        };

        let mut sentences = Vec::new();
        let mut chosen = best;
        if let Some(reason) = doubt(results, best, &rivals) {
            sentences
                .push(format!("There is too little data to tell which model is best: {reason}."));
            sentences.push(format!("{name} has the highest test AUC, {auc:.3}{}.", saved(best)));
        } else if rivals.is_empty() {
            sentences.push(format!(
                "{name}, the only ranked model, has a test AUC of {auc:.3}{}.",
                saved(best)
            ));
        } else {
            sentences
                .push(format!("{name} predicts best, with a test AUC of {auc:.3}{}.", saved(best)));
            let tied = Vec::from_iter(rivals.iter().copied().filter(|run| is_tied(run)));
            let cost = |run: &RunResult| run.cost.fit_cpu_seconds.unwrap_or(f64::INFINITY);
            let cheapest = tied.iter().copied().min_by(|a, b| cost(a).total_cmp(&cost(b)));
            sentences.push(match cheapest.filter(|run| cost(run) < cost(best)) {
                Some(run) => {
                    chosen = run;
                    let [low, _] = versus_best(run)?.estimate.ci95;
                    format!(
                        "{} is the cheapest to train that is not significantly worse (AUC {:.3}, at most {:.3} lower){}.",
                        run.name,
                        run.test_score(Metric::Auc)?.mean,
                        -low,
                        saved(run)
                    )
                }
                None if tied.is_empty() => "Every other model is significantly worse.".into(),
                None => "Every model that is cheaper to train is significantly worse.".into(),
            });
        }
        let start = if results.data.simulated { "The data is simulated. " } else { "" };
        Some(Self {
            text: format!("{start}{}", sentences.join(" ")),
            next: NextStep::new(chosen, out),
        })
    }

    /// `None` unless several runs are ranked on every data set.
    pub fn of_benchmark(benchmark: &Benchmark) -> Option<Self> {
        let [(first, rank), (second, next_rank), ..] = &benchmark.complete_ranking()[..] else {
            return None;
        };
        let metric = benchmark.metrics()[0];
        let results = benchmark.columns.iter().filter_map(|column| column.run(first));
        let ties = results.filter_map(|run| run.comparisons.versus_best.get(&metric));
        let text = format!(
            "{first} has the best mean rank by {}, {rank:.2}, and {second} has {next_rank:.2}. {first} is \
             best, or not significantly worse than the best, on {} of {}. Each data set's own report \
             names the model to use there.",
            metric.heading(),
            ties.filter(|comparison| !comparison.estimate.is_significant).count(),
            separated_count(benchmark.ranked_datasets(), "data set"),
        );
        Some(Self { text, next: None })
    }
}

fn versus_best(run: &RunResult) -> Option<&PairedComparison<String>> {
    run.comparisons.versus_best.get(&Metric::Auc)
}

fn is_tied(run: &RunResult) -> bool {
    versus_best(run).is_some_and(|comparison| !comparison.estimate.is_significant)
}

/// Why the scores do not show which run is best, if they do not.
fn doubt(results: &Results, best: &RunResult, rivals: &[&RunResult]) -> Option<String> {
    let learners = results.data.learners.test;
    let may_be_far_behind = |run: &&RunResult| {
        versus_best(run).is_some_and(|comparison| comparison.estimate.ci95[0] < -LARGE_DIFFERENCE)
    };
    if learners < FEW_LEARNERS {
        Some(format!("the test has only {}", separated_count(learners, "learner")))
    } else if best.test_score(Metric::Auc)?.ci95.is_none_or(|[low, _]| low <= 0.5) {
        Some("none predicts significantly better than chance".into())
    } else if rivals.iter().all(|run| is_tied(run)) && rivals.iter().any(may_be_far_behind) {
        Some("no difference is significant, although some could be large".into())
    } else {
        None
    }
}

/// The refitted model, or else that of the first fold and seed.
fn model_folder(run: &RunResult, out: &Path) -> Option<String> {
    Some(shell_word(&out.join(run.final_model.as_ref().or(run.models.first())?)))
}

impl NextStep {
    fn new(run: &RunResult, out: &Path) -> Option<Self> {
        let model = model_folder(run, out).filter(|_| run.replies.is_none())?;
        let setting = |key: &str| run.config.get(key)?.as_str();
        let own_table = setting("data.path").filter(|_| {
            setting("data.format") == Some("table") && setting("data.dataset").is_none()
        });
        let (purpose, command) = match own_table.map(|path| shell_word(path.as_ref())) {
            Some(input) => (
                "To see what each learner knows",
                format!("cb trace --model {model} --input {input} --output class.svg"),
            ),
            None if cb_runtime::kinds::names().contains(&&*run.kind) => {
                ("To use it in an app", format!("cb export --model {model} --output model.cbm"))
            }
            None => (
                "To apply it to new answers",
                format!("cb predict --model {model} --input FILE --output scored.csv"),
            ),
        };
        Some(Self { purpose, command })
    }
}
