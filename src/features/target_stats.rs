//! Out-of-fold target encoding: answer counts of the training learners, in five folds of learners.
//!
//! A training row is encoded from the folds other than its learner's. Leave-one-out encoding would
//! leak the answer: the mean of the remaining learners is lowest where this learner was correct.

use std::iter;
use std::path::Path;

use anyhow::Result;
use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::outcomes::{OutcomeCounts, OutcomeHistory};
use crate::dataset::{Column, ConceptId, History, ItemId, OptionId, Question, Split, TagId};
use crate::rng::stable_hash;

const FOLDS: usize = 5;
/// The table of counts over all concepts and items. They are constants of a model, and so come from
/// all folds: out of fold they would tell nothing but how well the learner's own fold did.
const OVERALL_TABLE: usize = 0;
/// The weight of the prior in a smoothed rate, as a number of answers.
pub const SMOOTHING: f32 = 10.0;
/// Most images are shown once. An item with fewer answers than this counts as never seen.
const MIN_ITEM_ANSWERS: u32 = 2;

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
struct StoredCounts {
    code: [u32; 3],
    folds: [OutcomeCounts; FOLDS],
}

/// Which folds are used to encode a row.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum EncodingMode {
    /// For training rows: every fold except the learner's own.
    Training,
    /// For validation, test and new rows: every fold.
    HeldOut,
}

/// Counts per key and fold. Keys are divided among tables by their subject, so that millions of
/// items do not evict the other counts from the CPU cache.
#[derive(Default)]
pub struct TargetStats {
    tables: [FxHashMap<[u32; 2], [OutcomeCounts; FOLDS]>; StatKey::TABLES],
    folds: LearnerFolds,
}

/// Divides the training learners into folds of equal size, in the order of their names' hashes.
#[derive(Default)]
struct LearnerFolds {
    /// The lowest hash in each fold but the first.
    starts: Column<u64>,
}

impl LearnerFolds {
    fn new(train: &Split) -> Self {
        let mut hashes =
            Vec::from_iter(train.learners.iter().map(|name| stable_hash("fold", name)));
        hashes.sort_unstable();
        let starts = (1..FOLDS).map(|fold| hashes[fold * hashes.len() / FOLDS]);
        Self { starts: Vec::from_iter(starts).into() }
    }

    fn of(&self, learner: &str) -> usize {
        let hash = stable_hash("fold", learner);
        self.starts.partition_point(|&start| start <= hash)
    }
}

impl TargetStats {
    const FILE: &str = "tallies";
    const FOLDS_FILE: &str = "tally_folds";

    pub fn count(train: &Split) -> Self {
        let mut item_answers = vec![0; train.known.items];
        for item in (0..train.rows()).filter_map(|row| train.question(row).item) {
            item_answers[item.0 as usize] += 1;
        }
        let mut stats = Self { folds: LearnerFolds::new(train), ..Self::default() };
        for history in train.histories() {
            let fold = stats.folds.of(history.learner);
            let mut count = |key: StatKey, hit| stats.entry(key.code())[fold].observe(hit);
            let mut by_concept: FxHashMap<ConceptId, OutcomeHistory> = FxHashMap::default();
            for (question, answer) in history.iter() {
                let repeats = |item: &ItemId| item_answers[item.0 as usize] >= MIN_ITEM_ANSWERS;
                [StatKey::All]
                    .into_iter()
                    .chain(question.item.filter(repeats).map(StatKey::Item))
                    .chain(question.tags.iter().copied().map(StatKey::Tag))
                    .for_each(|key| count(key, answer.correct));
                for &concept in question.members {
                    let outcomes = by_concept.entry(concept).or_default();
                    count(StatKey::Concept(concept), answer.correct);
                    count(StatKey::attempt(concept, outcomes.counts.seen), answer.correct);
                    count(StatKey::Pattern(concept, outcomes.pattern()), answer.correct);
                    for (index, option) in question.distractors() {
                        count(StatKey::Distractor(concept, option), answer.pick == Some(index));
                    }
                    outcomes.observe(answer.correct);
                }
            }
            stats.count_item_contexts(&history, &item_answers);
        }
        // A lone learner's training rows have no statistics, so their held-out rows must have none.
        if train.learners.len() == 1 {
            stats.tables[OVERALL_TABLE + 1..].fill_with(Default::default);
        }
        stats
    }

    fn count_item_contexts(&mut self, history: &History, item_answers: &[u32]) {
        let fold = self.folds.of(history.learner);
        let mut overall = OutcomeHistory::default();
        let mut by_item: FxHashMap<ItemId, OutcomeHistory> = FxHashMap::default();
        for (question, answer) in history.iter() {
            if let Some(item) = question.item {
                let on_item = by_item.entry(item).or_default();
                let is_frequent = item_answers[item.0 as usize] >= MIN_ITEM_ANSWERS;
                for context in AttemptContext::all(on_item, &overall) {
                    for subject in iter::once(None).chain(is_frequent.then_some(Some(item))) {
                        let key = StatKey::InContext(subject, context);
                        self.entry(key.code())[fold].observe(answer.correct);
                    }
                }
                if is_frequent && on_item.counts.seen == 0 {
                    let counts = &mut self.entry(StatKey::BeforeItem(item).code())[fold];
                    *counts = *counts + overall.recent();
                }
                on_item.observe(answer.correct);
            }
            overall.observe(answer.correct);
        }
    }

    fn entry(&mut self, [variant, ids @ ..]: [u32; 3]) -> &mut [OutcomeCounts; FOLDS] {
        self.tables[variant as usize].entry(ids).or_default()
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        let mut entries = Vec::new();
        for (variant, table) in (0..).zip(&self.tables) {
            entries.extend(
                table.iter().map(|(&[a, b], &folds)| StoredCounts { code: [variant, a, b], folds }),
            );
        }
        entries.sort_unstable_by_key(|entry| entry.code);
        std::fs::create_dir_all(folder)?;
        self.folds.starts.save_unless_empty(&folder.join(Self::FOLDS_FILE))?;
        Column::save(&entries, &folder.join(Self::FILE))
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let entries = Column::<StoredCounts>::open(&folder.join(Self::FILE))?;
        let folds = LearnerFolds { starts: Column::open_or_empty(&folder.join(Self::FOLDS_FILE))? };
        let mut stats = Self { folds, ..Self::default() };
        for table in entries.chunk_by(|a, b| a.code[0] == b.code[0]) {
            stats.tables[table[0].code[0] as usize].reserve(table.len());
            table.iter().for_each(|entry| *stats.entry(entry.code) = entry.folds);
        }
        Ok(stats)
    }

    pub(super) fn encoder(&self, mode: EncodingMode, learner: &str) -> TargetEncoder<'_> {
        let excluded_fold = matches!(mode, EncodingMode::Training).then(|| self.folds.of(learner));
        let [_, ids @ ..] = StatKey::All.code();
        let folds = self.tables[OVERALL_TABLE].get(&ids).copied().unwrap_or_default();
        let (all, included) = (sum_except(&folds, None), sum_except(&folds, excluded_fold));
        let scale = all.seen as f32 / included.seen.max(1) as f32;
        TargetEncoder { stats: self, excluded_fold, scale, accuracy: all.smoothed_rate(0.5, 2.0) }
    }
}

fn sum_except(folds: &[OutcomeCounts; FOLDS], excluded: Option<usize>) -> OutcomeCounts {
    let all = folds.iter().fold(OutcomeCounts::default(), |sum, &fold| sum + fold);
    all - excluded.map_or_else(OutcomeCounts::default, |fold| folds[fold])
}

/// A view of the statistics for one learner, which leaves out their fold if they are in training.
pub struct TargetEncoder<'a> {
    stats: &'a TargetStats,
    excluded_fold: Option<usize>,
    /// All the answers, over those in the folds that are used.
    scale: f32,
    /// The smoothed accuracy over all answers.
    pub accuracy: f32,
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
        let [variant, ids @ ..] = key.code();
        let Some(folds) = self.stats.tables[variant as usize].get(&ids) else {
            return OutcomeCounts::default();
        };
        let excluded = self.excluded_fold.filter(|_| variant as usize != OVERALL_TABLE);
        let included = sum_except(folds, excluded);
        let too_rare = match key {
            StatKey::Item(_) => included.seen < MIN_ITEM_ANSWERS,
            StatKey::InContext(Some(item), _) | StatKey::BeforeItem(item) => {
                self.counts(StatKey::Item(item)).seen == 0
            }
            _ => false,
        };
        if too_rare { OutcomeCounts::default() } else { included }
    }

    /// How many answers these counts stand for among all the training learners. Unlike the count
    /// itself, this has the same scale out of fold as on held-out rows.
    pub fn size(&self, counts: OutcomeCounts) -> f32 {
        counts.seen as f32 * self.scale
    }

    pub fn concept_accuracy(&self, concept: ConceptId) -> f32 {
        self.counts(StatKey::Concept(concept)).smoothed_rate(self.accuracy, SMOOTHING)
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
        ExpectedAccuracy {
            question: question.item.map_or(prior, |item| rate(StatKey::Item(item))),
            at_attempt: rate(StatKey::attempt(concept, past.counts.seen)),
            after_pattern: rate(StatKey::Pattern(concept, past.pattern())),
        }
    }
}
