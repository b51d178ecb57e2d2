//! A trained model.

use std::fmt;
use std::sync::Arc;

use crate::error::Result;
use crate::learner::Learner;
use crate::loaded::Loaded;

/// A trained model. It is cheap to clone, and can be shared between threads.
#[derive(Clone)]
pub struct Model(Arc<Loaded>);

impl Model {
    /// Reads what `cb export` wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(Self(Arc::new(Loaded::from_bytes(bytes)?)))
    }

    /// A learner who has answered nothing.
    pub fn learner(&self) -> Learner {
        Learner::new(self.0.clone())
    }

    /// The learner that [`Learner::save`] gave these bytes for, with this same model.
    pub fn restore(&self, state: &[u8]) -> Result<Learner> {
        Learner::restore(self.0.clone(), state)
    }

    /// Its `model.kind`.
    pub fn kind(&self) -> &str {
        self.0.name.split('+').next().unwrap_or_default()
    }

    /// Whether it was trained on simulated data.
    pub fn is_simulated(&self) -> bool {
        self.0.simulated
    }

    /// The columns that a question has.
    pub fn question_columns(&self) -> Vec<&str> {
        self.0.schema.question_columns()
    }

    /// The further columns that an answer has.
    pub fn answer_columns(&self) -> Vec<&str> {
        self.0.schema.answer_columns()
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Model").field("kind", &self.kind()).finish_non_exhaustive()
    }
}
