//! Merges the rows of one answer, and warns of those that remain, since each leaks the next.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::histories::LearnerRows;
use crate::data::raw::RawTable;
use crate::dataset::ABSENT;

fn same<T: PartialEq>(column: &[T], a: usize, b: usize) -> bool {
    column.get(a) == column.get(b)
}

fn same_answer(table: &RawTable, a: usize, b: usize) -> bool {
    same(&table.columns.correct, a, b) && same(&table.columns.label, a, b)
}

fn same_item(table: &RawTable, a: usize, b: usize) -> bool {
    let items = &table.columns.item;
    items.get(a).is_some_and(|&item| item != ABSENT && item == items[b])
}

fn same_order(table: &RawTable, a: usize, b: usize) -> bool {
    !table.order.is_empty() && table.order[a] == table.order[b]
}

/// Whether `b` looks like `a`'s question, listed again for another concept.
fn lists_further_concept(table: &RawTable, a: usize, b: usize) -> bool {
    same_item(table, a, b) && same_order(table, a, b) && !same(&table.columns.concept, a, b)
}

/// How often pairs of consecutive rows have different answers.
#[derive(Clone, Copy, Default)]
struct PairCounts {
    pairs: usize,
    different: usize,
}

impl PairCounts {
    /// The share of different answers that errors in the data can explain.
    const NOISE: f64 = 0.05;

    fn add(&mut self, agrees: bool) {
        self.pairs += 1;
        self.different += usize::from(!agrees);
    }

    fn share_different(self) -> f64 {
        self.different as f64 / self.pairs.max(1) as f64
    }

    /// Whether answers differ at most two thirds as often as in `usual`, by three standard errors.
    fn is_far_above(self, usual: Self) -> bool {
        let (share, expected) = (self.share_different(), usual.share_different());
        let error = (expected * (1.0 - expected) / self.pairs as f64).sqrt();
        share < (expected * 2.0 / 3.0).min(expected - 3.0 * error)
    }
}

/// Counts duplicate rows: identical rows with the same `order`, which `drop` removes, or, without
/// that column, a history whose second half repeats its first, as in a file appended to itself.
pub fn find_duplicates(table: &mut RawTable, histories: &mut [LearnerRows], drop: bool) {
    /// A history with fewer distinct rows could repeat itself by chance.
    const MIN_DISTINCT_ROWS: usize = 4;
    let columns = &table.columns;
    let content = |&row: &u32| {
        let row = row as usize;
        (columns.concept[row], columns.item.get(row), columns.correct[row], columns.label.get(row))
    };
    let duplicates = |LearnerRows { rows, .. }: &mut LearnerRows| {
        if table.order.is_empty() {
            let (first, second) = rows.split_at(rows.len() / 2);
            let distinct = || first.iter().map(content).collect::<FxHashSet<_>>().len();
            let is_copy = first.iter().map(content).eq(second.iter().map(content));
            return if is_copy && distinct() >= MIN_DISTINCT_ROWS { first.len() } else { 0 };
        }
        let mut copies = FxHashSet::default();
        let ties = rows.chunk_by(|&a, &b| same_order(table, a as usize, b as usize));
        for tie in ties.filter(|tie| tie.len() > 1) {
            let mut seen = FxHashSet::default();
            copies.extend(tie.iter().copied().filter(|row| !seen.insert(content(row))));
        }
        if drop {
            rows.retain(|row| !copies.contains(row));
        }
        copies.len()
    };
    let count = histories.par_iter_mut().map(duplicates).sum();
    let text = match (drop, table.order.is_empty()) {
        (true, _) => "{} rows duplicate another row of their learner, and are left out",
        (false, true) => {
            "{} rows duplicate another row of their learner; if they are copies, a model can read \
             their answers from the originals"
        }
        (false, false) => {
            "{} rows duplicate another row of their learner; if they are copies, a model can read \
             their answers from the originals, and data.columns.drop_duplicates = true drops them"
        }
    };
    table.warnings.count(count, text);
}

/// Merges a row into the previous one if it lists another concept of the same question, or, with
/// `collapse`, whenever it has the same item.
///
/// If only rows with the same answer were merged, every remaining repeat would have the opposite
/// answer, which would leak it. So where rows with one `order` and item have different answers more
/// than rarely, they are steps of a problem, and none of them is merged.
pub fn merge_repeats(table: &mut RawTable, histories: &mut [LearnerRows], collapse: bool) {
    let mut listed = PairCounts::default();
    (histories.iter().flat_map(LearnerRows::pairs))
        .filter(|&(before, row)| lists_further_concept(table, before, row))
        .for_each(|(before, row)| listed.add(same_answer(table, before, row)));
    let are_steps = listed.share_different() > PairCounts::NOISE;

    let (mut extra_concepts, mut collapsed, mut repeats) = (0, 0, PairCounts::default());
    for history in histories {
        let (mut previous, mut kept) = (None, 0);
        history.rows.retain(|&row| {
            let row = row as usize;
            let before = previous.replace(row).filter(|&before| same_item(table, before, row));
            let agrees = before.is_some_and(|before| same_answer(table, before, row));
            match before {
                Some(before)
                    if agrees && !are_steps && lists_further_concept(table, before, row) =>
                {
                    extra_concepts += 1
                }
                Some(_) if collapse => collapsed += 1,
                _ => {
                    if before.is_some() {
                        repeats.add(agrees);
                    }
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
    let text = "{} rows have the `order` and item of the row before but another answer, so such \
                rows are read as separate steps; `item` should name the step";
    warnings.count(if collapse { 0 } else { listed.different }, text);
    warnings.count(collapsed, "{} rows repeat the item of the row before, and are merged into it");
    let share = repeats.share_different();
    let retries = match share > PairCounts::NOISE {
        true => format!(
            "they may be retries, since {:.0}% of the rows that repeat an item have another answer; ",
            100.0 * share
        ),
        false => String::new(),
    };
    let text = format!(
        "{{}} rows repeat the item and answer of the row before; {retries}if they are copies, a model \
         can read their answers there, and data.collapse_repeats = true merges them"
    );
    warnings.count(repeats.pairs - repeats.different, &text);
}

/// Warns if rows of one moment share their answer far more often than other consecutive rows do.
pub fn check_simultaneous(table: &mut RawTable, histories: &[LearnerRows]) {
    let (mut simultaneous, mut others) = (PairCounts::default(), PairCounts::default());
    let (time, correct) = (&table.columns.time, &table.columns.correct);
    let pairs = histories.iter().flat_map(LearnerRows::pairs);
    for (before, row) in pairs.filter(|&(before, row)| !same_item(table, before, row)) {
        let is_tied =
            same_order(table, before, row) || (!time.is_empty() && time[before] == time[row]);
        let agreement = if is_tied { &mut simultaneous } else { &mut others };
        agreement.add(correct[before] == correct[row]);
    }
    if simultaneous.is_far_above(others) {
        let [tied, usual] =
            [simultaneous, others].map(|pairs| 100.0 * (1.0 - pairs.share_different()));
        let text = format!(
            "{{}} rows have the moment and the answer of the row before ({tied:.0}% of the rows that \
             share a moment, against {usual:.0}% of the others), so a model can read their answers \
             there; to merge them, name their question or bundle as `item` and set \
             data.collapse_repeats = true"
        );
        table.warnings.count(simultaneous.pairs - simultaneous.different, &text);
    } else if table.columns.item.is_empty() {
        check_linked_concepts(table, histories);
    }
}

/// Without items or moments, a question that is listed once for each concept shows only as a
/// concept that copies the answer of another, right or wrong.
fn check_linked_concepts(table: &mut RawTable, histories: &[LearnerRows]) {
    /// With fewer right answers or fewer wrong ones, two concepts could agree by chance.
    const MIN_EACH: usize = 15;
    let (concept, correct) = (&table.columns.concept, &table.columns.correct);
    let mut links: FxHashMap<[u32; 2], (PairCounts, usize)> = FxHashMap::default();
    let pairs = histories.iter().flat_map(LearnerRows::pairs);
    for (before, row) in pairs.filter(|&(before, row)| concept[before] != concept[row]) {
        let (agreement, right) = links.entry([concept[before], concept[row]]).or_default();
        agreement.add(correct[before] == correct[row]);
        *right += usize::from(correct[row]);
    }
    let copies = |&(PairCounts { pairs, different }, right): &(PairCounts, usize)| {
        let rarer = right.min(pairs - right);
        let is_copy = rarer >= MIN_EACH && different as f64 <= PairCounts::NOISE * rarer as f64;
        if is_copy { pairs - different } else { 0 }
    };
    let text = "{} rows have a concept that nearly always has the answer of the concept before it; \
                if they list one question twice, a model can read their answers there, so give the \
                question one row with its concepts joined by `|`";
    table.warnings.count(links.values().map(copies).sum(), text);
}
