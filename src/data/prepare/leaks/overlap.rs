//! Finds answers that are in the files of two splits.

use std::iter::zip;

use anyhow::Result;

use super::agreement::{Agreement, Pair};
use super::copies::same_question;
use super::leak::{Finding, Leak, LeakKind};
use crate::data::prepare::histories::LearnerRows;
use crate::data::raw::RawTable;

/// A learner has a history for each file that does not continue the one before. Two people may have
/// one name, but they do not give the same answers.
pub fn check(
    table: &RawTable,
    histories: &[LearnerRows],
    is_overruled: bool,
) -> Result<Option<Leak>> {
    let shared_start = |earlier: &LearnerRows, later: &LearnerRows| {
        let pairs = zip(&earlier.rows, &later.rows).map(|(&original, &row)| Pair { original, row });
        let pairs = pairs
            .take_while(|pair| same_question(table, pair.original as usize, pair.row as usize));
        Agreement::in_history(table, &earlier.rows, &Vec::from_iter(pairs))
    };
    let namesakes = zip(histories, histories.iter().skip(1));
    let found: Agreement = namesakes
        .filter(|(earlier, later)| earlier.learner == later.learner && earlier.rows.len() > 1)
        .map(|(earlier, later)| shared_start(earlier, later))
        .sum();
    let what = "of one split's file are in another's too, with the same learner and answer";
    let finding = Finding::in_rows(
        LeakKind::SplitsOverlap,
        found.agreeing(),
        what,
        "columns.drop_duplicates",
    );
    (found.are_copies() || found.is_exact())
        .then(|| finding.refuse("remove them from one of the files", is_overruled))
        .transpose()
}
