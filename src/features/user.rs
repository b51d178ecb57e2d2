//! U: features from the learner's own earlier answers, and nobody else's.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::FeatureGroup::User;
use super::record::Record;
use super::tally::{OutcomeCounts, Trace, log_count, logit};
use super::{Shape, Sink, put};
use crate::dataset::{ConceptId, OptionId, Question};

pub fn describe(question: &Question, record: &Record, shape: &Shape, sink: &mut impl Sink) {
    let usual = record.overall.tally.rate(0.5, 2.0);
    // Accuracy on a part of the history leans on accuracy over all of it until it has its own.
    let accuracy = |tally: OutcomeCounts| logit(tally.rate(usual, 2.0));
    let past = record.concept(question.concept);
    let (run, earlier_run) = record.runs(question.concept);

    describe_trace("user", &record.overall, sink);
    describe_trace("user_concept", &past.trace, sink);
    put!(sink, User;
        "user_accuracy" = logit(usual),
        "user_concepts" = log_count(record.first_sights.seen),
        "user_first_sight_accuracy" = accuracy(record.first_sights),
        "user_concept_accuracy" = accuracy(past.trace.tally),
        "user_concept_first" = past.first,
        "user_concept_gap" = log_count(past.last_position.map_or(0, |last| question.position - last)),
        "run_length" = log_count(run.seen),
        "run_wrong" = log_count(run.misses()),
        "earlier_run_length" = log_count(earlier_run.seen),
        "earlier_run_accuracy" = accuracy(earlier_run),
    );

    let mut describe_part = |part: &str, tally: OutcomeCounts| {
        put!(sink, User;
            "user_{part}_seen" = log_count(tally.seen),
            "user_{part}_accuracy" = accuracy(tally),
        );
    };
    if shape.has_items {
        describe_part(
            "item",
            question.item.map_or_else(OutcomeCounts::default, |item| get(&record.items, item)),
        );
    }
    if question.quiz.is_some() {
        describe_part("quiz", record.quiz(question));
    }
    if shape.layout.options_are_concepts {
        describe_part("listing", record.by_listing[usize::from(question.lists_concept())]);
    }
    for (column, &tag) in shape.layout.tags.iter().zip(question.tags) {
        describe_part(column, get(&record.tags, tag));
    }

    if shape.has_feedback {
        put!(sink, User; "user_concept_shown" = log_count(past.shown));
    }
    if let Some(now) = question.time {
        let since =
            |then: Option<f64>| then.map_or(0.0, |then| (now - then).max(0.0).ln_1p() as f32);
        put!(sink, User;
            "user_pause" = since(record.last_time),
            "user_concept_pause" = since(past.last_time),
        );
    }
    if shape.layout.width > 0 {
        describe_distractors(question, record, shape, sink);
    }
}

fn describe_trace(of: &str, trace: &Trace, sink: &mut impl Sink) {
    let [fast, medium, slow] = trace.trend.0;
    put!(sink, User;
        "{of}_seen" = log_count(trace.tally.seen),
        "{of}_right" = log_count(trace.tally.hits),
        "{of}_wrong" = log_count(trace.tally.misses()),
        "{of}_back_1" = trace.back(1),
        "{of}_back_2" = trace.back(2),
        "{of}_back_3" = trace.back(3),
        "{of}_streak" = trace.streak(),
        "{of}_trend_fast" = fast,
        "{of}_trend_medium" = medium,
        "{of}_trend_slow" = slow,
    );
}

fn describe_distractors(question: &Question, record: &Record, shape: &Shape, sink: &mut impl Sink) {
    let distractors = || question.distractors().map(|(_, option)| option);
    let confusions =
        || distractors().map(|option| get(&record.confusions, (question.concept, option)));
    put!(sink, User;
        "user_confusions" = log_count(confusions().map(|tally| tally.hits).sum()),
        "user_confusion_rate" = confusions().map(|tally| tally.rate(0.0, 1.0)).fold(0.0, f32::max),
    );
    if shape.layout.options_are_concepts {
        let own = OptionId(question.concept.0);
        let rivals = || distractors().map(|option| ConceptId(option.0));
        let reverse = rivals().map(|rival| get(&record.confusions, (rival, own)).hits).sum();
        let known = rivals().filter(|&rival| record.concept(rival).trace.tally.hits > 0).count();
        put!(sink, User;
            "user_reverse_confusions" = log_count(reverse),
            "user_distractors_known" = known as f32,
        );
    }
}

fn get<K: Eq + Hash>(tallies: &FxHashMap<K, OutcomeCounts>, key: K) -> OutcomeCounts {
    tallies.get(&key).copied().unwrap_or_default()
}
