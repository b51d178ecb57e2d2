//! Chooses the learners and rows to test, within a budget of rows.
//!
//! They are the first and last rows, the far end of the longest history, first sights of a concept
//! or an item, a row of each concept, the edges of windows of common lengths, each early position,
//! random rows, the rows that the model predicted best, and those that the screen suspects.

use std::collections::{BinaryHeap, HashSet};
use std::ops::Range;

use rand::seq::SliceRandom;

use super::budget::RowBudget;
use super::variant::Variant;
use crate::dataset::{Prediction, Question, Split};
use crate::rng;

const SAMPLED_LEARNERS: usize = 512;
/// The most scored rows in a learner's prefix, unless theirs is the longest history.
const PREFIX_ROWS: usize = 40;
/// How many rows a probe keeps after the one that it tests.
const LATER_ROWS: usize = 8;
/// How many of the most confident correct predictions are candidates, for each outcome.
const CONFIDENT_ROWS: usize = 64;
/// The edges of other windows are left to the screen.
const COMMON_WINDOWS: [usize; 14] =
    [200, 100, 50, 20, 32, 64, 128, 256, 150, 500, 512, 1000, 1024, 2048];

/// A row whose prediction is tested, within the part of its history that is copied.
pub struct Probe {
    pub row: usize,
    pub rows: Range<usize>,
}

impl Probe {
    fn at(split: &Split, row: usize) -> Self {
        let history = split.history(split.learner_of(row)).rows;
        Self { row, rows: history.start..history.end.min(row + 1 + LATER_ROWS) }
    }

    pub fn unchanged(&self) -> Variant {
        Variant::unchanged(self.rows.clone())
    }

    pub fn changed(&self) -> Variant {
        self.unchanged().with_changed(self.row..self.rows.end)
    }

    pub fn truncated(&self) -> Variant {
        Variant::unchanged(self.rows.start..self.row + 1)
    }
}

/// One sampled learner.
struct Learner {
    first_row: usize,
    /// The scored rows that are within reach of the budget; never empty.
    targets: Vec<usize>,
}

impl Learner {
    /// The history up to the end of its first `count` scored rows, and at least one.
    fn prefix(&self, count: usize) -> Variant {
        Variant::unchanged(self.first_row..self.targets[count.clamp(1, self.targets.len()) - 1] + 1)
    }

    fn last_target(&self) -> usize {
        self.targets[self.targets.len() - 1]
    }
}

/// The learner with the longest history, and then others in random order.
pub struct Learners<'a> {
    split: &'a Split,
    budget: RowBudget,
    sample: Vec<Learner>,
}

impl<'a> Learners<'a> {
    pub fn sample(split: &'a Split, budget: RowBudget) -> Self {
        let mut histories = Vec::from_iter(split.histories().map(|history| history.rows));
        histories.shuffle(&mut rng::stream("audit", 0));
        let longest = (0..histories.len()).max_by_key(|&index| histories[index].len());
        histories.swap(0, longest.expect("a split has learners"));
        let learner = |rows: Range<usize>| {
            let targets = rows.clone().filter(|&row| split.is_target(row));
            let targets = Vec::from_iter(targets.take(budget.longest_history()));
            (!targets.is_empty()).then_some(Learner { first_row: rows.start, targets })
        };
        let sample = histories.into_iter().filter_map(learner).take(SAMPLED_LEARNERS).collect();
        Self { split, budget, sample }
    }

    /// Most of each history, with its last remaining answer changed. No learner appears twice.
    pub fn prefixes(&self) -> Vec<Variant> {
        let prefix = |learner: &Learner, limit: usize| {
            let prefix = learner.prefix((learner.targets.len() * 7 / 8).min(limit));
            prefix.with_changed([prefix.rows.end - 1])
        };
        let others = self.sample[1..].iter().map(|learner| prefix(learner, PREFIX_ROWS));
        let mut prefixes = vec![prefix(&self.sample[0], usize::MAX)];
        prefixes.extend(within(self.budget.0 / 2, others));
        prefixes
    }

    /// Histories, of which the budget allows this many copies.
    pub fn for_screen(&self, copies: usize) -> Vec<Variant> {
        let rows = self.budget.0 / copies;
        within(rows, self.sample.iter().map(|learner| learner.prefix(rows * 3 / 4))).collect()
    }

    /// Probes of the rows where leaks are likeliest, the most important first.
    pub fn probes(&self, suspects: [Vec<usize>; 2], scored: Option<&Prediction>) -> Vec<Probe> {
        let (split, longest) = (self.split, &self.sample[0]);
        let each_learner = |row: fn(&Learner) -> usize| self.sample.iter().map(row).collect();
        let edges = COMMON_WINDOWS.iter().flat_map(|length| [length - 1, *length]);
        let edges = edges.map(|offset| longest.first_row + offset);
        let mut groups = vec![
            each_learner(|learner| learner.targets[0]),
            Vec::from_iter((0..split.rows()).rfind(|&row| split.is_target(row))),
            self.first_sights(|question| Some(question.concept.0)),
        ];
        groups.extend(scored.into_iter().flat_map(|scored| self.confident_rows(scored)));
        groups.extend([
            each_learner(Learner::last_target),
            edges.filter(|row| longest.targets.binary_search(row).is_ok()).collect(),
            self.first_sights(|question| Some(question.item?.0)),
            self.one_row_of_each_concept(),
            longest.targets.clone(),
            self.shuffled(self.targets().collect()),
        ]);
        let mut probes = vec![Probe::at(split, longest.last_target())];
        self.add_probes(&mut probes, groups, self.budget.0 * 2 / 3);
        self.add_probes(&mut probes, suspects.into(), self.budget.0 / 3);
        probes
    }

    /// Adds probes of up to `remaining` rows, always from the group that has had the fewest so far.
    fn add_probes(&self, probes: &mut Vec<Probe>, groups: Vec<Vec<usize>>, mut remaining: usize) {
        let mut taken = HashSet::<_>::from_iter(probes.iter().map(|probe| probe.row));
        let mut groups = Vec::from_iter(groups.into_iter().map(|rows| (0, rows.into_iter())));
        while let Some(index) = (0..groups.len()).min_by_key(|&index| groups[index].0) {
            let (spent, candidates) = &mut groups[index];
            let mut candidates = candidates.map(|row| Probe::at(self.split, row));
            match candidates.find(|probe| probe.rows.len() <= remaining && taken.insert(probe.row))
            {
                Some(probe) => {
                    *spent += probe.rows.len();
                    remaining -= probe.rows.len();
                    probes.push(probe);
                }
                None => drop(groups.remove(index)),
            }
        }
    }

    fn targets(&self) -> impl Iterator<Item = usize> {
        self.sample.iter().flat_map(|learner| learner.targets.iter().copied())
    }

    /// A random order of at least as many of the rows as the budget could probe.
    fn shuffled(&self, rows: Vec<usize>) -> Vec<usize> {
        let rng = &mut rng::stream("audit rows", 0);
        let mut rows = rng::sample(rows, self.budget.0, rng);
        rows.shuffle(rng);
        rows
    }

    /// The rows, other than a history's first, at which a learner first meets a value of `id`.
    fn first_sights(&self, id: fn(&Question) -> Option<u32>) -> Vec<usize> {
        let in_history = |learner: &Learner| {
            let (mut seen, first_row) = (HashSet::new(), learner.first_row);
            (first_row..=learner.last_target()).filter(move |&row| {
                let is_new = id(&self.split.question(row)).is_some_and(|id| seen.insert(id));
                is_new && row > first_row && self.split.is_target(row)
            })
        };
        self.shuffled(self.sample.iter().flat_map(in_history).collect())
    }

    /// For each concept, the row that is earliest in a history, and so the cheapest to probe.
    fn one_row_of_each_concept(&self) -> Vec<usize> {
        let (columns, mut seen) = (&self.split.columns, HashSet::new());
        let mut rows = Vec::from_iter(self.targets());
        rows.sort_by_key(|&row| columns.position[row]);
        rows.retain(|&row| seen.insert(columns.concept[row]));
        rows
    }

    /// For wrong and for right answers, the rows of the whole split that were predicted best.
    fn confident_rows(&self, scored: &Prediction) -> [Vec<usize>; 2] {
        [false, true].map(|correct| {
            // The bits of a float that is not negative sort as its value does.
            let error = |row: usize| (scored.p_correct[row] - f32::from(correct)).abs().to_bits();
            let mut best = BinaryHeap::new();
            for row in self.split.targets() {
                if (self.split.columns.correct[row] == 1) == correct {
                    let entry = (error(row), row);
                    if best.len() < CONFIDENT_ROWS {
                        best.push(entry);
                    } else if let Some(mut worst) = best.peek_mut().filter(|worst| entry < **worst)
                    {
                        *worst = entry;
                    }
                }
            }
            best.into_sorted_vec().into_iter().map(|(_, row)| row).collect()
        })
    }
}

/// The variants that fit in `rows`, taken in order.
fn within(
    mut rows: usize,
    variants: impl Iterator<Item = Variant>,
) -> impl Iterator<Item = Variant> {
    variants.filter(move |variant| {
        rows.checked_sub(variant.rows.len()).inspect(|&remaining| rows = remaining).is_some()
    })
}
