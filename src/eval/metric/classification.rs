//! Accuracies of an image classifier.

use super::descriptor::{Computation, Direction, MetricDescriptor};

pub const TOP1_ACCURACY: MetricDescriptor = MetricDescriptor {
    name: "top1_accuracy",
    heading: "Top-1",
    description: "How often the classifier ranks the true concept first.",
    direction: Direction::HigherIsBetter,
    range: 0.0..=1.0,
    computation: Computation::Classifier(|row| row.concept_rank == 0),
};

pub const TOP5_ACCURACY: MetricDescriptor = MetricDescriptor {
    name: "top5_accuracy",
    heading: "Top-5",
    description: "How often the classifier ranks the true concept in its top five.",
    direction: Direction::HigherIsBetter,
    range: 0.0..=1.0,
    computation: Computation::Classifier(|row| row.concept_rank < 5),
};

pub const OPTION_ACCURACY: MetricDescriptor = MetricDescriptor {
    name: "option_accuracy",
    heading: "Option accuracy",
    description: "How often the classifier ranks the correct option first of those shown.",
    direction: Direction::HigherIsBetter,
    range: 0.0..=1.0,
    computation: Computation::Classifier(|row| row.key.is_some_and(|key| key.is_top)),
};
