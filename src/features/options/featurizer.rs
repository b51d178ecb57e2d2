//! Computes the features of every option in a split.

use cb_runtime::features::{
    LearnerState, OutcomeCounts, SMOOTHING, Sink, StatKey, TargetEncoder, log_count, logit,
};

use super::centroids::CentroidDistances;
use super::error_stats::ErrorStats;
use super::metadata::ConceptMetadata;
use super::schema::BaseOptionFeatures;
use crate::dataset::{ABSENT, ConceptId, History, OptionId, Question, Split, Vectors};
use crate::features::parallel::map_histories;
use crate::features::target_stats::{EncodingMode, TargetStats};

pub struct OptionFeaturizer<'a> {
    pub split: &'a Split,
    pub images: Option<&'a Vectors>,
    pub stats: &'a TargetStats,
    pub mode: EncodingMode,
    pub metadata: &'a ConceptMetadata,
}

impl OptionFeaturizer<'_> {
    /// One block of values per learner, in order: [row, option, feature], padded with zeros.
    pub fn blocks(&self) -> impl Iterator<Item = Vec<f32>> {
        map_histories(self.split, |history| self.block(history))
    }

    fn block(&self, history: &History) -> Vec<f32> {
        let encoder = self.stats.encoder(self.mode, history.learner);
        let (mut state, mut errors) = (LearnerState::default(), ErrorStats::default());
        let row_length = self.split.layout.width * self.metadata.feature_groups().len();
        let mut values: Vec<f32> = Vec::new();
        for (offset, (question, answer)) in history.steps().enumerate() {
            let distances = self.distances(history.rows.start + offset, question.concept);
            for (index, &option) in question.options.iter().enumerate() {
                values.put_mean(question.members, |&member, values| {
                    let base =
                        self.base_features(&question, member, index, &encoder, &state, &errors);
                    values.extend(base.values());
                });
                if self.metadata.centroids.is_some() {
                    let pair = distances.as_ref().zip(self.concept_of(option));
                    let image = pair.and_then(|(distances, other)| distances.features(other));
                    values.extend(image.unwrap_or_default().values());
                }
            }
            values.resize((offset + 1) * row_length, 0.0);
            let Some(answer) = answer else { continue };
            state.observe(&question, answer);
            errors.observe(&question, answer, |option| self.shared_ranks(question.concept, option));
        }
        values
    }

    /// `None` if the row has no image, or its concept has no centroid.
    fn distances(&self, row: usize, concept: ConceptId) -> Option<CentroidDistances<'_>> {
        let centroids = self.metadata.centroids.as_ref()?;
        let image = self.images?.get(self.split.item_id(row))?;
        centroids.distances(image, concept, self.mode)
    }

    /// The concept that an option names, if any.
    fn concept_of(&self, option: OptionId) -> Option<ConceptId> {
        let is_concept =
            self.split.layout.options_are_concepts && Some(option) != self.split.known.nota;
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
        encoder: &TargetEncoder,
        state: &LearnerState,
        errors: &ErrorStats,
    ) -> BaseOptionFeatures {
        let option = question.options[index];
        let (option_concept, concept_as_option) = (self.concept_of(option), OptionId(concept.0));
        // The probability of each distractor, given an error, if all are equally likely.
        let uniform = 1.0 / (question.options.len() - 1).max(1) as f32;

        let pick_lift = |concept, picks| {
            log_lift(picks, (1.0 - encoder.concept_accuracy(concept)) * uniform, SMOOTHING)
        };
        let user_lift = |picks: Option<&OutcomeCounts>| {
            log_lift(picks.copied().unwrap_or_default(), uniform, 4.0)
        };
        let recency = |position: Option<u32>| {
            position.map_or(0.0, |position| 1.0 / log_count(question.position - position))
        };
        let frequency = |concept| encoder.size(encoder.counts(StatKey::Concept(concept))).ln_1p();
        let confusions = |pair| state.confusions.get(&pair).copied().unwrap_or_default();

        let picks = encoder.counts(StatKey::Distractor(concept, option));
        let user_picks = confusions((concept, option));
        let past = option_concept.map(|other| state.concept(other)).unwrap_or_default();
        let [genus, family] = self.shared_ranks(question.concept, option);
        BaseOptionFeatures {
            is_correct: f32::from(index == question.key),
            is_none_of_the_above: f32::from(Some(option) == self.split.known.nota),
            is_first: f32::from(index == 0),
            relative_index: index as f32 * uniform,

            pick_lift: pick_lift(concept, picks),
            times_shown: encoder.size(picks).ln_1p() / 4.0,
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
    (counts.smoothed_rate(prior, weight) / prior).ln()
}
