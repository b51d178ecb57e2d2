//! Out-of-fold target encoding: answer counts of the training learners, in five folds of learners.
//!
//! A training row is encoded from the folds other than its learner's. Leave-one-out encoding would
//! leak the answer: the mean of the remaining learners is lowest where this learner was correct.

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::outcomes::{OutcomeCounts, OutcomeHistory, logit, sigmoid};
use crate::question::{ConceptId, ItemId, OptionId, Question, TagId};

pub const FOLDS: usize = 5;
/// The table of counts over all concepts and items. They are constants of a model, and so come from
/// all folds: out of fold they would tell nothing but how well the learner's own fold did.
const OVERALL_TABLE: usize = 0;
/// The weight of the prior in a smoothed rate, as a number of answers.
pub const SMOOTHING: f32 = 10.0;
/// Most images are shown once. An item with fewer answers than this counts as never seen.
pub const MIN_ITEM_ANSWERS: u32 = 2;

/// A group of answers to count. A hit is a correct answer, or for `Distractor` a pick of it.
#[derive(Clone, Copy)]
pub enum StatKey {
    All,
    Concept(ConceptId),
    Item(ItemId),
    Tag(TagId),
    /// Answers on a concept after N earlier attempts at it. See [`StatKey::attempt`].
    Attempt(ConceptId, u32),
    /// Answers on a concept that follow a given [`OutcomeHistory::pattern`] on it.
    Pattern(ConceptId, u32),
    Distractor(ConceptId, OptionId),
    /// Answers in an [`AttemptContext`], on an item or on all items.
    InContext(Option<ItemId>, AttemptContext),
    /// The [`OutcomeHistory::recent`] answers that came before each first attempt at an item.
    BeforeItem(ItemId),
}

/// What preceded an attempt at an item.
#[derive(Clone, Copy)]
pub enum AttemptContext {
    /// The learner's [`OutcomeHistory::pattern`] on the item, which is 1 for a first attempt.
    OnItem(u32),
    /// Whether it is a first attempt, and whether the learner's last answer was correct.
    LastAnswer { is_first: bool, correct: bool },
}

impl AttemptContext {
    pub const FIRST_ATTEMPT: Self = Self::OnItem(1);

    /// Both contexts, given the learner's outcomes on the item and on all items.
    pub fn all(on_item: &OutcomeHistory, overall: &OutcomeHistory) -> [Self; 2] {
        let (is_first, correct) = (on_item.counts.seen == 0, overall.lagged(1) >= 0.0);
        [Self::OnItem(on_item.pattern()), Self::LastAnswer { is_first, correct }]
    }

    /// From 1 to 19.
    fn code(self) -> u32 {
        match self {
            Self::OnItem(pattern) => pattern,
            Self::LastAnswer { is_first, correct } => {
                16 + 2 * u32::from(is_first) + u32::from(correct)
            }
        }
    }
}

impl StatKey {
    const TABLES: usize = 7;

    /// From 8 attempts on, the count is rounded down to a power of two, and capped at 64.
    pub fn attempt(concept: ConceptId, earlier: u32) -> Self {
        Self::Attempt(concept, if earlier < 8 { earlier } else { 1 << earlier.min(64).ilog2() })
    }

    /// The stored form: the index of a table, and two ids.
    fn code(self) -> [u32; 3] {
        match self {
            Self::All => [0, 0, 0],
            Self::Concept(concept) => [1, concept.0, 0],
            Self::Item(item) => [2, item.0, 0],
            Self::Tag(tag) => [3, tag.0, 0],
            Self::Attempt(concept, earlier) => [4, concept.0, earlier],
            Self::Pattern(concept, pattern) => [5, concept.0, pattern],
            Self::Distractor(concept, option) => [6, concept.0, option.0],
            Self::InContext(None, context) => [0, 0, context.code()],
            Self::InContext(Some(item), context) => [2, item.0, context.code()],
            Self::BeforeItem(item) => [2, item.0, u32::MAX],
        }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct StoredCounts {
    code: [u32; 3],
    folds: [OutcomeCounts; FOLDS],
}

/// Counts per key and fold. Keys are divided among tables by their subject, so that millions of
/// items do not evict the other counts from the CPU cache.
#[derive(Default, Serialize, Deserialize)]
pub struct AnswerCounts {
    tables: [FxHashMap<[u32; 2], [OutcomeCounts; FOLDS]>; StatKey::TABLES],
}

impl AnswerCounts {
    /// `entries` are in the order that [`Self::stored`] gives.
    pub fn from_stored(entries: &[StoredCounts]) -> Self {
        let mut counts = Self::default();
        for entries in entries.chunk_by(|a, b| a.code[0] == b.code[0]) {
            let table = &mut counts.tables[entries[0].code[0] as usize];
            table.extend(
                entries.iter().map(|&StoredCounts { code: [_, ids @ ..], folds }| (ids, folds)),
            );
        }
        counts
    }

    pub fn stored(&self) -> Vec<StoredCounts> {
        let mut entries = Vec::new();
        for (variant, table) in (0..).zip(&self.tables) {
            entries.extend(
                table.iter().map(|(&[a, b], &folds)| StoredCounts { code: [variant, a, b], folds }),
            );
        }
        entries.sort_unstable_by_key(|entry| entry.code);
        entries
    }

    pub fn entry(&mut self, key: StatKey, fold: usize) -> &mut OutcomeCounts {
        let [variant, ids @ ..] = key.code();
        &mut self.tables[variant as usize].entry(ids).or_default()[fold]
    }

    /// Forgets all but the counts over all concepts and items.
    pub fn keep_only_overall(&mut self) {
        self.tables[OVERALL_TABLE + 1..].fill_with(Default::default);
    }

    /// The same counts in one fold, which is enough for any learner who was not in training.
    pub fn pooled(mut self) -> Self {
        for folds in self.tables.iter_mut().flat_map(FxHashMap::values_mut) {
            folds[0] = sum_except(&std::mem::take(folds), None);
        }
        self
    }

    /// `excluded_fold` is that of a training learner.
    pub fn encoder<'a>(
        &'a self,
        excluded_fold: Option<usize>,
        easiness: Easiness<'a>,
    ) -> TargetEncoder<'a> {
        let [_, ids @ ..] = StatKey::All.code();
        let folds = self.tables[OVERALL_TABLE].get(&ids).copied().unwrap_or_default();
        let (all, included) = (sum_except(&folds, None), sum_except(&folds, excluded_fold));
        let scale = all.seen as f32 / included.seen.max(1) as f32;
        let accuracy = all.smoothed_rate(0.5, 2.0);
        TargetEncoder { stats: self, excluded_fold, scale, accuracy, easiness }
    }
}

fn sum_except(folds: &[OutcomeCounts; FOLDS], excluded: Option<usize>) -> OutcomeCounts {
    let all = folds.iter().fold(OutcomeCounts::default(), |sum, &fold| sum + fold);
    all - excluded.map_or_else(OutcomeCounts::default, |fold| folds[fold])
}

/// What the text or the vector of each item and concept says of its difficulty, by id: how much
/// higher the logit of its accuracy is than its concept's, or than that of all answers.
///
/// It moves the prior that the counts are smoothed towards, so it decides for a question that has no
/// answers yet, and fades as they come in.
#[derive(Clone, Copy, Default)]
pub struct Easiness<'a> {
    pub items: &'a [f32],
    pub concepts: &'a [f32],
    /// For an item whose id is beyond `items`.
    pub new_item: f32,
    /// Likewise for concepts. One that is not listed has 0.
    pub new_concepts: &'a [(ConceptId, f32)],
}

impl Easiness<'_> {
    pub fn is_empty(&self) -> bool {
        self.items.is_empty() && self.concepts.is_empty()
    }

    pub fn of_item(&self, question: &Question) -> Option<f32> {
        let item = question.item.filter(|_| !self.items.is_empty())?;
        Some(self.items.get(item.0 as usize).copied().unwrap_or(self.new_item))
    }

    pub fn of_concept(&self, concept: ConceptId) -> Option<f32> {
        let new = || self.new_concepts.iter().find(|(id, _)| *id == concept).map_or(0.0, |it| it.1);
        let of_concept = || self.concepts.get(concept.0 as usize).copied().unwrap_or_else(new);
        (!self.concepts.is_empty()).then(of_concept)
    }
}

/// The easiness of a vector. `coefficients` has a weight for each value, and then the intercept.
pub fn predict_easiness(coefficients: &[f32], vector: &[f32]) -> f32 {
    let Some((intercept, weights)) = coefficients.split_last() else { return 0.0 };
    intercept + weights.iter().zip(vector).map(|(weight, value)| weight * value).sum::<f32>()
}

fn shifted(rate: f32, easiness: Option<f32>) -> f32 {
    easiness.map_or(rate, |easiness| sigmoid(logit(rate) + easiness))
}

/// A view of the statistics for one learner, which leaves out their fold if they are in training.
pub struct TargetEncoder<'a> {
    stats: &'a AnswerCounts,
    excluded_fold: Option<usize>,
    /// All the answers, over those in the folds that are used.
    scale: f32,
    /// The smoothed accuracy over all answers.
    pub accuracy: f32,
    pub easiness: Easiness<'a>,
}

/// The training learners' accuracy in the same situation as a given row.
pub struct ExpectedAccuracy {
    /// On this item, or this concept if there is no item.
    pub question: f32,
    /// On this concept after the same number of earlier attempts.
    pub at_attempt: f32,
    /// On this concept after the same last three outcomes.
    pub after_pattern: f32,
}

impl TargetEncoder<'_> {
    pub fn counts(&self, key: StatKey) -> OutcomeCounts {
        match key {
            StatKey::Item(_) => Some(self.included(key))
                .filter(|it| it.seen >= MIN_ITEM_ANSWERS)
                .unwrap_or_default(),
            StatKey::InContext(Some(item), _) | StatKey::BeforeItem(item)
                if self.counts(StatKey::Item(item)).seen == 0 =>
            {
                OutcomeCounts::default()
            }
            _ => self.included(key),
        }
    }

    fn included(&self, key: StatKey) -> OutcomeCounts {
        let [variant, ids @ ..] = key.code();
        let excluded = self.excluded_fold.filter(|_| variant as usize != OVERALL_TABLE);
        let folds = self.stats.tables[variant as usize].get(&ids);
        folds.map(|folds| sum_except(folds, excluded)).unwrap_or_default()
    }

    /// How many answers these counts stand for among all the training learners. Unlike the count
    /// itself, this has the same scale out of fold as on held-out rows.
    pub fn size(&self, counts: OutcomeCounts) -> f32 {
        counts.seen as f32 * self.scale
    }

    pub fn concept_accuracy(&self, concept: ConceptId) -> f32 {
        let prior = shifted(self.accuracy, self.easiness.of_concept(concept));
        self.counts(StatKey::Concept(concept)).smoothed_rate(prior, SMOOTHING)
    }

    /// The accuracy to expect of the question's item before any answer to it.
    pub fn item_prior(&self, question: &Question, concept_accuracy: f32) -> f32 {
        shifted(concept_accuracy, self.easiness.of_item(question))
    }

    /// For one of the question's members, on which the learner's outcomes so far are `past`.
    pub fn expected_accuracy(
        &self,
        question: &Question,
        concept: ConceptId,
        past: &OutcomeHistory,
    ) -> ExpectedAccuracy {
        let prior = self.concept_accuracy(concept);
        let rate = |key| self.counts(key).smoothed_rate(prior, SMOOTHING);
        let on_item = |item| {
            self.counts(StatKey::Item(item))
                .smoothed_rate(self.item_prior(question, prior), SMOOTHING)
        };
        ExpectedAccuracy {
            question: question.item.map_or(prior, on_item),
            at_attempt: rate(StatKey::attempt(concept, past.counts.seen)),
            after_pattern: rate(StatKey::Pattern(concept, past.pattern())),
        }
    }
}
