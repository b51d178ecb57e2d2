//! S: how the training learners did on such a question, whoever is asked it now.

use super::FeatureGroup::Species;
use super::tally::{OutcomeCounts, log_count, logit};
use super::target_stats::{Others, SMOOTHING, Topic};
use super::{Shape, Sink, put};
use crate::dataset::Question;

pub fn describe(question: &Question, others: &Others, shape: &Shape, sink: &mut impl Sink) {
    let concept = question.concept;
    let usual = others.concept_accuracy(concept);
    let (all, first) =
        (others.tally(Topic::Concept(concept)), others.tally(Topic::attempt(concept, 0)));
    // A share, unlike a count, is the same whether four folds or five were counted.
    let share = (all.seen + 1) as f32 / (others.tally(Topic::All).seen + 1) as f32;
    put!(sink, Species;
        "concept_share" = share.ln(),
        "concept_accuracy" = logit(usual),
        "concept_first_sight_accuracy" = logit(first.rate(usual, SMOOTHING)),
        "concept_tries" = ((all.seen + 1) as f32 / (first.seen + 1) as f32).ln(),
    );
    if shape.has_items {
        let item = question
            .item
            .map_or_else(OutcomeCounts::default, |item| others.tally(Topic::Item(item)));
        put!(sink, Species;
            "item_seen" = log_count(item.seen),
            "item_accuracy" = logit(item.rate(usual, SMOOTHING)),
        );
    }
    for (column, &tag) in shape.layout.tags.iter().zip(question.tags) {
        let accuracy = others.tally(Topic::Tag(tag)).rate(others.accuracy, SMOOTHING);
        put!(sink, Species; "accuracy_in_{column}" = logit(accuracy));
    }
    if shape.layout.width > 0 {
        let even = (1.0 - usual) / (question.options.len() - 1).max(1) as f32;
        let pull =
            |(_, option)| others.tally(Topic::Distractor(concept, option)).rate(even, SMOOTHING);
        let pulls = question.distractors().map(pull);
        let (total, strongest) =
            pulls.fold((0.0, 0.0), |(sum, max), pull| (sum + pull, pull.max(max)));
        put!(sink, Species;
            "distractor_pull" = logit(total),
            "distractor_pull_max" = logit(strongest),
        );
    }
}
