//! A linear model with weights for each item and concept.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::classical::sigmoid;
use super::online::{Forecast, Input, OnlineModel};
use crate::question::{Answer, ConceptId, ItemId, Question};

/// What a model remembers of one learner, and how it turns that into a question's inputs.
pub trait HistoryEncoder: Default + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// The names of the inputs that have one weight.
    const GLOBAL_INPUTS: &[&str];
    /// The names of the inputs that have a weight for each concept.
    const CONCEPT_INPUTS: &[&str];

    fn encode(&self, question: &Question, row: &mut SparseRow);

    fn observe(&mut self, question: &Question, correct: bool);
}

/// One question's inputs.
///
/// The columns are the intercept, the global inputs, the concept inputs pooled over concepts, those
/// of each concept, and the items. A concept's weight is the pooled one plus its own, so it is
/// shrunk towards the pooled one, which an unseen concept gets.
pub struct SparseRow {
    concepts: usize,
    items: usize,
    global_inputs: usize,
    concept_inputs: usize,
    entries: Vec<(usize, f32)>,
}

impl SparseRow {
    /// For the numbers of concepts and items in training.
    pub fn new<E: HistoryEncoder>(concepts: usize, items: usize) -> Self {
        let (global_inputs, concept_inputs) = (E::GLOBAL_INPUTS.len(), E::CONCEPT_INPUTS.len());
        Self { concepts, items, global_inputs, concept_inputs, entries: Vec::new() }
    }

    pub fn first_pooled(&self) -> usize {
        1 + self.global_inputs
    }

    pub fn first_of_concept(&self, concept: usize) -> usize {
        self.first_pooled() + (1 + concept) * self.concept_inputs
    }

    pub fn first_item(&self) -> usize {
        self.first_of_concept(self.concepts)
    }

    /// The column and the value of each of a question's inputs.
    pub fn encode(
        &mut self,
        history: &impl HistoryEncoder,
        question: &Question,
    ) -> &[(usize, f32)] {
        self.entries.clear();
        self.entries.push((0, 1.0));
        history.encode(question, self);
        &self.entries
    }

    pub(super) fn global(&mut self, values: impl IntoIterator<Item = f32>) {
        self.entries.extend((1..).zip(values));
    }

    pub(super) fn concept(&mut self, ConceptId(concept): ConceptId, values: &[f32]) {
        self.entries.extend((self.first_pooled()..).zip(values.iter().copied()));
        if (concept as usize) < self.concepts {
            let columns = self.first_of_concept(concept as usize)..;
            self.entries.extend(columns.zip(values.iter().copied()));
        }
    }

    pub(super) fn item(&mut self, item: Option<ItemId>) {
        let known = item.map(|item| item.0 as usize).filter(|&item| item < self.items);
        self.entries.extend(known.map(|item| (self.first_item() + item, 1.0)));
    }
}

#[derive(Serialize, Deserialize)]
pub struct SparseModel<E> {
    /// One for each column of a [`SparseRow`].
    pub weights: Vec<f64>,
    pub concepts: usize,
    pub items: usize,
    pub encoder: PhantomData<E>,
}

impl<E: HistoryEncoder> OnlineModel for SparseModel<E> {
    type State = E;

    fn start(&self) -> E {
        E::default()
    }

    fn predict(&self, history: &E, input: &Input) -> Forecast {
        let mut row = SparseRow::new::<E>(self.concepts, self.items);
        let inputs = row.encode(history, &input.question).iter();
        let terms = inputs.map(|&(column, value)| self.weights[column] * f64::from(value));
        Forecast::binary(sigmoid(terms.sum()))
    }

    fn observe(&self, history: &mut E, input: &Input, answer: Answer) {
        history.observe(&input.question, answer.correct);
    }

    fn is_valid(&self) -> bool {
        let &Self { concepts, items, .. } = self;
        concepts.max(items) < self.weights.len()
            && SparseRow::new::<E>(concepts, items).first_item() + items == self.weights.len()
    }
}
