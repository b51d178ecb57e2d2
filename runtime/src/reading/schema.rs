//! The columns that a model reads, and how.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::attributes::{Attribute, Source};
use super::choices::Choices;
use super::clock::Clock;
use super::names::{List, Vocabulary};
use super::vectors::{IMAGE_COLUMN, ImageShape, NewEasiness};
use crate::layout::Layout;
use crate::question::{NONE_OF_THE_ABOVE, OptionId};

#[derive(Serialize, Deserialize)]
pub struct Schema {
    pub vocabulary: Vocabulary,
    pub concepts: Concepts,
    pub has_items: bool,
    pub has_quiz: bool,
    pub has_feedback: bool,
    pub choices: Option<Choices>,
    pub clock: Option<Clock>,
    pub tags: Vec<Attribute<String>>,
    pub numbers: Vec<Attribute<f32>>,
    pub after: Vec<AfterColumn>,
    pub easiness: NewEasiness,
    pub image: Option<ImageShape>,
}

/// How a row's concepts are found.
#[derive(Serialize, Deserialize)]
pub struct Concepts {
    /// What joins several in one text.
    pub separator: String,
    /// Whether `1_2` is a set too, as in pyKT's files.
    pub joins_numbers: bool,
    /// Whether a set shares evidence through its members.
    pub are_shared: bool,
    /// The concepts of each item, which replace the row's own.
    pub q_matrix: BTreeMap<String, Vec<String>>,
    /// The concept of a row that has none, if training kept such rows.
    pub fallback: Option<String>,
}

/// A column that is known only after the answer, by its name in training.
#[derive(Serialize, Deserialize)]
pub enum AfterColumn {
    Plain(String),
    /// A row may also call it `duration`.
    Duration(String),
    /// It is `answered` minus `time`.
    Elapsed(String),
}

impl AfterColumn {
    fn name(&self) -> &String {
        let (Self::Plain(name) | Self::Duration(name) | Self::Elapsed(name)) = self;
        name
    }
}

impl Schema {
    pub(super) fn read_choices(&self) -> Option<&Choices> {
        self.choices.as_ref().filter(|choices| choices.are_read)
    }

    /// As much of the training data's layout as decides which features there are.
    pub(crate) fn layout(&self) -> Layout {
        Layout {
            width: self.read_choices().map_or(0, |_| 2),
            options_are_concepts: self.read_choices().is_some_and(|it| it.are_concepts),
            tags: self.tags.iter().map(|tag| tag.name.clone()).collect(),
            numbers: self.numbers.iter().map(|number| number.name.clone()).collect(),
            after: self.after.iter().map(AfterColumn::name).cloned().collect(),
            ..Layout::default()
        }
    }

    pub(crate) fn none_of_the_above(&self) -> Option<OptionId> {
        self.vocabulary.get(List::Options, NONE_OF_THE_ABOVE).map(OptionId)
    }

    pub(crate) fn question_columns(&self) -> Vec<&str> {
        let choices = self.read_choices();
        let roles = [
            ("concept", self.concepts.q_matrix.is_empty()),
            ("item", self.has_items),
            ("time", self.clock.is_some()),
            ("quiz", self.has_quiz),
            ("options", choices.is_some_and(|it| it.all_options.is_none())),
            ("key", choices.is_some_and(|it| !it.are_concepts)),
            (IMAGE_COLUMN, self.image.is_some()),
        ];
        let tags = self.tags.iter().map(|it| (&*it.name, it.source == Source::Row));
        let numbers = self.numbers.iter().map(|it| (&*it.name, it.source == Source::Row));
        let all = roles.into_iter().chain(tags).chain(numbers);
        all.filter_map(|(name, is_read)| is_read.then_some(name)).collect()
    }

    pub(crate) fn answer_columns(&self) -> Vec<&str> {
        let mut names = vec![if self.read_choices().is_some() { "answer" } else { "correct" }];
        names.extend(self.has_feedback.then_some("feedback"));
        names.extend(matches!(self.clock, Some(Clock::Answered(_))).then_some("answered"));
        names.extend(self.after.iter().map(|column| match column {
            AfterColumn::Elapsed(_) => "answered",
            named => named.name(),
        }));
        names
    }
}
