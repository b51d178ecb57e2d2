//! One row, divided into what is known before the answer and what is known only after it.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

/// "None of the Above": the option that stands for every concept not listed.
pub const NONE_OF_THE_ABOVE: &str = "None of the Above";

/// In a column of ids: no value, or padding.
pub const ABSENT: u32 = u32::MAX;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
        #[derive(Serialize, Deserialize)]
        #[repr(transparent)]
        pub struct $name(pub u32);
    )*};
}

ids! {
    /// What a question tests: a species, a skill, or a set of skills taken together.
    ConceptId,
    /// One particular question or image.
    ItemId,
    /// An option of a multiple-choice question.
    OptionId,
    /// A value of a categorical column, such as a place or a family.
    TagId
}

/// Everything about a row that a model may use to predict it.
#[derive(Clone, Copy, Debug)]
pub struct Question<'a> {
    /// How many answers the learner gave before.
    pub position: u32,
    pub concept: ConceptId,
    /// The concepts that it shares evidence through: the members of `concept` if that is a set and
    /// `data.multi_concept` is `shared`, and otherwise `concept` alone. Never empty.
    pub members: &'a [ConceptId],
    pub item: Option<ItemId>,
    /// Empty in binary data.
    pub options: &'a [OptionId],
    /// The index of the right option.
    pub key: usize,
    /// How many quizzes the learner began before this one.
    pub quiz: Option<u32>,
    /// Seconds, if the source gave dates.
    pub time: Option<f64>,
    /// One for each of the layout's `tags`.
    pub tags: &'a [TagId],
    /// One for each of the layout's `numbers`; NaN where the source has none.
    pub numbers: &'a [f32],
}

impl Question<'_> {
    /// The wrong options, with their indices.
    pub fn distractors(&self) -> impl Iterator<Item = (usize, OptionId)> {
        self.options.iter().copied().enumerate().filter(|&(index, _)| index != self.key)
    }

    /// How many answers ago the one at `position` was given.
    pub fn since(&self, position: u32) -> u32 {
        self.position.saturating_sub(position)
    }

    /// The number of wrong options, or 1 if there is none.
    pub fn distractor_count(&self) -> f32 {
        (self.options.len().max(2) - 1) as f32
    }

    /// The mean of a value over the members.
    pub fn mean_over_members(&self, value: impl FnMut(ConceptId) -> f64) -> f64 {
        self.members.iter().copied().map(value).sum::<f64>() / self.members.len() as f64
    }

    /// Whether the concept itself is the right option. Meaningful where options are concepts.
    pub fn has_concept_option(&self) -> bool {
        self.options.get(self.key).is_some_and(|option| option.0 == self.concept.0)
    }
}

/// The outcome of a question, which a model may use only to predict later rows.
#[derive(Clone, Copy, Debug)]
pub struct Answer<'a> {
    pub correct: bool,
    /// The index of the option picked; `None` in binary data.
    pub pick: Option<usize>,
    /// Whether the right answer was then shown.
    pub feedback: bool,
    /// One for each of the layout's `after`; NaN where the source has none.
    pub after: &'a [f32],
}
