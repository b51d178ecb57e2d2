//! DAS3H (Choffin et al., 2019): <https://arxiv.org/abs/1905.06873>
//!
//! The paper's weight for each learner is left out, since a held-out learner would have none.

use anyhow::Result;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::Positive;
use crate::dataset::{ConceptId, Question};
use crate::features::log_count;
use crate::models::api::{Fit, FitMethod, Model, Needs, Predictor, Saved};
use crate::models::parameters::Parameters;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::sparse::{self, HistoryEncoder, SparseRow};

register!("das3h" => Das3h);

const DAY: f64 = 86_400.0;
/// The lengths of the time windows, in seconds.
const WINDOWS: [f64; 5] = [DAY / 24.0, DAY, 7.0 * DAY, 30.0 * DAY, f64::INFINITY];

/// A logistic regression on the item, and on recent attempts and successes at its concepts.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Das3h {
    /// The penalty on the squared weights of concepts and items: scikit-learn's `1 / C`.
    l2: Positive,
}

impl Default for Das3h {
    fn default() -> Self {
        Self { l2: Positive(4.0) }
    }
}

/// For each concept, the times of the learner's attempts and those of their successes, ascending.
#[derive(Default)]
struct PastTimes(FxHashMap<ConceptId, [Vec<f64>; 2]>);

impl HistoryEncoder for PastTimes {
    const GLOBAL_INPUTS: &[&str] = &[];
    const CONCEPT_INPUTS: &[&str] = &[
        "weight",
        "attempts_hour",
        "attempts_day",
        "attempts_week",
        "attempts_month",
        "attempts_ever",
        "successes_hour",
        "successes_day",
        "successes_week",
        "successes_month",
        "successes_ever",
    ];

    fn encode(&self, question: &Question, row: &mut SparseRow) {
        let now = question.time.unwrap_or_default();
        for &member in question.members {
            let mut inputs = vec![1.0];
            for times in self.0.get(&member).into_iter().flatten() {
                inputs.extend(WINDOWS.map(|window| {
                    let older = times.partition_point(|&time| now - time > window);
                    log_count((times.len() - older) as u32)
                }));
            }
            row.concept(member, &inputs);
        }
        row.item(question.item);
    }

    fn observe(&mut self, question: &Question, correct: bool) {
        let now = question.time.unwrap_or_default();
        // Where `order` is mapped too, times may run backwards.
        let insert =
            |times: &mut Vec<f64>| times.insert(times.partition_point(|&time| time <= now), now);
        for &member in question.members {
            let [attempts, successes] = self.0.entry(member).or_default();
            insert(attempts);
            if correct {
                insert(successes);
            }
        }
    }
}

impl Model for Das3h {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::default().log("model.l2", 0.03..=100.0)
    }

    fn needs(&self) -> Needs {
        Needs {
            members: true,
            candidates: true,
            items: true,
            time: true,
            ..FitMethod::Solver.into()
        }
    }

    fn memory(&self, rows: usize, _inputs: usize) -> usize {
        sparse::memory::<PastTimes>(rows)
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        sparse::fit::<PastTimes>(fit, self.l2.0)
    }

    fn load(&self, saved: &Saved) -> Result<Box<dyn Predictor + '_>> {
        sparse::load::<PastTimes>(saved)
    }

    fn parameters(&self, saved: &Saved) -> Result<Parameters> {
        sparse::parameters::<PastTimes>(saved)
    }
}
