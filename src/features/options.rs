//! Causal features of each option shown, for a model that scores them one by one.

use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::looks::{Looks, Sighting};
use super::record::Record;
use super::tally::{OutcomeCounts, log_count, logit};
use super::target_stats::{EncodingMode, Others, SMOOTHING, TargetStats, Topic};
use crate::dataset::{
    ABSENT, Answer, Column, ConceptId, History, ImageFeatures, OptionId, Question, Split,
};

const LINEAGES: &str = "lineages";

/// What an option's feature is computed from.
#[derive(Clone, Copy, PartialEq)]
pub enum OptionFeatureGroup {
    /// The question alone.
    Question,
    TargetStats,
    /// The learner's answers on the option as a concept.
    History,
    /// The learner's wrong picks.
    Confusions,
    Taxonomy,
    Photo,
}

/// The evidence behind each of the values that every option has, in their order.
const EVIDENCE: [OptionFeatureGroup; 22] = {
    use OptionFeatureGroup::*;
    [
        Question,
        Question,
        Question,
        Question,
        TargetStats,
        TargetStats,
        TargetStats,
        TargetStats,
        TargetStats,
        History,
        History,
        History,
        History,
        Confusions,
        Confusions,
        Confusions,
        Confusions,
        Confusions,
        Confusions,
        Taxonomy,
        Taxonomy,
        Taxonomy,
    ]
};

/// What training knows of each concept, apart from answers.
pub struct ConceptMetadata {
    /// Each concept's genus and family, or [`ABSENT`].
    pub lineages: Column<[u32; 2]>,
    looks: Option<Looks>,
}

impl ConceptMetadata {
    /// `is_named` says which tags to take for a genus or a family.
    pub fn fit(
        train: &Split,
        photos: Option<&ImageFeatures>,
        is_named: impl Fn(u32) -> bool,
    ) -> Self {
        let photos = photos.filter(|_| train.layout.options_are_concepts);
        let looks = photos.map(|photos| Looks::fit(train, photos));
        Self { lineages: lineages(train, is_named).into(), looks }
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        Column::save(&self.lineages, &folder.join(LINEAGES))?;
        self.looks.as_ref().map_or(Ok(()), |looks| looks.save(folder))
    }

    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self { lineages: Column::open(&folder.join(LINEAGES))?, looks: Looks::open(folder)? })
    }

    /// The evidence behind each of an option's values, in their order.
    pub fn feature_groups(&self) -> Vec<OptionFeatureGroup> {
        let from_photo =
            self.looks.iter().flat_map(|_| [OptionFeatureGroup::Photo; Sighting::FEATURES]);
        EVIDENCE.into_iter().chain(from_photo).collect()
    }
}

fn lineages(train: &Split, is_named: impl Fn(u32) -> bool) -> Vec<[u32; 2]> {
    let columns =
        ["genus", "family"].map(|rank| train.layout.tags.iter().position(|tag| tag == rank));
    let mut lineages = vec![[ABSENT; 2]; train.known.concepts];
    for question in (0..train.rows()).map(|row| train.question(row)) {
        let tag =
            |column: Option<usize>| Some(question.tags[column?].0).filter(|&tag| is_named(tag));
        lineages[question.concept.0 as usize] = columns.map(|column| tag(column).unwrap_or(ABSENT));
    }
    lineages
}

/// What a learner tends to pick when they are wrong.
#[derive(Default)]
struct Habits {
    /// How often each was on offer in a question that went wrong, and picked.
    options: FxHashMap<OptionId, OutcomeCounts>,
    places: FxHashMap<usize, OutcomeCounts>,
    /// By how many ranks the option shared with the concept.
    kinships: [OutcomeCounts; 3],
    /// Where each confusion last happened.
    last: FxHashMap<(ConceptId, OptionId), u32>,
}

pub struct OptionFeaturizer<'a> {
    pub split: &'a Split,
    pub photos: Option<&'a ImageFeatures>,
    pub stats: &'a TargetStats,
    pub mode: EncodingMode,
    pub metadata: &'a ConceptMetadata,
}

impl OptionFeaturizer<'_> {
    /// Each learner's values in turn: [row, option, feature], with zeros for padding.
    pub fn blocks(&self) -> impl Iterator<Item = Vec<f32>> {
        let learners = self.split.learners.len();
        (0..learners).step_by(256).flat_map(move |first| {
            let block = (first..learners.min(first + 256)).into_par_iter();
            block.map(|learner| self.history(&self.split.history(learner))).collect::<Vec<_>>()
        })
    }

    fn history(&self, history: &History) -> Vec<f32> {
        let others = self.stats.seen_from(self.mode, history.learner);
        let (mut record, mut habits, mut values) =
            (Record::default(), Habits::default(), Vec::new());
        let length = self.split.layout.width * self.metadata.feature_groups().len();
        for (done, (question, answer)) in history.iter().enumerate() {
            let sighting = self.sighting(history.rows.start + done, question.concept);
            for (place, &option) in question.options.iter().enumerate() {
                values.extend(self.option(&question, place, &others, &record, &habits));
                if self.metadata.looks.is_some() {
                    let pair = sighting.as_ref().zip(self.concept_of(option));
                    values.extend(
                        pair.and_then(|(seen, rival)| seen.resemblance(rival)).unwrap_or_default(),
                    );
                }
            }
            values.resize((done + 1) * length, 0.0);
            record.observe(&question, answer);
            self.observe(&question, answer, &mut habits);
        }
        values
    }

    fn sighting(&self, row: usize, concept: ConceptId) -> Option<Sighting<'_>> {
        let (looks, mut photo) = (self.metadata.looks.as_ref()?, Vec::new());
        self.photos.filter(|photos| photos.has(row))?.append(row, &mut photo);
        looks.sight(photo, concept, self.mode)
    }

    /// The concept that an option stands for, if it does.
    fn concept_of(&self, option: OptionId) -> Option<ConceptId> {
        let is_concept =
            self.split.layout.options_are_concepts && Some(option) != self.split.known.nota;
        is_concept.then_some(ConceptId(option.0))
    }

    /// Whether the option is of the concept's genus, and of its family.
    fn kinship(&self, concept: ConceptId, option: OptionId) -> [bool; 2] {
        let lineage = |concept: ConceptId| self.metadata.lineages.get(concept.0 as usize);
        let pair = lineage(concept).zip(self.concept_of(option).and_then(lineage));
        [0, 1].map(|rank| {
            pair.is_some_and(|(own, other)| own[rank] != ABSENT && own[rank] == other[rank])
        })
    }

    fn observe(&self, question: &Question, answer: Answer, habits: &mut Habits) {
        for (place, option) in question.distractors().filter(|_| !answer.correct) {
            let picked = answer.pick == Some(place);
            let [genus, family] = self.kinship(question.concept, option).map(usize::from);
            habits.options.entry(option).or_default().observe(picked);
            habits.places.entry(place).or_default().observe(picked);
            habits.kinships[genus + family].observe(picked);
            habits.last.extend(picked.then_some(((question.concept, option), question.position)));
        }
    }

    /// The values are of about unit size, so they need no scaling.
    fn option(
        &self,
        question: &Question,
        place: usize,
        others: &Others,
        record: &Record,
        habits: &Habits,
    ) -> [f32; EVIDENCE.len()] {
        let (concept, option) = (question.concept, question.options[place]);
        let (rival, back) = (self.concept_of(option), OptionId(concept.0));
        let even = 1.0 / (question.options.len() - 1).max(1) as f32;
        // How much more often than `usual` something happened, as a log ratio.
        let lift = |tally: OutcomeCounts, usual: f32, weight: f32| {
            (tally.rate(usual, weight) / usual).ln()
        };
        let habit =
            |tally: Option<&OutcomeCounts>| lift(tally.copied().unwrap_or_default(), even, 4.0);
        let nearness =
            |then: Option<u32>| then.map_or(0.0, |then| 1.0 / log_count(question.position - then));

        let usual = |concept| (1.0 - others.concept_accuracy(concept)) * even;
        let pull = others.tally(Topic::Distractor(concept, option));
        let reverse =
            |rival| lift(others.tally(Topic::Distractor(rival, back)), usual(rival), SMOOTHING);
        let share = |concept| log_count(others.tally(Topic::Concept(concept)).seen);
        let past = rival.map(|rival| record.concept(rival)).unwrap_or_default();
        let confusions = |pair| record.confusions.get(&pair).copied().unwrap_or_default();
        let own = confusions((concept, option));
        let [genus, family] = self.kinship(concept, option);
        [
            f32::from(place == question.key),
            f32::from(Some(option) == self.split.known.nota),
            f32::from(place == 0),
            place as f32 * even,
            lift(pull, usual(concept), SMOOTHING),
            log_count(pull.seen) / 4.0,
            rival.map_or(0.0, reverse),
            rival.map_or(0.0, |rival| (share(rival) - share(concept)) / 2.0),
            rival.map_or(0.0, |rival| logit(others.concept_accuracy(rival)) / 2.0),
            log_count(past.trace.tally.hits),
            log_count(past.trace.tally.misses()),
            past.trace.back(1),
            nearness(past.last_position),
            log_count(own.hits),
            log_count(own.misses()),
            nearness(habits.last.get(&(concept, option)).copied()),
            rival.map_or(0.0, |rival| log_count(confusions((rival, back)).hits)),
            habit(habits.options.get(&option)),
            habit(habits.places.get(&place)),
            f32::from(genus),
            f32::from(family),
            habit(habits.kinships.get(usize::from(genus) + usize::from(family))),
        ]
    }
}
