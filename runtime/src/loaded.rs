//! A model file, and its parts once they are read.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::featurizer::{Featurizer, SelectedFeatures};
use crate::frame::{Frame, encode};
use crate::kinds::{self, AnyKind, Exported};
use crate::reading::Schema;
use crate::stored::Stored;

/// What a model file holds before the parameters of its kind.
#[derive(Serialize, Deserialize)]
pub struct ModelFile {
    pub kind: String,
    pub simulated: bool,
    pub schema: Schema,
    pub featurizer: Option<Featurizer>,
}

impl ModelFile {
    pub fn into_bytes(mut self, Exported { variant, bytes }: Exported) -> Vec<u8> {
        self.kind += variant;
        Frame::MODEL.seal(&[encode(&self, Vec::new()), bytes].concat())
    }
}

/// What a model and its learners share.
pub(crate) struct Loaded {
    /// The file's checksum, which its states repeat.
    pub id: u32,
    pub name: String,
    pub simulated: bool,
    pub schema: Schema,
    pub features: Option<SelectedFeatures>,
    pub kind: Arc<dyn AnyKind>,
}

impl Loaded {
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (content, id) = Frame::MODEL.open(bytes)?;
        let (ModelFile { kind: name, simulated, schema, featurizer }, parameters) =
            Frame::MODEL.decode(content)?;
        let select = |it: Featurizer| it.select(&schema).ok_or(Error::Damaged(Stored::Model));
        let (features, kind) =
            (featurizer.map(select).transpose()?, kinds::load(&name, parameters)?);
        Ok(Self { id, name, simulated, schema, features, kind })
    }
}
