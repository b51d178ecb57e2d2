//! Causal features: from a learner's earlier rows (U), and from training learners (S).
//!
//! Each row is described from its [`Question`] before its answer is observed, so no feature can
//! hold that answer. `docs/features.md` defines every one.

mod compute;
mod looks;
mod matrix;
mod options;
mod record;
mod species;
mod surprise;
mod tally;
mod target_stats;
mod user;

use std::fmt::Arguments;

pub use compute::{compute_matrix, write_matrix};
pub use matrix::{Feature, FeatureGroup, FeatureMatrix};
pub use options::{ConceptMetadata, OptionFeatureGroup, OptionFeaturizer};
pub use tally::OutcomeCounts;
pub use target_stats::{EncodingMode, TargetStats};

use self::record::Record;
use self::surprise::Surprises;
use crate::dataset::{History, Layout, Question, Split};

/// Takes a row's features one by one. Which there are depends on the data's columns alone.
trait Sink {
    fn put(&mut self, group: FeatureGroup, name: Arguments, value: f32);
}

impl Sink for Vec<f32> {
    fn put(&mut self, _: FeatureGroup, _: Arguments, value: f32) {
        self.push(value);
    }
}

impl Sink for Vec<Feature> {
    fn put(&mut self, group: FeatureGroup, name: Arguments, _: f32) {
        self.push(Feature { group, name: name.to_string() });
    }
}

/// What the data has, without its rows.
struct Shape<'a> {
    layout: &'a Layout,
    has_items: bool,
    has_feedback: bool,
}

/// Puts `name = value` pairs into a sink. A name is a format string.
macro_rules! put {
    ($sink:expr, $group:expr; $($name:literal = $value:expr),* $(,)?) => {{
        $($sink.put($group, format_args!($name), $value);)*
    }};
}
use put;

/// Describes each row of a history in turn.
fn describe(
    split: &Split,
    history: &History,
    stats: &TargetStats,
    mode: EncodingMode,
    sink: &mut impl Sink,
) {
    let shape = Shape {
        layout: &split.layout,
        has_items: !split.columns.item.is_empty(),
        has_feedback: !split.columns.feedback.is_empty(),
    };
    let others = stats.seen_from(mode, history.learner);
    let (mut record, mut surprises) = (Record::default(), Surprises::default());
    for (question, answer) in history.iter() {
        let past = record.concept(question.concept);
        let expectation = others.expect(&question, &past.trace);
        describe_question(&question, &shape, sink);
        user::describe(&question, &record, &shape, sink);
        species::describe(&question, &others, &shape, sink);
        surprises.describe(&question, &expectation, sink);

        surprises.observe(&question, &expectation, answer);
        record.observe(&question, answer);
    }
}

/// What the question shows by itself, which every context includes.
fn describe_question(question: &Question, shape: &Shape, sink: &mut impl Sink) {
    if shape.layout.width > 0 {
        put!(sink, FeatureGroup::Question; "options" = question.options.len() as f32);
    }
    if shape.layout.options_are_concepts {
        put!(sink, FeatureGroup::Question; "concept_listed" = question.lists_concept().into());
    }
    for (column, &value) in shape.layout.numbers.iter().zip(question.numbers) {
        put!(sink, FeatureGroup::Question; "value_of_{column}" = value);
    }
}
