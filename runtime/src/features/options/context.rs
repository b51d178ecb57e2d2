//! Computes the features of one option.

use serde::{Deserialize, Serialize};

use super::centroids::{CentroidDistances, ClassCentroids};
use super::error_stats::ErrorStats;
use super::schema::{BaseOptionFeatures, ImageOptionFeatures, OptionFeatureGroup};
use crate::features::learner_state::LearnerState;
use crate::features::outcomes::{OutcomeCounts, log_count, logit};
use crate::features::sink::Sink;
use crate::features::target_encoding::{SMOOTHING, StatKey, TargetEncoder};
use crate::math::{ln, ln_1p};
use crate::question::{ABSENT, Answer, ConceptId, OptionId, Question};

/// Information about each training concept that does not depend on any answer.
#[derive(Serialize, Deserialize)]
pub struct ConceptMetadata {
    /// Each concept's genus and family as tag ids, or [`ABSENT`].
    pub lineages: Vec<[u32; 2]>,
    pub centroids: Option<ClassCentroids>,
}

impl ConceptMetadata {
    /// The group of each of an option's features, in order.
    pub fn feature_groups(&self) -> Vec<OptionFeatureGroup> {
        let image = self.centroids.iter().flat_map(|_| ImageOptionFeatures::FEATURES);
        BaseOptionFeatures::FEATURES.iter().chain(image).map(|&(_, group)| group).collect()
    }
}

/// What an option's features are computed from, apart from the learner's own answers.
pub struct OptionContext<'a> {
    pub encoder: &'a TargetEncoder<'a>,
    pub metadata: &'a ConceptMetadata,
    pub options_are_concepts: bool,
    /// The id of "None of the Above", if training had it.
    pub nota: Option<OptionId>,
}

impl OptionContext<'_> {
    /// Appends the features of the option at `index`. `distances` are those of the question's image.
    pub fn emit(
        &self,
        question: &Question,
        index: usize,
        distances: Option<&CentroidDistances>,
        history: (&LearnerState, &ErrorStats),
        values: &mut Vec<f32>,
    ) {
        values.put_mean(question.members, |&member, values| {
            values.extend(self.base_features(question, member, index, history).values());
        });
        if self.metadata.centroids.is_some() {
            let pair = distances.zip(self.concept_of(question.options[index]));
            let image = pair.and_then(|(distances, other)| distances.features(other));
            values.extend(image.unwrap_or_default().values());
        }
    }

    pub fn observe(&self, errors: &mut ErrorStats, question: &Question, answer: Answer) {
        errors.observe(question, answer, |option| self.shared_ranks(question.concept, option));
    }

    /// The concept that an option names, if any.
    fn concept_of(&self, option: OptionId) -> Option<ConceptId> {
        let is_concept = self.options_are_concepts && Some(option) != self.nota;
        is_concept.then_some(ConceptId(option.0))
    }

    /// Whether the option has the same genus, and the same family, as the concept.
    fn shared_ranks(&self, concept: ConceptId, option: OptionId) -> [bool; 2] {
        let lineage = |concept: ConceptId| self.metadata.lineages.get(concept.0 as usize);
        let pair = lineage(concept).zip(self.concept_of(option).and_then(lineage));
        [0, 1].map(|rank| {
            pair.is_some_and(|(own, other)| own[rank] != ABSENT && own[rank] == other[rank])
        })
    }

    /// The features of the option at `index`, for one of the question's members.
    fn base_features(
        &self,
        question: &Question,
        concept: ConceptId,
        index: usize,
        (state, errors): (&LearnerState, &ErrorStats),
    ) -> BaseOptionFeatures {
        let (option, encoder) = (question.options[index], self.encoder);
        let (option_concept, concept_as_option) = (self.concept_of(option), OptionId(concept.0));
        // The probability of each distractor, given an error, if all are equally likely.
        let uniform = 1.0 / question.distractor_count();

        let pick_lift = |concept, picks| {
            log_lift(picks, (1.0 - encoder.concept_accuracy(concept)) * uniform, SMOOTHING)
        };
        let user_lift = |picks: Option<&OutcomeCounts>| {
            log_lift(picks.copied().unwrap_or_default(), uniform, 4.0)
        };
        let recency = |position: Option<u32>| {
            position.map_or(0.0, |position| 1.0 / log_count(question.since(position)))
        };
        let frequency = |concept| ln_1p(encoder.size(encoder.counts(StatKey::Concept(concept))));
        let confusions = |pair| state.confusions.get(&pair).copied().unwrap_or_default();

        let picks = encoder.counts(StatKey::Distractor(concept, option));
        let user_picks = confusions((concept, option));
        let past = option_concept.map(|other| state.concept(other)).unwrap_or_default();
        let [genus, family] = self.shared_ranks(question.concept, option);
        BaseOptionFeatures {
            is_correct: f32::from(index == question.key),
            is_none_of_the_above: f32::from(Some(option) == self.nota),
            is_first: f32::from(index == 0),
            relative_index: index as f32 * uniform,

            pick_lift: pick_lift(concept, picks),
            times_shown: ln_1p(encoder.size(picks)) / 4.0,
            reverse_pick_lift: option_concept.map_or(0.0, |other| {
                pick_lift(other, encoder.counts(StatKey::Distractor(other, concept_as_option)))
            }),
            relative_frequency: option_concept
                .map_or(0.0, |other| (frequency(other) - frequency(concept)) / 2.0),
            option_concept_accuracy: option_concept
                .map_or(0.0, |other| logit(encoder.concept_accuracy(other)) / 2.0),

            user_option_right: log_count(past.outcomes.counts.hits),
            user_option_wrong: log_count(past.outcomes.counts.misses()),
            user_option_back_1: past.outcomes.lagged(1),
            user_option_recency: recency(past.last_position),

            user_pair_picked: log_count(user_picks.hits),
            user_pair_not_picked: log_count(user_picks.misses()),
            user_pair_recency: recency(errors.last_picked.get(&(concept, option)).copied()),
            user_pair_reverse_picked: option_concept
                .map_or(0.0, |other| log_count(confusions((other, concept_as_option)).hits)),
            user_option_lift: user_lift(errors.by_option.get(&option)),
            user_index_lift: user_lift(errors.by_index.get(&index)),

            same_genus: f32::from(genus),
            same_family: f32::from(family),
            user_shared_ranks_lift: user_lift(
                errors.by_shared_ranks.get(usize::from(genus) + usize::from(family)),
            ),
        }
    }
}

/// The log ratio of a smoothed hit rate to its prior.
fn log_lift(counts: OutcomeCounts, prior: f32, weight: f32) -> f32 {
    ln(counts.smoothed_rate(prior, weight) / prior)
}
