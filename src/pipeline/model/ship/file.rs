//! Gathers the parts of a model file.

use std::path::Path;

use anyhow::{Context, Result};
use cb_runtime::{Featurizer, Model, ModelFile, Stored};

use super::easiness::NewVectors;
use super::schema::schema;
use super::tables::SideTables;
use crate::dataset::{Entity, Vocabulary};
use crate::engine::Engine;
use crate::error::{bad_input, require};
use crate::features::{TargetStats, metadata};
use crate::models::saved::ModelFolder;
use crate::models::{FeatureSpec, TRAINING_DIR};
use crate::pipeline::model::foreground::with_saved;

/// A model file, and the model that the runtime read back from it.
pub struct Shipment {
    pub bytes: Vec<u8>,
    pub model: Model,
}

impl Shipment {
    /// `text_encoder` is where the model's own encoder is, if it has moved.
    pub fn new(saved: &ModelFolder, engine: &Engine, text_encoder: Option<&Path>) -> Result<Self> {
        let (kind, kinds) = (&saved.manifest.model.kind, cb_runtime::kinds::names());
        require!(
            kinds.contains(&kind.as_str()),
            "a `{kind}` model cannot be exported; the kinds that can are `{}`",
            kinds.join("`, `")
        );
        let reading = saved.reading.as_ref().ok_or_else(|| {
            bad_input!(
                "{} does not say how its data was read; train it again",
                saved.path.display()
            )
        })?;
        let (folder, training) = (saved.files(), saved.files().join(TRAINING_DIR));
        let names = Vocabulary::open(&training)?;
        let spec = saved.needs.features.then(|| FeatureSpec::load(folder)).transpose()?;
        let tables = SideTables::read(reading, folder)?;
        let mut schema = schema(kind, reading, saved.needs, &names, spec.as_ref(), &tables)?;

        let mut featurizer = None;
        if let Some(spec) = spec {
            let TargetStats { counts, easiness, .. } = TargetStats::open(&training)?;
            let vectors = NewVectors { saved, reading, tables: &tables, engine, text_encoder };
            schema.easiness = vectors.easiness(&easiness, &names)?;
            let [item_easiness, concept_easiness] = Entity::ALL
                .map(|entity| easiness[entity].as_ref().map_or(vec![], |it| it.easiness.clone()));
            let scores_options = spec.is_multiple_choice() && metadata::is_saved(folder);
            featurizer = Some(Featurizer {
                features: spec.features.into_iter().map(|it| (it.name, it.kind.group)).collect(),
                counts: counts.pooled(),
                item_easiness,
                concept_easiness,
                options: scores_options.then(|| metadata::open(folder)).transpose()?,
            });
        }

        let parameters = with_saved(saved, |kind, saved| kind.export(saved))?;
        let simulated = saved.manifest.simulated;
        let bytes =
            ModelFile { kind: kind.clone(), simulated, schema, featurizer }.into_bytes(parameters);
        require!(
            bytes.len() <= Stored::Model.max_bytes(),
            "{}, which is the most that the runtime reads",
            cb_runtime::Error::TooLarge(Stored::Model)
        );
        let model =
            Model::from_bytes(&bytes).context("the runtime cannot read the exported model")?;
        Ok(Self { bytes, model })
    }
}
