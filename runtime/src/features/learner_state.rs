//! Running statistics of one learner's answers so far.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::outcomes::{OutcomeCounts, OutcomeHistory};
use crate::question::{Answer, ConceptId, ItemId, OptionId, Question, TagId};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct ConceptState {
    pub outcomes: OutcomeHistory,
    /// The first outcome: +1, -1, or 0 before it.
    pub first_outcome: f32,
    /// How often the correct answer was shown as feedback.
    pub feedback_count: u32,
    pub last_position: Option<u32>,
    pub last_time: Option<f64>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct LearnerState {
    pub overall: OutcomeHistory,
    pub first_attempts: OutcomeCounts,
    pub last_time: Option<f64>,
    pub concepts: FxHashMap<ConceptId, ConceptState>,
    pub items: FxHashMap<ItemId, OutcomeCounts>,
    pub tags: FxHashMap<TagId, OutcomeCounts>,
    /// How often each distractor was shown for a concept, and how often it was picked.
    pub confusions: FxHashMap<(ConceptId, OptionId), OutcomeCounts>,
    /// Outcomes, indexed by [`Question::has_concept_option`].
    pub by_concept_option: [OutcomeCounts; 2],
    /// The latest run of consecutive questions on one concept, or on one set of concepts.
    run: RunCounts<ConceptId>,
    /// The run before that one.
    previous_run: OutcomeCounts,
    quiz: RunCounts<Option<u32>>,
}

/// The outcomes of the latest run of consecutive rows that share a value.
#[derive(Serialize, Deserialize)]
struct RunCounts<T>(Option<(T, OutcomeCounts)>);

impl<T> Default for RunCounts<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Copy + PartialEq> RunCounts<T> {
    /// The counts of the run that a row with `value` continues, or zeros if it starts a new run.
    fn continued_by(&self, value: T) -> OutcomeCounts {
        self.0
            .filter(|(current, _)| *current == value)
            .map_or_else(OutcomeCounts::default, |(_, counts)| counts)
    }

    fn observe(&mut self, value: T, correct: bool) {
        let mut counts = self.continued_by(value);
        counts.observe(correct);
        self.0 = Some((value, counts));
    }
}

impl LearnerState {
    pub fn concept(&self, concept: ConceptId) -> ConceptState {
        self.concepts.get(&concept).copied().unwrap_or_default()
    }

    /// The run that a question on `concept` belongs to, and the run before it.
    pub fn runs(&self, concept: ConceptId) -> (OutcomeCounts, OutcomeCounts) {
        match self.run.0 {
            Some((latest, counts)) if latest != concept => (OutcomeCounts::default(), counts),
            _ => (self.run.continued_by(concept), self.previous_run),
        }
    }

    pub fn quiz(&self, question: &Question) -> OutcomeCounts {
        self.quiz.continued_by(question.quiz)
    }

    pub fn observe(&mut self, question: &Question, answer: Answer) {
        let correct = answer.correct;
        self.overall.observe(correct);
        self.last_time = question.time;
        self.previous_run = self.runs(question.concept).1;
        self.run.observe(question.concept, correct);
        self.quiz.observe(question.quiz, correct);
        self.by_concept_option[usize::from(question.has_concept_option())].observe(correct);

        if let Some(item) = question.item {
            self.items.entry(item).or_default().observe(correct);
        }
        for &tag in question.tags {
            self.tags.entry(tag).or_default().observe(correct);
        }
        for &member in question.members {
            self.observe_member(member, question, answer);
        }
    }

    fn observe_member(&mut self, member: ConceptId, question: &Question, answer: Answer) {
        let concept = self.concepts.entry(member).or_default();
        concept.outcomes.observe(answer.correct);
        if concept.last_position.is_none() {
            concept.first_outcome = concept.outcomes.lagged(1);
            self.first_attempts.observe(answer.correct);
        }
        concept.feedback_count = concept.feedback_count.saturating_add(answer.feedback.into());
        concept.last_position = Some(question.position);
        concept.last_time = question.time;

        for (index, option) in question.distractors() {
            let confusion = self.confusions.entry((member, option)).or_default();
            confusion.observe(answer.pick == Some(index));
        }
    }
}
