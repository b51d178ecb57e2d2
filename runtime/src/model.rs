//! A model file, and the model that it holds.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::featurizer::{Featurizer, SelectedFeatures};
use crate::kinds::{self, AnyKind, Exported};
use crate::learner::Learner;
use crate::reading::Schema;
use crate::stored::{Stored, encode};

/// What a model file holds before the parameters of its kind.
#[derive(Serialize, Deserialize)]
pub struct ModelFile {
    pub kind: String,
    pub simulated: bool,
    pub schema: Schema,
    pub featurizer: Option<Featurizer>,
}

impl ModelFile {
    pub fn to_bytes(&self, parameters: &Exported) -> Vec<u8> {
        Stored::Model.seal(&[&encode(self, Vec::new()), parameters.bytes()].concat())
    }
}

/// A trained model. It is cheap to clone, and can be shared between threads.
#[derive(Clone)]
pub struct Model(pub(crate) Arc<Loaded>);

pub(crate) struct Loaded {
    /// The file's checksum, which its states repeat.
    pub id: u32,
    name: String,
    simulated: bool,
    pub schema: Schema,
    pub features: Option<SelectedFeatures>,
    pub kind: Arc<dyn AnyKind>,
}

impl Model {
    /// Reads what `cb export` wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (content, id) = Stored::Model.open(bytes)?;
        let (ModelFile { kind: name, simulated, schema, featurizer }, parameters) =
            Stored::Model.decode(content)?;
        let select = |it: Featurizer| it.select(&schema).ok_or(Error::Damaged(Stored::Model));
        let (features, kind) =
            (featurizer.map(select).transpose()?, kinds::load(&name, parameters)?);
        Ok(Self(Arc::new(Loaded { id, name, simulated, schema, features, kind })))
    }

    /// A learner who has answered nothing.
    pub fn learner(&self) -> Learner {
        Learner::new(self.clone())
    }

    /// The learner that [`Learner::save`] gave these bytes for, with this same model.
    pub fn restore(&self, state: &[u8]) -> Result<Learner> {
        Learner::restore(self.clone(), state)
    }

    /// Its `model.kind`.
    pub fn kind(&self) -> &str {
        &self.0.name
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
