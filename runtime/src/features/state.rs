//! All that the features remember of one learner.

use super::after::AfterHistory;
use super::forgetting::PracticeHistory;
use super::items::ItemHistory;
use super::learner_state::LearnerState;
use super::residuals::Residuals;
use super::sink::{AvailableColumns, Sink};
use super::target_encoding::{ExpectedAccuracy, TargetEncoder};
use super::{question, species, user};
use crate::question::{Answer, ConceptId, Question};

pub struct FeatureState<'a> {
    columns: AvailableColumns<'a>,
    encoder: TargetEncoder<'a>,
    learner: LearnerState,
    residuals: Residuals,
    after: AfterHistory<'a>,
    items: ItemHistory,
    practice: PracticeHistory,
    /// Of the current question. It is a field only to reuse its memory.
    members: Vec<(ConceptId, ExpectedAccuracy)>,
}

impl<'a> FeatureState<'a> {
    /// The state of a learner who has answered nothing.
    pub fn new(columns: AvailableColumns<'a>, encoder: TargetEncoder<'a>) -> Self {
        Self {
            columns,
            encoder,
            learner: LearnerState::default(),
            residuals: Residuals::default(),
            after: AfterHistory::new(&columns.layout.after),
            items: ItemHistory::default(),
            practice: PracticeHistory::default(),
            members: Vec::new(),
        }
    }

    /// Emits a question's features, and only then observes its answer, if it has one. A question
    /// with several members gets the mean of their features.
    pub fn step(&mut self, question: &Question, answer: Option<Answer>, sink: &mut impl Sink) {
        let Self { columns, encoder, learner, residuals, after, items, practice, members } = self;
        members.clear();
        members.extend(question.members.iter().map(|&concept| {
            let past = learner.concept(concept).outcomes;
            (concept, encoder.expected_accuracy(question, concept, &past))
        }));
        question::emit(question, columns, sink);
        sink.put_mean(members, |&(concept, ref expected), sink| {
            user::emit(question, concept, learner, columns, sink);
            species::emit(question, concept, encoder, columns, sink);
            residuals.emit(concept, expected, sink);
            after.emit(concept, sink);
        });
        practice.emit(question, columns.has_items, sink);
        let statistics = columns.has_items.then(|| items.statistics(question, learner, encoder));
        if let Some(statistics) = &statistics {
            items.emit(question, statistics, sink);
        }

        let Some(answer) = answer else { return };
        if let Some(statistics) = &statistics {
            items.observe(question, statistics, answer.correct);
        }
        practice.observe(question, answer.correct);
        residuals.observe(members, answer);
        after.observe(question, answer);
        learner.observe(question, answer);
    }
}
