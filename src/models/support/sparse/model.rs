//! Fits and loads a linear model with weights for each item and concept.

use std::marker::PhantomData;

use anyhow::{Result, ensure};
use cb_runtime::kinds::OnlineModel;
use cb_runtime::kinds::sparse::{HistoryEncoder, SparseModel, SparseRow};

use super::matrix::SparseMatrix;
use super::solver::solve;
use crate::dataset::{Column, Sizes};
use crate::models::api::{Fit, Saved};
use crate::models::parameters::{Parameters, Subject};

const WEIGHTS_FILE: &str = "weights";
/// The penalty on the weights that all rows share. It only keeps them finite.
const SHARED_L2: f64 = 0.01;

/// The memory of a fit in bytes, where questions have one concept.
pub fn memory<E: HistoryEncoder>(rows: usize) -> usize {
    rows * (8 * (E::GLOBAL_INPUTS.len() + 2 * E::CONCEPT_INPUTS.len()) + 56)
}

/// Trains the model, and saves it.
pub fn fit<E: HistoryEncoder>(fit: &Fit, l2: f64) -> Result<()> {
    Column::save(&train::<E>(fit, l2).weights, &fit.folder.join(WEIGHTS_FILE))
}

/// `l2` is the penalty on the squared weights of the concepts and items.
pub fn train<E: HistoryEncoder>(fit: &Fit, l2: f64) -> SparseModel<E> {
    let (split, mut sample) = (&fit.train().split, fit.sample(fit.train()).into_iter().peekable());
    let (mut matrix, mut labels) = (SparseMatrix::default(), Vec::new());
    let mut layout = SparseRow::new::<E>(split.known.concepts, split.known.items);
    for history in split.histories() {
        let mut encoder = E::default();
        for (row, (question, answer)) in history.rows.clone().zip(history.iter()) {
            if sample.next_if_eq(&row).is_some() {
                matrix.push(layout.encode(&encoder, &question).iter().copied());
                labels.push(answer.correct);
            }
            encoder.observe(&question, answer.correct);
        }
    }
    let mut penalties = vec![SHARED_L2; layout.first_of_concept(0)];
    penalties.resize(layout.first_item() + split.known.items, l2);
    let weights = solve(&matrix, &labels, &penalties, |line| fit.monitor.log(line));
    let Sizes { concepts, items, .. } = split.known;
    SparseModel { weights, concepts, items, encoder: PhantomData }
}

pub fn open<E: HistoryEncoder>(saved: &Saved) -> Result<SparseModel<E>> {
    let weights = Column::open(&saved.folder.join(WEIGHTS_FILE))?.to_vec();
    let Sizes { concepts, items, .. } = saved.sizes()?;
    let model = SparseModel { weights, concepts, items, encoder: PhantomData };
    ensure!(model.is_valid(), "the model's weights do not match its concepts and items");
    Ok(model)
}

/// Each concept's weights include the pooled ones.
pub fn parameters<E: HistoryEncoder>(saved: &Saved) -> Result<Parameters> {
    let (SparseModel { weights, concepts, items, .. }, names) =
        (open::<E>(saved)?, saved.vocabulary()?);
    let layout = SparseRow::new::<E>(concepts, items);
    let each = |first: usize| weights[first..].iter().map(|&weight| [weight]);
    let of_concept = |concept| {
        let pooled = weights[layout.first_pooled()..].iter().take(E::CONCEPT_INPUTS.len());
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
