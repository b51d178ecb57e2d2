//! What one learner has done so far.

use rustc_hash::FxHashMap;

use super::tally::{OutcomeCounts, Trace};
use crate::dataset::{Answer, ConceptId, ItemId, OptionId, Question, TagId};

#[derive(Clone, Copy, Default)]
pub struct ConceptRecord {
    pub trace: Trace,
    /// The first outcome: +1, -1, or 0 before it.
    pub first: f32,
    /// How often the right answer was shown afterwards.
    pub shown: u32,
    pub last_position: Option<u32>,
    pub last_time: Option<f64>,
}

#[derive(Default)]
pub struct Record {
    pub overall: Trace,
    pub first_sights: OutcomeCounts,
    pub last_time: Option<f64>,
    pub concepts: FxHashMap<ConceptId, ConceptRecord>,
    pub items: FxHashMap<ItemId, OutcomeCounts>,
    pub tags: FxHashMap<TagId, OutcomeCounts>,
    /// How often a wrong option was shown for a concept, and picked.
    pub confusions: FxHashMap<(ConceptId, OptionId), OutcomeCounts>,
    /// Answers to questions whose concept was not, and was, among the options.
    pub by_listing: [OutcomeCounts; 2],
    /// The latest unbroken run of questions on one concept.
    run: Stretch<ConceptId>,
    /// The run before that one.
    earlier_run: OutcomeCounts,
    quiz: Stretch<Option<u32>>,
}

/// A tally of the consecutive rows that have something in common.
struct Stretch<T>(Option<(T, OutcomeCounts)>);

impl<T> Default for Stretch<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Copy + PartialEq> Stretch<T> {
    /// The tally of the stretch that a row with `value` continues; empty if it begins one.
    fn continued_by(&self, value: T) -> OutcomeCounts {
        self.0
            .filter(|(own, _)| *own == value)
            .map_or_else(OutcomeCounts::default, |(_, tally)| tally)
    }

    fn observe(&mut self, value: T, correct: bool) {
        let mut tally = self.continued_by(value);
        tally.observe(correct);
        self.0 = Some((value, tally));
    }
}

impl Record {
    pub fn concept(&self, concept: ConceptId) -> ConceptRecord {
        self.concepts.get(&concept).copied().unwrap_or_default()
    }

    /// The run that a question on `concept` belongs to, and the run before it.
    pub fn runs(&self, concept: ConceptId) -> (OutcomeCounts, OutcomeCounts) {
        match self.run.0 {
            Some((latest, tally)) if latest != concept => (OutcomeCounts::default(), tally),
            _ => (self.run.continued_by(concept), self.earlier_run),
        }
    }

    pub fn quiz(&self, question: &Question) -> OutcomeCounts {
        self.quiz.continued_by(question.quiz)
    }

    pub fn observe(&mut self, question: &Question, answer: Answer) {
        let correct = answer.correct;
        self.overall.observe(correct);
        self.last_time = question.time;
        self.earlier_run = self.runs(question.concept).1;
        self.run.observe(question.concept, correct);
        self.quiz.observe(question.quiz, correct);
        self.by_listing[usize::from(question.lists_concept())].observe(correct);

        let concept = self.concepts.entry(question.concept).or_default();
        concept.trace.observe(correct);
        if concept.last_position.is_none() {
            concept.first = concept.trace.back(1);
            self.first_sights.observe(correct);
        }
        concept.shown += u32::from(answer.feedback);
        concept.last_position = Some(question.position);
        concept.last_time = question.time;

        if let Some(item) = question.item {
            self.items.entry(item).or_default().observe(correct);
        }
        for &tag in question.tags {
            self.tags.entry(tag).or_default().observe(correct);
        }
        for (index, option) in question.distractors() {
            let confusion = self.confusions.entry((question.concept, option)).or_default();
            confusion.observe(answer.pick == Some(index));
        }
    }
}
