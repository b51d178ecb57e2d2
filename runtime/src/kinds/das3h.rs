//! DAS3H's inputs: a learner's attempts and successes on each concept, in windows of time.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::sparse::{HistoryEncoder, SparseRow};
use crate::features::log_count;
use crate::question::{ConceptId, Question};

const DAY: f64 = 86_400.0;
/// The lengths of the time windows, in seconds.
const WINDOWS: [f64; 5] = [DAY / 24.0, DAY, 7.0 * DAY, 30.0 * DAY, f64::INFINITY];

/// For each concept, the times of the learner's attempts and those of their successes, ascending.
#[derive(Default, Serialize, Deserialize)]
pub struct PastTimes(FxHashMap<ConceptId, [Vec<f64>; 2]>);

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
