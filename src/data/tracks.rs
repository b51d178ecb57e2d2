//! Puts rows into histories, and looks for the repeats that would let a model read an answer.

use rayon::prelude::*;

use super::sheet::Sheet;
use crate::quiz::{ABSENT, Names};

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

/// How a row stands to the one before it.
enum Repeat {
    No,
    /// The same question at the same moment, listed again for another of its concepts.
    FurtherConcept,
    /// The same in everything, the moment included.
    Duplicate,
    /// The same item and answer, at a later or unknown moment.
    SameAnswer,
}

fn compare(sheet: &Sheet, before: usize, row: usize) -> Repeat {
    fn same<T: PartialEq>(column: &[T], before: usize, row: usize) -> bool {
        column.get(before) == column.get(row)
    }
    let columns = &sheet.columns;
    let same_answer = same(&columns.correct, before, row) && same(&columns.label, before, row);
    let same_moment = !sheet.order.is_empty() && same(&sheet.order, before, row);
    let has_item = columns.item.get(row).is_some_and(|&item| item != ABSENT);
    match (same_moment, has_item, same(&columns.concept, before, row)) {
        _ if !same_answer || !same(&columns.item, before, row) => Repeat::No,
        (true, _, true) => Repeat::Duplicate,
        (true, true, false) => Repeat::FurtherConcept,
        (false, true, _) => Repeat::SameAnswer,
        (_, false, _) => Repeat::No,
    }
}

/// Merges the rows of one question, and counts or with `collapse` merges other repeats.
pub fn handle_repeats(sheet: &mut Sheet, tracks: &mut [Track], collapse: bool) {
    const RISK: &str = "a model can read their answers from the row before; \
                        data.collapse_repeats = true merges them";
    let (mut further, mut duplicates, mut repeats) = (0, 0, 0);
    for track in tracks {
        let (mut previous, mut kept) = (None, 0);
        track.rows.retain(|&row| {
            let row = row as usize;
            let repeat =
                previous.replace(row).map_or(Repeat::No, |before| compare(sheet, before, row));
            let (count, merges) = match repeat {
                Repeat::No => (&mut 0, false),
                Repeat::FurtherConcept => (&mut further, true),
                Repeat::Duplicate => (&mut duplicates, collapse),
                Repeat::SameAnswer => (&mut repeats, collapse),
            };
            *count += 1;
            if merges {
                sheet.add_concept(kept, sheet.columns.concept[row]);
            } else {
                kept = row;
            }
            !merges
        });
    }
    let outcome = if collapse { "they are merged into it" } else { RISK };
    let warnings = &mut sheet.warnings;
    warnings.count(further, "{} rows list a further concept of a question, and are merged into it");
    warnings.count(duplicates, &format!("{{}} rows are duplicates of the row before: {outcome}"));
    warnings.count(
        repeats,
        &format!("{{}} rows repeat the item and answer of the row before: {outcome}"),
    );
}
