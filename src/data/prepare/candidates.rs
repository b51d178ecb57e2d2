//! Adds the candidates of `cb predict` to their learners' histories.

use std::collections::BTreeMap;

use super::histories::LearnerRows;
use crate::data::raw::RawTable;

/// The learner of each candidate. Candidates are the table's last rows.
pub struct CandidateRows {
    first: usize,
    learners: Vec<u32>,
}

impl CandidateRows {
    /// Hides the candidates, so that they are not ordered or merged like answers.
    pub fn detach(table: &mut RawTable) -> Self {
        let first = table.answers();
        table.order.truncate(first);
        Self { first, learners: table.learner.split_off(first) }
    }

    /// Appends each candidate to its learner's history, and drops the histories without any.
    pub fn attach(self, table: &mut RawTable, histories: Vec<LearnerRows>) -> Vec<LearnerRows> {
        let mut answers = BTreeMap::from_iter(
            histories.into_iter().map(|history| (history.learner, history.rows)),
        );
        let mut candidates = BTreeMap::<u32, Vec<u32>>::new();
        for (row, &learner) in (self.first as u32..).zip(&self.learners) {
            candidates.entry(learner).or_default().push(row);
        }
        table.learner.extend(self.learners);

        let history = |(learner, candidates): (u32, Vec<u32>)| {
            let mut rows = answers.remove(&learner).unwrap_or_default();
            let text = "{} [learner has|learners have] no answers in the input, and [is scored as a new learner|are scored as new learners]";
            table.notes.count(rows.is_empty().into(), text);
            let time = |&row: &u32| table.columns.time.get(row as usize);
            let early = candidates.iter().filter(|row| time(row) < rows.last().and_then(time));
            let text = "{} [candidate has|candidates have] an earlier `time` than [its|their] learner's last answer, and \
                        [is|are] still scored as the next question; is `time` written as in the input?";
            table.warnings.count(early.count(), text);
            rows.extend(candidates);
            LearnerRows { learner, rows }
        };
        candidates.into_iter().map(history).collect()
    }
}
