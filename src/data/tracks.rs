//! Puts rows into histories, and looks for the repeats that would let a model read an answer.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::sheet::Sheet;
use crate::dataset::{ABSENT, Names};

/// One learner's rows of the sheet, oldest first.
pub struct Track {
    pub learner: u32,
    pub rows: Vec<u32>,
}

/// Every history, in the order of the learners' names.
pub fn tracks(sheet: &Sheet) -> Vec<Track> {
    let mut by_learner = vec![Vec::new(); sheet.learners.len()];
    (0..).zip(&sheet.learner).for_each(|(row, &learner)| by_learner[learner as usize].push(row));
    let pieces = |(learner, rows)| {
        order_rows(sheet, rows).into_iter().map(move |rows| Track { learner: learner as u32, rows })
    };
    let mut tracks: Vec<Track> =
        by_learner.into_par_iter().enumerate().flat_map_iter(pieces).collect();
    tracks.sort_by(|a, b| {
        Names::order(sheet.learners.name(a.learner), sheet.learners.name(b.learner))
    });
    tracks
}

/// Orders one learner's rows. Those from two files make one history only if `order` shows that
/// the later file goes on where the earlier ends: otherwise they may be copies, or two people's.
fn order_rows(sheet: &Sheet, rows: Vec<u32>) -> Vec<Vec<u32>> {
    let file = |row: u32| sheet.file_ends.partition_point(|&end| end <= row as usize);
    let order = |row: u32| sheet.order.get(row as usize);
    let mut histories: Vec<Vec<u32>> = Vec::new();
    for piece in rows.chunk_by(|&a, &b| file(a) == file(b)) {
        let mut piece = piece.to_vec();
        piece.sort_by(|&a, &b| order(a).partial_cmp(&order(b)).expect("orders are finite"));
        match histories.last_mut() {
            Some(earlier) if order(earlier[earlier.len() - 1]) < order(piece[0]) => {
                earlier.extend(piece);
            }
            _ => histories.push(piece),
        }
    }
    histories
}

fn same<T: PartialEq>(column: &[T], a: usize, b: usize) -> bool {
    column.get(a) == column.get(b)
}

fn same_answer(sheet: &Sheet, a: usize, b: usize) -> bool {
    same(&sheet.columns.correct, a, b) && same(&sheet.columns.label, a, b)
}

/// Counts the rows that copy another: one of the same moment or, without `order`, one a whole
/// history earlier, as when a file is appended to itself.
pub fn count_duplicates(sheet: &mut Sheet, tracks: &[Track]) {
    /// A shorter or plainer history could repeat itself by chance.
    const FEWEST_DISTINCT: usize = 4;
    let columns = &sheet.columns;
    let content = |&row: &u32| {
        let row = row as usize;
        (columns.concept[row], columns.item.get(row), columns.correct[row], columns.label.get(row))
    };
    let distinct = |rows: &[u32]| rows.iter().map(content).collect::<FxHashSet<_>>().len();
    let duplicates = |Track { rows, .. }: &Track| {
        if sheet.order.is_empty() {
            let (first, second) = rows.split_at(rows.len() / 2);
            let is_copy = first.iter().map(content).eq(second.iter().map(content));
            return if is_copy && distinct(first) >= FEWEST_DISTINCT { first.len() } else { 0 };
        }
        let moments = rows.chunk_by(|&a, &b| same(&sheet.order, a as usize, b as usize));
        moments.filter(|rows| rows.len() > 1).map(|rows| rows.len() - distinct(rows)).sum()
    };
    let count = tracks.par_iter().map(duplicates).sum();
    let text = "{} rows duplicate another row of their learner; if they are copies, a model can \
                read their answers from the originals";
    sheet.warnings.count(count, text);
}

/// Merges a row into the one before if it lists a further concept of the same question, or, with
/// `collapse`, whenever it has the same item.
///
/// The answer must have no say in this. If only rows with the same answer were merged, every
/// repeat that was left would betray that its answer is the other one.
pub fn merge_repeats(sheet: &mut Sheet, tracks: &mut [Track], collapse: bool) {
    let (mut further, mut collapsed, mut repeats) = (0, 0, 0);
    for track in tracks {
        let (mut previous, mut kept) = (None, 0);
        track.rows.retain(|&row| {
            let (row, columns) = (row as usize, &sheet.columns);
            let has_item = columns.item.get(row).is_some_and(|&item| item != ABSENT);
            let before = previous
                .replace(row)
                .filter(|&before| has_item && same(&columns.item, before, row));
            let same_moment = |before| !sheet.order.is_empty() && same(&sheet.order, before, row);
            match before {
                Some(before) if same_moment(before) && !same(&columns.concept, before, row) => {
                    further += 1
                }
                Some(_) if collapse => collapsed += 1,
                _ => {
                    repeats +=
                        usize::from(before.is_some_and(|before| same_answer(sheet, before, row)));
                    kept = row;
                    return true;
                }
            }
            sheet.add_concept(kept, sheet.columns.concept[row]);
            false
        });
    }
    let warnings = &mut sheet.warnings;
    warnings.count(further, "{} rows list a further concept of a question, and are merged into it");
    warnings.count(collapsed, "{} rows repeat the item of the row before, and are merged into it");
    let text = "{} rows repeat the item and answer of the row before; if they are copies, a model \
                can read their answers there, and data.collapse_repeats = true merges them";
    warnings.count(repeats, text);
}
