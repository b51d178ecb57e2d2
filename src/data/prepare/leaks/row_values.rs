//! Finds a column whose value in a row holds that row's answer, or a later one.

use std::iter::zip;

use rustc_hash::FxHashMap;

use super::baseline::{Baseline, Factor, Neighbours, levels, quantile_bins, shifted};
use super::column::{Column, Role, group_key, groupings};
use super::leak::LeakKind;
use crate::data::raw::RawTable;

// The share of the log loss that a column must remove, beyond what the same column does in the
// neighbouring rows, to count as known only after the answer.
/// If its name is that of a response time.
const GAIN_IF_NAMED: f64 = 0.002;
/// If it has many values, as a measurement does. Real response times remove about 4%.
const GAIN_OF_MEASUREMENT: f64 = 0.02;
/// If some values are almost never seen with a right answer, as with hints.
const GAIN_WITH_CERTAIN_ERRORS: f64 = 0.05;
/// If it has few values, as the form of a question does.
const GAIN_OF_CATEGORY: f64 = 0.1;
/// If it could be a question's difficulty, or is named as a fact about the past.
const LARGE_GAIN: f64 = 0.3;
/// The same for a column's earlier rows to count as holding later answers.
const GAIN_FROM_EARLIER_ROWS: f64 = 0.2;

const RESPONSE_TIME_WORDS: [&str; 10] =
    ["rt", "ms", "secs", "seconds", "duration", "latency", "elapsed", "spent", "taken", "response"];
const PAST_WORDS: [&str; 10] =
    ["prior", "previous", "prev", "last", "since", "before", "earlier", "gap", "lag", "days"];

/// A column in the baseline's rows.
pub struct Sample<'a> {
    column: &'a Column<'a>,
    table: &'a RawTable,
    baseline: &'a Baseline,
    values: Vec<f64>,
    levels: Factor,
}

impl<'a> Sample<'a> {
    pub fn new(column: &'a Column, table: &'a RawTable, baseline: &'a Baseline) -> Self {
        let rows = baseline.rows.iter();
        let (values, levels) = if column.role == Role::Category {
            let levels = levels(rows.map(|&row| column.categories[row]));
            (levels.iter().copied().map(f64::from).collect(), levels)
        } else {
            let values = Vec::from_iter(rows.map(|&row| column.values[row]));
            let bins = quantile_bins(&values);
            (values, bins)
        };
        Self { column, table, baseline, values, levels }
    }

    pub fn leak(&self) -> Option<LeakKind> {
        if self.is_fixed() {
            return None;
        }
        let holds_own_answer = self.holds_own_answer();
        // In a fixed order of questions, the rows before tell as much about a difficulty as its own.
        let allowance = if holds_own_answer { 0.0 } else { self.baseline.gain(&self.levels) };
        match self.column.role {
            _ if self.holds_later_answers(allowance) => Some(LeakKind::LaterAnswers),
            Role::Category => holds_own_answer.then_some(LeakKind::CategoryAfterAnswer),
            _ => holds_own_answer.then_some(LeakKind::AfterAnswer),
        }
    }

    /// The number of rows that repeat a group, if each group has one value.
    fn repeats_if_constant(&self, ids: &[&[u32]]) -> Option<usize> {
        let (mut firsts, rows) = (FxHashMap::default(), &self.baseline.rows);
        let is_constant = zip(rows, &self.values).all(|(&row, value)| {
            *firsts.entry(group_key(ids, row)).or_insert(value.to_bits()) == value.to_bits()
        });
        is_constant.then(|| rows.len() - firsts.len())
    }

    /// Whether it is a property of an item, a learner or the like, and so of no single answer.
    fn is_fixed(&self) -> bool {
        let min_repeats = (self.values.len() / 10).max(50);
        let repeats = |(_, ids): &(_, Vec<&[u32]>)| self.repeats_if_constant(ids);
        groupings(self.table).iter().filter_map(repeats).any(|count| count >= min_repeats)
    }

    /// How much it changed since the previous row of a scope, which is how a running total, a streak
    /// or a rolling mean shows the answer that it took in.
    fn changes(&self, scope: &Neighbours) -> Factor {
        let change = |(value, before): (&f64, &Option<u32>)| {
            value - before.map_or(0.0, |row| self.values[row as usize])
        };
        let changes = Vec::from_iter(zip(&self.values, &scope.previous).map(change));
        let signs = changes.iter().map(|change| change.partial_cmp(&0.0));
        levels(zip(quantile_bins(&changes), signs))
    }

    /// A learner's grade tells as much from a neighbouring row, and a total of earlier answers tells
    /// more from the next one.
    fn holds_own_answer(&self) -> bool {
        let (baseline, threshold) = (self.baseline, self.suspicious_gain());
        let stands_out = |factor: &[u32], scopes: &[Neighbours]| {
            let gain = baseline.gain(factor);
            let neighbours = scopes.iter().flat_map(|scope| [&scope.previous, &scope.next]);
            let controls = neighbours.map(|links| baseline.gain(&shifted(factor, links)));
            [0.0]
                .into_iter()
                .chain(controls)
                .all(|control| baseline.is_evident(gain - control, threshold))
        };
        let is_running = |scope| stands_out(&self.changes(scope), std::slice::from_ref(scope));
        stands_out(&self.levels, &baseline.scopes)
            || (self.column.role == Role::Number && baseline.scopes.iter().any(is_running))
    }

    /// Whether earlier rows' values give a row's answer away, as those of a centred window do.
    fn holds_later_answers(&self, allowance: f64) -> bool {
        const MAX_LAG: usize = 3;
        let baseline = self.baseline;
        let scope = &baseline.scopes[0];
        let changes = (self.column.role == Role::Number).then(|| self.changes(scope));
        [self.levels.clone()].into_iter().chain(changes).any(|mut factor| {
            (0..MAX_LAG).any(|_| {
                factor = shifted(&factor, &scope.previous);
                baseline.is_evident(baseline.gain(&factor) - allowance, GAIN_FROM_EARLIER_ROWS)
            })
        })
    }

    fn suspicious_gain(&self) -> f64 {
        const MIN_VALUES_OF_MEASUREMENT: usize = 20;
        let mut sorted = Vec::from_iter(self.values.iter().copied().filter(|it| it.is_finite()));
        sorted.sort_unstable_by(f64::total_cmp);
        let distinct = sorted.chunk_by(|a, b| a == b).count();
        let is_measurement =
            self.column.role == Role::Number && distinct >= MIN_VALUES_OF_MEASUREMENT;
        // Times have a long upper tail, and scales of difficulty have none.
        let is_skewed = || {
            let [low, median, high] =
                [5, 50, 95].map(|percent| sorted[sorted.len() * percent / 100]);
            low >= 0.0 && high - median > 2.0 * (median - low)
        };
        let items = &*self.table.columns.item;
        let varies_within_items = !items.is_empty() && self.repeats_if_constant(&[items]).is_none();
        match () {
            _ if self.column.is_named(&PAST_WORDS) => LARGE_GAIN,
            _ if self.column.is_named(&RESPONSE_TIME_WORDS) => GAIN_IF_NAMED,
            _ if is_measurement && (varies_within_items || is_skewed()) => GAIN_OF_MEASUREMENT,
            _ if self.marks_certain_errors() => GAIN_WITH_CERTAIN_ERRORS,
            _ if varies_within_items => GAIN_OF_CATEGORY,
            _ => LARGE_GAIN,
        }
    }

    /// Whether a fifth of the wrong answers have levels with which at most 1% are right.
    fn marks_certain_errors(&self) -> bool {
        /// A level counts if the overall accuracy would give its rows this many right answers.
        const MIN_EXPECTED_RIGHT: usize = 10;
        let mut counts: FxHashMap<u32, [usize; 2]> = FxHashMap::default();
        for (&level, &correct) in zip(&self.levels, &self.baseline.correct) {
            counts.entry(level).or_default()[usize::from(correct)] += 1;
        }
        let (rows, all_right) =
            (self.levels.len(), counts.values().map(|count| count[1]).sum::<usize>());
        let is_certain = |&&[wrong, right]: &&[usize; 2]| {
            wrong >= 99 * right && wrong * all_right >= MIN_EXPECTED_RIGHT * rows
        };
        let certain: usize = counts.values().filter(is_certain).map(|count| count[0]).sum();
        5 * certain >= rows - all_right
    }
}
