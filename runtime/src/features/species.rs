//! Features of the `species` and `text` contexts: target encodings of the question's concept, item, tags and
//! distractors. They do not use the learner's own answers.

use super::feature::FeatureGroup::{Species, Text};
use super::outcomes::{OutcomeCounts, logit};
use super::sink::{AvailableColumns, Sink, put};
use super::target_encoding::{SMOOTHING, StatKey, TargetEncoder};
use crate::math::{ln, ln_1p};
use crate::question::{ConceptId, Question};

pub fn emit(
    question: &Question,
    concept: ConceptId,
    encoder: &TargetEncoder,
    columns: &AvailableColumns,
    sink: &mut impl Sink,
) {
    let concept_accuracy = encoder.concept_accuracy(concept);
    let (all, first) =
        (encoder.counts(StatKey::Concept(concept)), encoder.counts(StatKey::attempt(concept, 0)));
    let share =
        (encoder.size(all) + 1.0) / encoder.counts(StatKey::All).seen.saturating_add(1) as f32;
    put!(sink, Species;
        "concept_share" = ln(share),
        "concept_accuracy" = logit(concept_accuracy),
        "concept_first_sight_accuracy" = logit(first.smoothed_rate(concept_accuracy, SMOOTHING)),
        "concept_tries" = ln((encoder.size(all) + 1.0) / (encoder.size(first) + 1.0)),
    );
    if columns.has_items {
        let item = question
            .item
            .map_or_else(OutcomeCounts::default, |item| encoder.counts(StatKey::Item(item)));
        let prior = encoder.item_prior(question, concept_accuracy);
        put!(sink, Species;
            "item_seen" = ln_1p(encoder.size(item)),
            "item_accuracy" = logit(item.smoothed_rate(prior, SMOOTHING)),
        );
    }
    if !encoder.easiness.is_empty() {
        let parts = [encoder.easiness.of_item(question), encoder.easiness.of_concept(concept)];
        put!(sink, Text; "text_easiness" = parts.into_iter().flatten().sum());
    }
    for ((column, topic), &tag) in columns.tags().zip(question.tags) {
        let accuracy = encoder.counts(StatKey::Tag(tag)).smoothed_rate(encoder.accuracy, SMOOTHING);
        put!(sink, Species.about(topic); "accuracy_in_{column}" = logit(accuracy));
    }
    if columns.layout.width > 0 {
        let prior = (1.0 - concept_accuracy) / question.distractor_count();
        let pick_rate = |(_, option)| {
            encoder.counts(StatKey::Distractor(concept, option)).smoothed_rate(prior, SMOOTHING)
        };
        let pick_rates = question.distractors().map(pick_rate);
        let (total, highest) = pick_rates
            .fold((0.0, 0.0), |(sum, max), pick_rate| (sum + pick_rate, pick_rate.max(max)));
        put!(sink, Species;
            "distractor_pull" = logit(total),
            "distractor_pull_max" = logit(highest),
        );
    }
}
