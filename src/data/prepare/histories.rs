//! Groups rows into learners' histories, and finds repeated rows, which would leak answers.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use crate::data::raw::RawTable;
use crate::dataset::{ABSENT, Names};

/// One learner's row indices in the table, oldest first.
pub struct LearnerRows {
    pub learner: u32,
    pub rows: Vec<u32>,
}

/// Every history, sorted by learner name.
pub fn group_by_learner(table: &RawTable) -> Vec<LearnerRows> {
    let mut by_learner = vec![Vec::new(); table.learners.len()];
    (0..).zip(&table.learner).for_each(|(row, &learner)| by_learner[learner as usize].push(row));
    let histories_of = |(learner, rows)| {
        order_rows(table, rows)
            .into_iter()
            .map(move |rows| LearnerRows { learner: learner as u32, rows })
    };
    let mut histories: Vec<LearnerRows> =
        by_learner.into_par_iter().enumerate().flat_map_iter(histories_of).collect();
    histories.sort_by(|a, b| {
        Names::order(table.learners.name(a.learner), table.learners.name(b.learner))
    });
    histories
}

/// Sorts one learner's rows. Rows from two files form one history only if `order` shows that the
/// later file continues the earlier: otherwise they may be duplicates, or belong to two people.
fn order_rows(table: &RawTable, rows: Vec<u32>) -> Vec<Vec<u32>> {
    let file = |row: u32| table.file_ends.partition_point(|&end| end <= row as usize);
    let order = |row: u32| table.order.get(row as usize);
    let mut histories: Vec<Vec<u32>> = Vec::new();
    for file_rows in rows.chunk_by(|&a, &b| file(a) == file(b)) {
        let mut file_rows = file_rows.to_vec();
        file_rows.sort_by(|&a, &b| order(a).partial_cmp(&order(b)).expect("orders are finite"));
        match histories.last_mut() {
            Some(earlier) if order(earlier[earlier.len() - 1]) < order(file_rows[0]) => {
                earlier.extend(file_rows);
            }
            _ => histories.push(file_rows),
        }
    }
    histories
}

fn same<T: PartialEq>(column: &[T], a: usize, b: usize) -> bool {
    column.get(a) == column.get(b)
}

fn same_answer(table: &RawTable, a: usize, b: usize) -> bool {
    same(&table.columns.correct, a, b) && same(&table.columns.label, a, b)
}

/// Counts duplicate rows: identical rows with the same `order` or, without that column, a history
/// whose second half repeats its first, as when a file is appended to itself.
pub fn count_duplicates(table: &mut RawTable, histories: &[LearnerRows]) {
    /// A history with fewer distinct rows could repeat itself by chance.
    const MIN_DISTINCT_ROWS: usize = 4;
    let columns = &table.columns;
    let content = |&row: &u32| {
        let row = row as usize;
        (columns.concept[row], columns.item.get(row), columns.correct[row], columns.label.get(row))
    };
    let distinct = |rows: &[u32]| rows.iter().map(content).collect::<FxHashSet<_>>().len();
    let duplicates = |LearnerRows { rows, .. }: &LearnerRows| {
        if table.order.is_empty() {
            let (first, second) = rows.split_at(rows.len() / 2);
            let is_copy = first.iter().map(content).eq(second.iter().map(content));
            return if is_copy && distinct(first) >= MIN_DISTINCT_ROWS { first.len() } else { 0 };
        }
        let ties = rows.chunk_by(|&a, &b| same(&table.order, a as usize, b as usize));
        ties.filter(|rows| rows.len() > 1).map(|rows| rows.len() - distinct(rows)).sum()
    };
    let count = histories.par_iter().map(duplicates).sum();
    let text = "{} rows duplicate another row of their learner; if they are copies, a model can \
                read their answers from the originals";
    table.warnings.count(count, text);
}

/// Merges a row into the previous one if it lists another concept of the same question, or, with
/// `collapse`, whenever it has the same item.
///
/// Merging must not depend on the answer. If only rows with the same answer were merged, every
/// remaining repeat would have the opposite answer, which would leak it.
pub fn merge_repeats(table: &mut RawTable, histories: &mut [LearnerRows], collapse: bool) {
    let (mut extra_concepts, mut collapsed, mut repeats) = (0, 0, 0);
    for history in histories {
        let (mut previous, mut kept) = (None, 0);
        history.rows.retain(|&row| {
            let (row, columns) = (row as usize, &table.columns);
            let has_item = columns.item.get(row).is_some_and(|&item| item != ABSENT);
            let before = previous
                .replace(row)
                .filter(|&before| has_item && same(&columns.item, before, row));
            let same_order = |before| !table.order.is_empty() && same(&table.order, before, row);
            match before {
                Some(before) if same_order(before) && !same(&columns.concept, before, row) => {
                    extra_concepts += 1
                }
                Some(_) if collapse => collapsed += 1,
                _ => {
                    repeats +=
                        usize::from(before.is_some_and(|before| same_answer(table, before, row)));
                    kept = row;
                    return true;
                }
            }
            table.add_concept(kept, table.columns.concept[row]);
            false
        });
    }
    let warnings = &mut table.warnings;
    warnings.count(
        extra_concepts,
        "{} rows list a further concept of a question, and are merged into it",
    );
    warnings.count(collapsed, "{} rows repeat the item of the row before, and are merged into it");
    let text = "{} rows repeat the item and answer of the row before; if they are copies, a model \
                can read their answers there, and data.collapse_repeats = true merges them";
    warnings.count(repeats, text);
}
