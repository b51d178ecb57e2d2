//! Features of the `user` context, computed only from the learner's own earlier answers.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::feature::FeatureGroup::User;
use super::feature::FeatureTopic;
use super::learner_state::LearnerState;
use super::outcomes::{OutcomeCounts, OutcomeHistory, log_count, logit};
use super::sink::{AvailableColumns, Sink, put};
use crate::question::{ConceptId, OptionId, Question};

pub fn emit(
    question: &Question,
    concept: ConceptId,
    state: &LearnerState,
    columns: &AvailableColumns,
    sink: &mut impl Sink,
) {
    let overall_accuracy = state.overall.counts.smoothed_rate(0.5, 2.0);
    // Accuracy on a subset of the history is smoothed towards the learner's overall accuracy.
    let accuracy = |counts: OutcomeCounts| logit(counts.smoothed_rate(overall_accuracy, 2.0));
    let past = state.concept(concept);
    let gap = past.last_position.map_or(0, |last| question.since(last));
    let (run, previous_run) = state.runs(question.concept);

    emit_outcomes("user", &state.overall, sink);
    emit_outcomes("user_concept", &past.outcomes, sink);
    put!(sink, User;
        "user_accuracy" = logit(overall_accuracy),
        "user_concepts" = log_count(state.first_attempts.seen),
        "user_first_sight_accuracy" = accuracy(state.first_attempts),
        "user_concept_accuracy" = accuracy(past.outcomes.counts),
        "user_concept_first" = past.first_outcome,
        "user_concept_gap" = log_count(gap),
        "run_length" = log_count(run.seen),
        "run_wrong" = log_count(run.misses()),
        "earlier_run_length" = log_count(previous_run.seen),
        "earlier_run_accuracy" = accuracy(previous_run),
    );

    let mut emit_subset = |subset: &str, topic: Option<FeatureTopic>, counts: OutcomeCounts| {
        put!(sink, User.about(topic);
            "user_{subset}_seen" = log_count(counts.seen),
            "user_{subset}_accuracy" = accuracy(counts),
        );
    };
    if columns.has_items {
        emit_subset(
            "item",
            None,
            question.item.map_or_else(OutcomeCounts::default, |item| get(&state.items, item)),
        );
    }
    if question.quiz.is_some() {
        emit_subset("quiz", None, state.quiz(question));
    }
    if columns.layout.options_are_concepts {
        emit_subset(
            "listing",
            None,
            state.by_concept_option[usize::from(question.has_concept_option())],
        );
    }
    for ((column, topic), &tag) in columns.tags().zip(question.tags) {
        emit_subset(column, topic, get(&state.tags, tag));
    }

    if columns.has_feedback {
        put!(sink, User; "user_concept_shown" = log_count(past.feedback_count));
    }
    if let Some(now) = question.time {
        let since =
            |then: Option<f64>| then.map_or(0.0, |then| (now - then).max(0.0).ln_1p() as f32);
        put!(sink, User;
            "user_pause" = since(state.last_time),
            "user_concept_pause" = since(past.last_time),
        );
    }
    if columns.layout.width > 0 {
        emit_distractors(question, concept, state, columns, sink);
    }
}

fn emit_outcomes(prefix: &str, outcomes: &OutcomeHistory, sink: &mut impl Sink) {
    let [fast, medium, slow] = outcomes.trend.0;
    put!(sink, User;
        "{prefix}_seen" = log_count(outcomes.counts.seen),
        "{prefix}_right" = log_count(outcomes.counts.hits),
        "{prefix}_wrong" = log_count(outcomes.counts.misses()),
        "{prefix}_back_1" = outcomes.lagged(1),
        "{prefix}_back_2" = outcomes.lagged(2),
        "{prefix}_back_3" = outcomes.lagged(3),
        "{prefix}_streak" = outcomes.streak(),
        "{prefix}_trend_fast" = fast,
        "{prefix}_trend_medium" = medium,
        "{prefix}_trend_slow" = slow,
    );
}

fn emit_distractors(
    question: &Question,
    concept: ConceptId,
    state: &LearnerState,
    columns: &AvailableColumns,
    sink: &mut impl Sink,
) {
    let distractors = || question.distractors().map(|(_, option)| option);
    let confusions = || distractors().map(|option| get(&state.confusions, (concept, option)));
    let pick_rates = confusions().map(|counts| counts.smoothed_rate(0.0, 1.0));
    put!(sink, User.about(FeatureTopic::Confusions);
        "user_confusions" = log_count(confusions().map(|counts| counts.hits).fold(0, u32::saturating_add)),
        "user_confusion_rate" = pick_rates.fold(0.0, f32::max),
    );
    if columns.layout.options_are_concepts {
        let concept_as_option = OptionId(concept.0);
        let distractor_concepts = || distractors().map(|option| ConceptId(option.0));
        let reverse = distractor_concepts()
            .map(|other| get(&state.confusions, (other, concept_as_option)).hits)
            .fold(0, u32::saturating_add);
        let known = distractor_concepts()
            .filter(|&other| state.concept(other).outcomes.counts.hits > 0)
            .count();
        put!(sink, User.about(FeatureTopic::Confusions); "user_reverse_confusions" = log_count(reverse));
        put!(sink, User; "user_distractors_known" = known as f32);
    }
}

fn get<K: Eq + Hash>(counts: &FxHashMap<K, OutcomeCounts>, key: K) -> OutcomeCounts {
    counts.get(&key).copied().unwrap_or_default()
}
