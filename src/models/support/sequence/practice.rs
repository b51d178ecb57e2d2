//! How each question follows on the learner's earlier answers, in their whole history.

use rustc_hash::FxHashMap;

use crate::dataset::{ConceptId, Split};

/// A pause is in seconds, and is 0 if nothing came before or the data has no times. Those of a
/// question with several members are their geometric means.
#[derive(Clone, Copy, Default)]
pub struct Practice {
    /// Since the last answer.
    pub pause: f32,
    /// Since the last answer on the concept.
    pub concept_pause: f32,
    /// The number of earlier answers on the concept.
    pub concept_answers: f32,
}

impl Practice {
    pub fn of_rows(split: &Split) -> Vec<Self> {
        let mut rows = Vec::with_capacity(split.rows());
        for history in split.histories() {
            let mut last_time = None;
            let mut concepts = FxHashMap::<ConceptId, (Option<f64>, u32)>::default();
            for (question, answer) in history.steps() {
                let since = |then: Option<f64>| {
                    question.time.zip(then).map_or(0.0, |(now, then)| (now - then).max(0.0))
                };
                let mean = |value: &dyn Fn((Option<f64>, u32)) -> f64| {
                    let of_member =
                        |member| value(concepts.get(&member).copied().unwrap_or_default()).ln_1p();
                    question.mean_over_members(of_member).exp_m1() as f32
                };
                rows.push(Self {
                    pause: since(last_time) as f32,
                    concept_pause: mean(&|(time, _)| since(time)),
                    concept_answers: mean(&|(_, answers)| answers.into()),
                });
                if answer.is_some() {
                    last_time = question.time;
                    for &member in question.members {
                        let (time, answers) = concepts.entry(member).or_default();
                        (*time, *answers) = (question.time, *answers + 1);
                    }
                }
            }
        }
        rows
    }
}
