//! Groups rows into learners' histories, oldest first.

use rayon::prelude::*;

use crate::data::raw::RawTable;
use crate::dataset::StringTable;

/// One learner's row indices in the table, oldest first.
pub struct LearnerRows {
    pub learner: u32,
    pub rows: Vec<u32>,
}

impl LearnerRows {
    /// Each row but the last, with the row after it.
    pub fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        self.rows.windows(2).map(|pair| (pair[0] as usize, pair[1] as usize))
    }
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
        StringTable::order(table.learners.name(a.learner), table.learners.name(b.learner))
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

/// Counts the rows at which `time` runs backwards although `order` does not.
pub fn check_times(table: &mut RawTable, histories: &[LearnerRows]) {
    let time = &table.columns.time;
    if time.is_empty() || table.order.is_empty() {
        return;
    }
    let pairs = histories.iter().flat_map(LearnerRows::pairs);
    let backwards = pairs.filter(|&(before, row)| time[row] < time[before]).count();
    let text = "{} [row has|rows have] an earlier `time` than the row before [it|them] in `order`; `order` is \
                used, so remove it from `columns` if `time` is right";
    table.notes.count(backwards, text);
}
