//! Fits and loads a linear model with weights for each item and concept.

use anyhow::Result;

use super::matrix::SparseMatrix;
use super::solver::solve;
use crate::dataset::{Column, ConceptId, ItemId, Prediction, Question, Sizes, Split};
use crate::models::api::{Fit, Predictor, Saved, predictor};
use crate::models::parameters::{Parameters, Subject};
use crate::models::support::classical::sigmoid;

const WEIGHTS_FILE: &str = "weights";
/// The penalty on the weights that all rows share. It only keeps them finite.
const SHARED_L2: f64 = 0.01;

/// What a model remembers of one learner, and how it turns that into a question's inputs.
pub trait HistoryEncoder: Default {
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
    known: Sizes,
    global_inputs: usize,
    concept_inputs: usize,
    entries: Vec<(usize, f32)>,
}

impl SparseRow {
    fn new<E: HistoryEncoder>(known: Sizes) -> Self {
        let (global_inputs, concept_inputs) = (E::GLOBAL_INPUTS.len(), E::CONCEPT_INPUTS.len());
        Self { known, global_inputs, concept_inputs, entries: Vec::new() }
    }

    fn first_pooled(&self) -> usize {
        1 + self.global_inputs
    }

    fn first_of_concept(&self, concept: usize) -> usize {
        self.first_pooled() + (1 + concept) * self.concept_inputs
    }

    fn first_item(&self) -> usize {
        self.first_of_concept(self.known.concepts)
    }

    pub fn global(&mut self, values: impl IntoIterator<Item = f32>) {
        self.entries.extend((1..).zip(values));
    }

    pub fn concept(&mut self, ConceptId(concept): ConceptId, values: &[f32]) {
        self.entries.extend((self.first_pooled()..).zip(values.iter().copied()));
        if (concept as usize) < self.known.concepts {
            let columns = self.first_of_concept(concept as usize)..;
            self.entries.extend(columns.zip(values.iter().copied()));
        }
    }

    pub fn item(&mut self, item: Option<ItemId>) {
        let known = item.map(|item| item.0 as usize).filter(|&item| item < self.known.items);
        self.entries.extend(known.map(|item| (self.first_item() + item, 1.0)));
    }
}

/// Calls `visit` with the index and the inputs of each row, in order.
fn for_each_row<E: HistoryEncoder>(split: &Split, mut visit: impl FnMut(usize, &[(usize, f32)])) {
    let mut inputs = SparseRow::new::<E>(split.known);
    for history in split.histories() {
        let mut encoder = E::default();
        for (row, (question, answer)) in history.rows.clone().zip(history.steps()) {
            inputs.entries.clear();
            inputs.entries.push((0, 1.0));
            encoder.encode(&question, &mut inputs);
            visit(row, &inputs.entries);
            if let Some(answer) = answer {
                encoder.observe(&question, answer.correct);
            }
        }
    }
}

/// The memory of a fit in bytes, where questions have one concept.
pub fn memory<E: HistoryEncoder>(rows: usize) -> usize {
    rows * (8 * (E::GLOBAL_INPUTS.len() + 2 * E::CONCEPT_INPUTS.len()) + 56)
}

/// `l2` is the penalty on the squared weights of the concepts and items.
pub fn fit<E: HistoryEncoder>(fit: &Fit, l2: f64) -> Result<()> {
    let (split, mut sample) = (&fit.train().split, fit.sample(fit.train()).into_iter().peekable());
    let (mut matrix, mut labels) = (SparseMatrix::default(), Vec::new());
    for_each_row::<E>(split, |row, inputs| {
        if sample.next_if_eq(&row).is_some() {
            matrix.push(inputs.iter().copied());
            labels.push(split.answer(row).correct);
        }
    });
    let layout = SparseRow::new::<E>(split.known);
    let mut penalties = vec![SHARED_L2; layout.first_of_concept(0)];
    penalties.resize(layout.first_item() + split.known.items, l2);
    Column::save(
        &solve(&matrix, &labels, &penalties, |line| fit.monitor.log(line)),
        &fit.folder.join(WEIGHTS_FILE),
    )
}

pub fn load<E: HistoryEncoder>(saved: &Saved) -> Result<Box<dyn Predictor>> {
    let weights = Column::<f64>::open(&saved.folder.join(WEIGHTS_FILE))?;
    Ok(predictor(move |input| {
        let mut p_correct = Vec::with_capacity(input.split.rows());
        for_each_row::<E>(&input.split, |_, inputs| {
            let terms = inputs.iter().map(|&(column, value)| weights[column] * f64::from(value));
            p_correct.push(sigmoid(terms.sum()) as f32);
        });
        Ok(Prediction::binary(p_correct))
    }))
}

/// Each concept's weights include the pooled ones.
pub fn parameters<E: HistoryEncoder>(saved: &Saved) -> Result<Parameters> {
    let (weights, names) =
        (Column::<f64>::open(&saved.folder.join(WEIGHTS_FILE))?, saved.vocabulary()?);
    let layout = SparseRow::new::<E>(names.sizes());
    let each = |first: usize| weights[first..].iter().map(|&weight| [weight]);
    let of_concept = |concept| {
        let pooled = weights[layout.first_pooled()..].iter().take(layout.concept_inputs);
        pooled.zip(&weights[layout.first_of_concept(concept)..]).map(|(pooled, own)| pooled + own)
    };
    let global = ["intercept"].iter().chain(E::GLOBAL_INPUTS).copied();
    Ok(Parameters::default()
        .with(Subject::Feature, ["weight"], global.zip(each(0)))
        .with(
            Subject::Concept,
            E::CONCEPT_INPUTS.iter().copied(),
            names.concepts.iter().zip((0..).map(of_concept)),
        )
        .with(Subject::Item, ["weight"], names.items.iter().zip(each(layout.first_item()))))
}
