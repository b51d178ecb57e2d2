//! What the models with a few parameters for each concept share.

use serde::{Deserialize, Serialize};

use crate::question::ConceptId;

#[derive(Serialize, Deserialize)]
pub struct ByConcept<T> {
    pub known: Vec<T>,
    /// For a concept that training never saw.
    pub unseen: T,
}

impl<T> ByConcept<T> {
    pub fn get(&self, concept: ConceptId) -> &T {
        self.known.get(concept.0 as usize).unwrap_or(&self.unseen)
    }
}

pub fn sigmoid(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
}
