//! Features of the `user` context from the columns that are known only after the answer, such as
//! response time. They summarise the learner's earlier rows, never the row being predicted.

use rustc_hash::FxHashMap;

use super::feature::FeatureGroup::User;
use super::sink::{Sink, put};
use crate::question::{Answer, ConceptId, Question};

/// One column's values so far, on a logarithmic scale, since times and counts have long tails.
#[derive(Clone, Copy)]
struct RunningValues {
    last: f32,
    sum: f64,
    count: u32,
}

impl Default for RunningValues {
    fn default() -> Self {
        Self { last: f32::NAN, sum: 0.0, count: 0 }
    }
}

impl RunningValues {
    fn observe(&mut self, value: f32) {
        self.last = value.abs().ln_1p().copysign(value);
        if !value.is_nan() {
            self.sum += f64::from(self.last);
            self.count += 1;
        }
    }

    /// NaN until there is a value.
    fn mean(&self) -> f32 {
        (self.sum / f64::from(self.count)) as f32
    }
}

/// One learner's earlier values of each `after` column.
pub struct AfterHistory<'a>(Vec<ColumnHistory<'a>>);

struct ColumnHistory<'a> {
    name: &'a str,
    overall: RunningValues,
    concepts: FxHashMap<ConceptId, RunningValues>,
}

impl<'a> AfterHistory<'a> {
    pub fn new(columns: &'a [String]) -> Self {
        let empty = |name: &'a String| ColumnHistory {
            name,
            overall: RunningValues::default(),
            concepts: FxHashMap::default(),
        };
        Self(columns.iter().map(empty).collect())
    }

    pub fn emit(&self, concept: ConceptId, sink: &mut impl Sink) {
        for ColumnHistory { name, overall, concepts } in &self.0 {
            let on_concept = concepts.get(&concept).copied().unwrap_or_default();
            put!(sink, User;
                "last_of_{name}" = overall.last,
                "mean_of_{name}" = overall.mean(),
                "concept_last_of_{name}" = on_concept.last,
                "concept_mean_of_{name}" = on_concept.mean(),
            );
        }
    }

    pub fn observe(&mut self, question: &Question, answer: Answer) {
        for (column, &value) in self.0.iter_mut().zip(answer.after) {
            column.overall.observe(value);
            for &member in question.members {
                column.concepts.entry(member).or_default().observe(value);
            }
        }
    }
}
