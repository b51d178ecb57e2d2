//! Features of the `user` context from the columns that are known only after the answer, such as
//! response time. They summarise the learner's earlier rows, never the row being predicted.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::feature::FeatureGroup::User;
use super::sink::{Sink, put};
use crate::math::ln_1p;
use crate::question::{Answer, ConceptId, Question};

/// One column's values so far, on a logarithmic scale, since times and counts have long tails.
#[derive(Clone, Copy, Serialize, Deserialize)]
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
        self.last = ln_1p(value.abs()).copysign(value);
        if !value.is_nan() {
            self.sum += f64::from(self.last);
            self.count = self.count.saturating_add(1);
        }
    }

    /// NaN until there is a value.
    fn mean(&self) -> f32 {
        (self.sum / f64::from(self.count)) as f32
    }
}

/// One learner's earlier values of each `after` column.
#[derive(Default, Serialize, Deserialize)]
pub struct AfterHistory(Vec<ColumnHistory>);

#[derive(Default, Serialize, Deserialize)]
struct ColumnHistory {
    overall: RunningValues,
    concepts: FxHashMap<ConceptId, RunningValues>,
}

impl AfterHistory {
    pub fn emit(&self, names: &[String], concept: ConceptId, sink: &mut impl Sink) {
        let empty = ColumnHistory::default();
        for (index, name) in names.iter().enumerate() {
            let ColumnHistory { overall, concepts } = self.0.get(index).unwrap_or(&empty);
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
        self.0.resize_with(answer.after.len(), ColumnHistory::default);
        for (column, &value) in self.0.iter_mut().zip(answer.after) {
            column.overall.observe(value);
            for &member in question.members {
                column.concepts.entry(member).or_default().observe(value);
            }
        }
    }
}
