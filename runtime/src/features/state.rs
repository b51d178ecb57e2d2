//! All that the features remember of one learner.

use serde::{Deserialize, Serialize};

use super::after::AfterHistory;
use super::forgetting::PracticeHistory;
use super::items::{ItemHistory, ItemStatistics};
use super::learner_state::LearnerState;
use super::residuals::Residuals;
use super::sink::{AvailableColumns, Sink};
use super::target_encoding::{ExpectedAccuracy, TargetEncoder};
use super::{question, species, user};
use crate::question::{Answer, ConceptId, Question};

/// What features are computed from, apart from the learner's own answers.
pub struct FeatureSource<'a> {
    pub columns: AvailableColumns<'a>,
    pub encoder: TargetEncoder<'a>,
}

/// The default is the state of a learner who has answered nothing.
#[derive(Default, Serialize, Deserialize)]
pub struct FeatureState {
    learner: LearnerState,
    residuals: Residuals,
    after: AfterHistory,
    items: ItemHistory,
    practice: PracticeHistory,
}

/// What the training learners' answers lead one to expect of a question.
pub(crate) struct Expectations {
    members: Vec<(ConceptId, ExpectedAccuracy)>,
    item: Option<ItemStatistics>,
}

impl FeatureState {
    pub(crate) fn learner(&self) -> &LearnerState {
        &self.learner
    }

    /// Emits a question's features, and only then observes its answer, if it has one.
    pub fn step(
        &mut self,
        source: &FeatureSource,
        question: &Question,
        answer: Option<Answer>,
        sink: &mut impl Sink,
    ) {
        let Expectations { members, item } = self.emit(source, question, sink);
        let Some(answer) = answer else { return };
        if let Some(statistics) = &item {
            self.items.observe(question, statistics, answer.correct);
        }
        self.practice.observe(question, answer.correct);
        self.residuals.observe(&members, answer);
        self.after.observe(question, answer);
        self.learner.observe(question, answer);
    }

    /// A question with several members gets the mean of their features.
    pub(crate) fn emit(
        &self,
        FeatureSource { columns, encoder }: &FeatureSource,
        question: &Question,
        sink: &mut impl Sink,
    ) -> Expectations {
        let Self { learner, residuals, after, items, practice } = self;
        let members = Vec::from_iter(question.members.iter().map(|&concept| {
            let past = learner.concept(concept).outcomes;
            (concept, encoder.expected_accuracy(question, concept, &past))
        }));
        question::emit(question, columns, sink);
        sink.put_mean(&members, |&(concept, ref expected), sink| {
            user::emit(question, concept, learner, columns, sink);
            species::emit(question, concept, encoder, columns, sink);
            residuals.emit(concept, expected, sink);
            after.emit(&columns.layout.after, concept, sink);
        });
        practice.emit(question, columns.has_items, sink);
        let item = columns.has_items.then(|| items.statistics(question, learner, encoder));
        if let Some(statistics) = &item {
            items.emit(question, statistics, sink);
        }
        Expectations { members, item }
    }
}
