//! What the training learners did, counted in five folds of learners.
//!
//! A training row must not see its own fold. Leaving out only its own learner would leak its
//! answer, inverted: the mean of the others is lowest where the learner was right.

use std::path::Path;

use anyhow::Result;
use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::tally::{OutcomeCounts, Trace};
use crate::dataset::{Column, ConceptId, ItemId, OptionId, Question, Split, TagId};
use crate::rng::stable_hash;

const FOLDS: usize = 5;
/// The weight of a prior, in answers.
pub const SMOOTHING: f32 = 10.0;
/// Most photos are shown once. An item with fewer answers than this counts as never seen.
const FEWEST_ITEM_ANSWERS: u32 = 2;

/// A set of answers. Its tally counts right ones, except for a distractor, where it counts picks.
#[derive(Clone, Copy)]
pub enum Topic {
    All,
    Concept(ConceptId),
    Item(ItemId),
    Tag(TagId),
    /// Answers on a concept that follow so many earlier ones on it, the count rounded down.
    Attempt(ConceptId, u32),
    /// Answers on a concept that follow a given [`Trace::pattern`] on it.
    Pattern(ConceptId, u32),
    Distractor(ConceptId, OptionId),
}

impl Topic {
    const SORTS: usize = 7;

    pub fn attempt(concept: ConceptId, earlier: u32) -> Self {
        Self::Attempt(concept, if earlier < 8 { earlier } else { 1 << earlier.min(64).ilog2() })
    }

    /// The form in which it is stored: its sort, and two ids.
    fn code(self) -> [u32; 3] {
        match self {
            Self::All => [0, 0, 0],
            Self::Concept(concept) => [1, concept.0, 0],
            Self::Item(item) => [2, item.0, 0],
            Self::Tag(tag) => [3, tag.0, 0],
            Self::Attempt(concept, earlier) => [4, concept.0, earlier],
            Self::Pattern(concept, pattern) => [5, concept.0, pattern],
            Self::Distractor(concept, option) => [6, concept.0, option.0],
        }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    code: [u32; 3],
    folds: [OutcomeCounts; FOLDS],
}

/// Whose rows are being described.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum EncodingMode {
    /// The learners who were counted, each of whom sees the other folds only.
    Training,
    HeldOut,
}

/// A table for each sort of topic, so that the millions of items do not push the rest out of the
/// processor's cache.
#[derive(Default)]
pub struct TargetStats([FxHashMap<[u32; 2], [OutcomeCounts; FOLDS]>; Topic::SORTS]);

fn fold_of(learner: &str) -> usize {
    (stable_hash("fold", learner) % FOLDS as u64) as usize
}

impl TargetStats {
    const FILE: &str = "tallies";

    pub fn count(train: &Split) -> Self {
        let mut item_answers = vec![0; train.known.items];
        for item in (0..train.rows()).filter_map(|row| train.question(row).item) {
            item_answers[item.0 as usize] += 1;
        }
        let mut stats = Self::default();
        for history in train.histories() {
            let fold = fold_of(history.learner);
            let mut count = |topic: Topic, hit| stats.folds(topic.code())[fold].observe(hit);
            let mut traces: FxHashMap<ConceptId, Trace> = FxHashMap::default();
            for (question, answer) in history.iter() {
                let concept = question.concept;
                let trace = traces.entry(concept).or_default();
                let repeats = |item: &ItemId| item_answers[item.0 as usize] >= FEWEST_ITEM_ANSWERS;
                [Topic::All, Topic::Concept(concept)]
                    .into_iter()
                    .chain([Topic::attempt(concept, trace.tally.seen)])
                    .chain([Topic::Pattern(concept, trace.pattern())])
                    .chain(question.item.filter(repeats).map(Topic::Item))
                    .chain(question.tags.iter().copied().map(Topic::Tag))
                    .for_each(|topic| count(topic, answer.correct));
                for (index, option) in question.distractors() {
                    count(Topic::Distractor(concept, option), answer.pick == Some(index));
                }
                trace.observe(answer.correct);
            }
        }
        stats
    }

    fn folds(&mut self, [sort, ids @ ..]: [u32; 3]) -> &mut [OutcomeCounts; FOLDS] {
        self.0[sort as usize].entry(ids).or_default()
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        let mut entries = Vec::new();
        for (sort, table) in (0..).zip(&self.0) {
            entries
                .extend(table.iter().map(|(&[a, b], &folds)| Entry { code: [sort, a, b], folds }));
        }
        entries.sort_unstable_by_key(|entry| entry.code);
        std::fs::create_dir_all(folder)?;
        Column::save(&entries, &folder.join(Self::FILE))
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let entries = Column::<Entry>::open(&folder.join(Self::FILE))?;
        let mut stats = Self::default();
        for sort in entries.chunk_by(|a, b| a.code[0] == b.code[0]) {
            stats.0[sort[0].code[0] as usize].reserve(sort.len());
            sort.iter().for_each(|entry| *stats.folds(entry.code) = entry.folds);
        }
        Ok(stats)
    }

    pub(super) fn seen_from(&self, mode: EncodingMode, learner: &str) -> Others<'_> {
        let hidden = matches!(mode, EncodingMode::Training).then(|| fold_of(learner));
        let mut others = Others { stats: self, hidden, accuracy: 0.5 };
        others.accuracy = others.tally(Topic::All).rate(0.5, 2.0);
        others
    }
}

/// The part of the population that one learner's features may use.
pub struct Others<'a> {
    stats: &'a TargetStats,
    hidden: Option<usize>,
    pub accuracy: f32,
}

/// How often others were right in the learner's place.
pub struct Expectation {
    /// On this item, or this concept if there is no item.
    pub question: f32,
    /// On this concept after as many earlier tries.
    pub at_attempt: f32,
    /// On this concept after the same last three outcomes.
    pub after_pattern: f32,
}

impl Others<'_> {
    pub fn tally(&self, topic: Topic) -> OutcomeCounts {
        let [sort, ids @ ..] = topic.code();
        let Some(folds) = self.stats.0[sort as usize].get(&ids) else {
            return OutcomeCounts::default();
        };
        let all = folds.iter().fold(OutcomeCounts::default(), |sum, &fold| sum + fold);
        let visible = all - self.hidden.map_or_else(OutcomeCounts::default, |fold| folds[fold]);
        let too_rare = matches!(topic, Topic::Item(_)) && visible.seen < FEWEST_ITEM_ANSWERS;
        if too_rare { OutcomeCounts::default() } else { visible }
    }

    pub fn concept_accuracy(&self, concept: ConceptId) -> f32 {
        self.tally(Topic::Concept(concept)).rate(self.accuracy, SMOOTHING)
    }

    pub fn expect(&self, question: &Question, past: &Trace) -> Expectation {
        let concept = question.concept;
        let prior = self.concept_accuracy(concept);
        let rate = |topic| self.tally(topic).rate(prior, SMOOTHING);
        Expectation {
            question: question.item.map_or(prior, |item| rate(Topic::Item(item))),
            at_attempt: rate(Topic::attempt(concept, past.tally.seen)),
            after_pattern: rate(Topic::Pattern(concept, past.pattern())),
        }
    }
}
