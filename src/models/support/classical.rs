//! Helpers for models with a few parameters per concept.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use bytemuck::Pod;
use cb_runtime::kinds::ByConcept;

use crate::dataset::{Column, ConceptId, NONE_OF_THE_ABOVE, Split, Vocabulary};
use crate::models::api::Saved;
use crate::models::parameters::{Parameters, Subject};

/// For each concept, each learner's outcomes in order on the questions that it is a member of.
pub fn attempts_by_concept(train: &Split) -> Vec<Vec<Vec<bool>>> {
    let mut concepts = vec![Vec::new(); train.known.concepts];
    for history in train.histories() {
        let mut sequences: BTreeMap<ConceptId, Vec<bool>> = BTreeMap::new();
        for (question, answer) in history.iter() {
            for &member in question.members {
                sequences.entry(member).or_default().push(answer.correct);
            }
        }
        sequences
            .into_iter()
            .for_each(|(concept, sequence)| concepts[concept.0 as usize].push(sequence));
    }
    concepts
}

/// Each concept's parameters, followed by those for concepts not seen in training.
pub struct ConceptParameters<T>(Column<T>);

impl<T: Pod> ConceptParameters<T> {
    const FILE: &str = "parameters";

    pub fn save(known: impl Iterator<Item = T>, unseen: T, folder: &Path) -> Result<()> {
        Column::save(&known.chain([unseen]).collect::<Vec<_>>(), &folder.join(Self::FILE))
    }

    pub fn open(folder: &Path) -> Result<Self> {
        Column::open(&folder.join(Self::FILE)).map(Self)
    }

    /// The name and the parameters of each concept that was seen in training.
    pub fn named<'a>(&'a self, names: &'a Vocabulary) -> impl Iterator<Item = (&'a str, &'a T)> {
        names.concepts.iter().zip(self.0.iter()).filter(|&(name, _)| name != NONE_OF_THE_ABOVE)
    }

    pub fn by_concept(&self) -> Result<ByConcept<T>> {
        let (&unseen, known) = self.0.split_last().context("the model has no parameters")?;
        Ok(ByConcept { known: known.into(), unseen })
    }
}

/// The difficulty of each concept, and what each item adds to it, from their saved easiness.
pub fn difficulties(saved: &Saved, items: impl Iterator<Item = f64>) -> Result<Parameters> {
    let (concepts, names) = (ConceptParameters::<f64>::open(saved.folder)?, saved.vocabulary()?);
    let concepts = concepts.named(&names).map(|(name, easiness)| (name, [-easiness]));
    let items = names.items.iter().zip(items.map(|easiness| [-easiness]));
    let columns = ["difficulty"];
    Ok(Parameters::default().with(Subject::Concept, columns, concepts).with(
        Subject::Item,
        columns,
        items,
    ))
}
