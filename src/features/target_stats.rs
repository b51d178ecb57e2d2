//! Counts the training learners' answers for target encoding, and stores the counts.

use std::iter;
use std::path::Path;

use anyhow::Result;
use cb_runtime::features::{
    AnswerCounts, AttemptContext, Easiness, FOLDS, MIN_ITEM_ANSWERS, OutcomeHistory, StatKey,
    TargetEncoder,
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::easiness::EasinessModel;
use crate::dataset::{ByEntity, Column, ConceptId, Entity, History, ItemId, Split, Vectors};
use crate::rng::stable_hash;

/// Which folds are used to encode a row.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum EncodingMode {
    /// For training rows: every fold except the learner's own.
    Training,
    /// For validation, test and new rows: every fold.
    HeldOut,
}

#[derive(Default)]
pub struct TargetStats {
    pub counts: AnswerCounts,
    folds: LearnerFolds,
    pub easiness: ByEntity<Option<EasinessModel>>,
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
    /// Only training rows need it, and it has the hashes of a few learners' names.
    pub const FOLDS_FILE: &str = "tally_folds";

    pub fn count(train: &Split, vectors: &ByEntity<Option<Vectors>>) -> Self {
        let mut item_answers = vec![0; train.known.items];
        for item in (0..train.rows()).filter_map(|row| train.question(row).item) {
            item_answers[item.0 as usize] += 1;
        }
        let easiness = vectors.map(|entity, vectors| EasinessModel::fit(train, entity, vectors));
        let mut stats = Self { folds: LearnerFolds::new(train), easiness, ..Self::default() };
        for history in train.histories() {
            let fold = stats.folds.of(history.learner);
            let mut count = |key: StatKey, hit| stats.counts.entry(key, fold).observe(hit);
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
            stats.counts.keep_only_overall();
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
                        self.counts.entry(key, fold).observe(answer.correct);
                    }
                }
                if is_frequent && on_item.counts.seen == 0 {
                    let counts = self.counts.entry(StatKey::BeforeItem(item), fold);
                    *counts = *counts + overall.recent();
                }
                on_item.observe(answer.correct);
            }
            overall.observe(answer.correct);
        }
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        std::fs::create_dir_all(folder)?;
        self.folds.starts.save_unless_empty(&folder.join(Self::FOLDS_FILE))?;
        self.easiness.iter().try_for_each(|(entity, model)| model.save(entity, folder))?;
        Column::save(&self.counts.stored(), &folder.join(Self::FILE))
    }

    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self {
            counts: AnswerCounts::from_stored(&Column::open(&folder.join(Self::FILE))?),
            folds: LearnerFolds { starts: Column::open_or_empty(&folder.join(Self::FOLDS_FILE))? },
            easiness: ByEntity::try_new(|entity| EasinessModel::open(entity, folder))?,
        })
    }

    /// Adds what their vectors say of the items and concepts that training did not have.
    pub fn with_vectors(mut self, vectors: &ByEntity<Option<Vectors>>) -> Result<Self> {
        for entity in Entity::ALL {
            if let Some(model) = self.easiness.get_mut(entity) {
                model.extend(entity, vectors[entity].as_ref())?;
            }
        }
        Ok(self)
    }

    pub(super) fn encoder(&self, mode: EncodingMode, learner: &str) -> TargetEncoder<'_> {
        let fold = matches!(mode, EncodingMode::Training).then(|| self.folds.of(learner));
        let [items, concepts] = Entity::ALL
            .map(|entity| self.easiness[entity].as_ref().map_or(&[][..], |it| &it.easiness));
        self.counts.encoder(fold, Easiness { items, concepts, ..Easiness::default() })
    }
}
