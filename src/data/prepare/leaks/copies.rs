//! Merges the rows of one answer, since each gives away the next.
//!
//! Merging only the rows that agree would leak too: each one left would have the opposite answer. So
//! of ties and of repeats, all are merged or none.

use std::iter::zip;

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::agreement::{Agreement, Pair, Verdict};
use super::leak::{Finding, Leak, LeakAction, LeakKind};
use crate::data::options::Inferable;
use crate::data::prepare::histories::LearnerRows;
use crate::data::raw::RawTable;
use crate::dataset::ABSENT;

/// Whether the second row belongs to the same answer as the first, if any do.
type Relation = fn(&RawTable, usize, usize) -> bool;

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

pub fn same_question(table: &RawTable, a: usize, b: usize) -> bool {
    same(&table.columns.item, a, b) && same(&table.columns.concept, a, b)
}

fn same_source_row(table: &RawTable, a: usize, b: usize) -> bool {
    table.source_rows[a] != ABSENT && table.source_rows[a] == table.source_rows[b]
}

fn same_place(table: &RawTable, a: usize, b: usize) -> bool {
    if table.order.is_empty() { same_source_row(table, a, b) } else { same(&table.order, a, b) }
}

fn is_other_concept_of_item(table: &RawTable, a: usize, b: usize) -> bool {
    same_item(table, a, b) && !same(&table.columns.concept, a, b)
}

fn is_tied(table: &RawTable, a: usize, b: usize) -> bool {
    same_place(table, a, b)
        || (!table.columns.time.is_empty() && same(&table.columns.time, a, b))
        || is_other_concept_of_item(table, a, b)
}

/// Pairs each row with the first of the run of rows that it is related to.
fn runs(table: &RawTable, rows: &[u32], relation: Relation) -> Vec<Pair> {
    let (mut original, mut pairs) = (rows[0], Vec::new());
    for &row in &rows[1..] {
        match relation(table, original as usize, row as usize) {
            true => pairs.push(Pair { original, row }),
            false => original = row,
        }
    }
    pairs
}

/// Pairs each row with an earlier one of the same place and question, and if asked, the same answer.
fn duplicates(table: &RawTable, rows: &[u32], with_answer: bool) -> Vec<Pair> {
    let (columns, mut pairs) = (&table.columns, Vec::new());
    let ties = rows.chunk_by(|&a, &b| same_place(table, a as usize, b as usize));
    for tie in ties.filter(|tie| tie.len() > 1) {
        let mut firsts = FxHashMap::default();
        for &row in tie {
            let at = row as usize;
            let answer = with_answer.then(|| (columns.correct[at], columns.label.get(at)));
            let original =
                *firsts.entry((columns.concept[at], columns.item.get(at), answer)).or_insert(row);
            pairs.extend((original != row).then_some(Pair { original, row }));
        }
    }
    if pairs.is_empty() && table.order.is_empty() {
        doubled(table, rows, with_answer)
    } else {
        pairs
    }
}

/// The pairs of a history that has every row twice: in two halves, or one after the other.
fn doubled(table: &RawTable, rows: &[u32], with_answer: bool) -> Vec<Pair> {
    let pair = |(&original, &row)| Pair { original, row };
    let is_copy = |pair: &Pair| {
        let (a, b) = (pair.original as usize, pair.row as usize);
        same_question(table, a, b) && (!with_answer || same_answer(table, a, b))
    };
    let (first, second) = rows.split_at(rows.len() / 2);
    let varies = || rows.iter().any(|&row| !same_question(table, rows[0] as usize, row as usize));
    let halves = zip(first, second).map(pair);
    let neighbours = zip(rows.iter().step_by(2), rows[1..].iter().step_by(2)).map(pair);
    match () {
        _ if first.len() != second.len() || !varies() => Vec::new(),
        _ if halves.clone().all(|pair| is_copy(&pair)) => halves.collect(),
        _ if neighbours.clone().all(|pair| is_copy(&pair)) => neighbours.collect(),
        _ => Vec::new(),
    }
}

pub struct Merger<'a> {
    pub table: &'a mut RawTable,
    pub histories: &'a mut [LearnerRows],
    /// Whether a key that is not set follows the evidence. A saved model's keys are all settled.
    pub detects: bool,
    pub leaks: &'a mut Vec<Leak>,
}

impl Merger<'_> {
    pub fn run(mut self, drop_duplicates: Option<bool>, settings: &Inferable) -> Result<()> {
        let Inferable { collapse_repeats, collapse_ties, .. } = *settings;
        let collapse_ties = collapse_ties.or(collapse_repeats.filter(|&collapses| !collapses));
        self.drop_duplicates(drop_duplicates, collapse_repeats == Some(true))?;
        self.merge_listed_concepts();
        // Repeats that the user has merged are no evidence about ties, and ties none about repeats.
        let repeats =
            (LeakKind::RepeatedItem, "collapse_repeats", "repeat the item of the row before");
        if collapse_repeats == Some(true) {
            self.collapse(same_item, repeats, collapse_repeats)?;
        }
        let ties = (
            LeakKind::SameMoment,
            "collapse_ties",
            "share their time or their question with the row before",
        );
        self.collapse(is_tied, ties, collapse_ties)?;
        if collapse_repeats != Some(true) {
            self.collapse(same_item, repeats, collapse_repeats)?;
        }
        self.refuse_linked_concepts(collapse_ties == Some(false))
    }

    /// Copies that the user keeps would be found again, in another form.
    fn looks_further(&self) -> bool {
        self.detects && self.leaks.iter().all(|leak| leak.action == LeakAction::Repaired)
    }

    fn agreement(&self, pairs: impl Fn(&RawTable, &[u32]) -> Vec<Pair> + Sync) -> Agreement {
        let table = &*self.table;
        Agreement::of(table, self.histories, |rows| pairs(table, rows))
    }

    /// Removes the later row of each pair, and gives its concept to the original. Returns how many.
    fn merge(&mut self, pairs: impl Fn(&RawTable, &[u32]) -> Vec<Pair> + Sync) -> usize {
        let table = &*self.table;
        let remove = |history: &mut LearnerRows| {
            let pairs = pairs(table, &history.rows);
            let copies = FxHashSet::from_iter(pairs.iter().map(|pair| pair.row));
            history.rows.retain(|row| !copies.contains(row));
            pairs
        };
        let pairs: Vec<Pair> = self.histories.par_iter_mut().flat_map_iter(remove).collect();
        for &Pair { original, row } in &pairs {
            let [own, other] = [original, row].map(|row| self.table.columns.concept[row as usize]);
            if own != other {
                self.table.add_concept(original as usize, other);
            }
        }
        pairs.len()
    }

    fn drop_duplicates(&mut self, choice: Option<bool>, collapses: bool) -> Result<()> {
        let copies = |table: &RawTable, rows: &[u32]| duplicates(table, rows, true);
        if choice == Some(true) {
            let count = self.merge(copies);
            self.table
                .notes
                .count(count, "{} [row duplicates|rows duplicate] another row of [its|their] learner, and [is|are] left out");
            return Ok(());
        }
        if !self.detects {
            return Ok(());
        }
        let found = self.agreement(|table, rows| duplicates(table, rows, false));
        let tied = self.agreement(|table, rows| runs(table, rows, same_place));
        // Where the order tells all other answers apart, even one row that shares it is a copy.
        let other_ties = tied.pairs.saturating_sub(found.pairs);
        let is_plain = found.pairs > 0
            && found.agreeing() == found.pairs
            && tied.pairs >= found.pairs
            && 100 * other_ties <= self.table.answers();
        if !is_plain && !found.are_copies() {
            return Ok(());
        }
        let from_join = self.agreement(|table, rows| {
            let mut pairs = copies(table, rows);
            pairs.retain(|pair| same_source_row(table, pair.original as usize, pair.row as usize));
            pairs
        });
        let finding = |rows, what| {
            Finding::in_rows(LeakKind::DuplicateRows, rows, what, "columns.drop_duplicates")
        };
        let leak = if from_join.pairs > 0 && !collapses {
            let advice = "a join in `data.query` does that if its key is not unique, so join on a \
                          unique key, or set `data.columns.drop_duplicates = true`";
            finding(from_join.pairs, "are copies of a source row")
                .refuse(advice, choice.is_some())?
        } else {
            let rows = if choice.is_none() { self.merge(copies) } else { found.agreeing() };
            finding(rows, "duplicate another row of their learner")
                .repair("they are left out", choice.is_some())
        };
        self.leaks.push(leak);
        Ok(())
    }

    /// Merges the rows of one `order` and item that each list a concept. If they differ in their
    /// answers more than errors can explain, they are steps of a problem.
    fn merge_listed_concepts(&mut self) {
        const MAX_DIFFERENT: f64 = 0.05;
        let listed = |table: &RawTable, rows: &[u32]| {
            let neighbours = rows.windows(2).map(|pair| Pair { original: pair[0], row: pair[1] });
            Vec::from_iter(neighbours.filter(|&Pair { original, row }| {
                let (a, b) = (original as usize, row as usize);
                !table.order.is_empty()
                    && same_place(table, a, b)
                    && is_other_concept_of_item(table, a, b)
            }))
        };
        let found = self.agreement(listed);
        if found.pairs == 0
            || (found.agreeing() as f64) < (1.0 - MAX_DIFFERENT) * found.pairs as f64
        {
            return;
        }
        let count = self.merge(|table, rows| {
            let mut pairs = listed(table, rows);
            pairs.retain(|pair| same_answer(table, pair.original as usize, pair.row as usize));
            // A third concept belongs to the first row too.
            for at in 1..pairs.len() {
                if pairs[at].original == pairs[at - 1].row {
                    pairs[at].original = pairs[at - 1].original;
                }
            }
            pairs
        });
        self.table.notes.count(
            count,
            "{} [row lists|rows list] a further concept of a question, and [is|are] merged into it",
        );
    }

    fn collapse(
        &mut self,
        relation: Relation,
        (kind, key, what): (LeakKind, &str, &str),
        choice: Option<bool>,
    ) -> Result<()> {
        let pairs = |table: &RawTable, rows: &[u32]| runs(table, rows, relation);
        if choice == Some(true) {
            let count = self.merge(pairs);
            self.table.notes.count(count, &format!("{{}} rows {what}, and are merged into it"));
            return Ok(());
        }
        if !self.looks_further() {
            return Ok(());
        }
        let found = self.agreement(pairs);
        let finding = |how| Finding::in_rows(kind, found.pairs, &format!("{what}, and {how}"), key);
        match (found.verdict(self.table.answers()), choice) {
            (Verdict::Copies, _) => {
                if choice.is_none() {
                    self.merge(pairs);
                }
                let finding = finding("nearly always have its answer");
                self.leaks.push(finding.repair("they are merged into it", choice.is_some()));
            }
            (Verdict::Mixed, None) => {
                let advice =
                    format!("if any are copies, set `data.{key} = true` to merge them all");
                finding("have its answer far more often than by chance").refuse(&advice, false)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Without items or times, a question that is listed once for each concept shows only as a
    /// concept that copies the answer of another. Nothing marks its rows in another file.
    fn refuse_linked_concepts(&mut self, is_overruled: bool) -> Result<()> {
        /// With fewer right answers or fewer wrong ones, two concepts could agree by chance.
        const MIN_EACH: usize = 15;
        if !self.looks_further() || !self.table.columns.item.is_empty() {
            return Ok(());
        }
        let (concept, correct) = (&self.table.columns.concept, &self.table.columns.correct);
        // For each pair of concepts, how often both are wrong, one is right, and both are.
        let mut links: FxHashMap<[u32; 2], [usize; 3]> = FxHashMap::default();
        let pairs = self.histories.iter().flat_map(LearnerRows::pairs);
        for (a, b) in pairs.filter(|&(a, b)| concept[a] != concept[b]) {
            links.entry([concept[a], concept[b]]).or_default()
                [usize::from(correct[a] + correct[b])] += 1;
        }
        let copies = |&[wrong, different, right]: &[usize; 3]| {
            let rarer = wrong.min(right);
            if rarer >= MIN_EACH && 20 * different <= rarer { wrong + right } else { 0 }
        };
        let rows: usize = links.values().map(copies).sum();
        if 100 * rows >= self.table.answers().max(1) {
            let what = "have a concept that nearly always has the answer of the concept before it";
            let advice = "if they list one question twice, give `data.columns.item`, or one row with \
                          the concepts joined by `|`";
            let finding = Finding::in_rows(LeakKind::LinkedConcepts, rows, what, "collapse_ties");
            self.leaks.push(finding.refuse(advice, is_overruled)?);
        }
        Ok(())
    }
}
