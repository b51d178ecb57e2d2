//! What the saved texts and vectors say of the items and concepts that training never saw.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use cb_runtime::features::predict_easiness;
use cb_runtime::reading::NewEasiness;

use super::tables::SideTables;
use crate::data::{SplitName, normalize_id, npz};
use crate::dataset::{ByEntity, Entity, StringTable, Texts, Vectors, Vocabulary};
use crate::engine::Engine;
use crate::error::bad_input;
use crate::features::EasinessModel;
use crate::models::saved::{ModelFolder, Reading, SavedEncoder};
use crate::pipeline::data::VectorSource;
use crate::steps::vectors::Subjects;
use crate::{files, json};

pub struct NewVectors<'a> {
    pub saved: &'a ModelFolder,
    pub reading: &'a Reading,
    pub tables: &'a SideTables<'a>,
    pub engine: &'a Engine,
    pub text_encoder: Option<&'a Path>,
}

impl NewVectors<'_> {
    pub fn easiness(
        &self,
        models: &ByEntity<Option<EasinessModel>>,
        trained: &Vocabulary,
    ) -> Result<NewEasiness> {
        let ByEntity { items, concepts } = models.try_map(|entity, model| {
            // A new set of concepts has the mean of its members', which training may have seen.
            let is_wanted =
                |name: &str| entity == Entity::Concept || trained.items.find(name).is_none();
            let mut easiness = BTreeMap::new();
            self.for_each_vector(entity, is_wanted, |name, vector| {
                easiness
                    .entry(name.into())
                    .or_insert(predict_easiness(&model.coefficients, vector));
            })?;
            anyhow::Ok(easiness)
        })?;
        Ok(NewEasiness {
            coefficients: models.items.as_ref().map_or(Vec::new(), |it| it.coefficients.clone()),
            items: items.unwrap_or_default(),
            concepts: concepts.unwrap_or_default(),
        })
    }

    fn for_each_vector(
        &self,
        entity: Entity,
        is_wanted: impl Fn(&str) -> bool,
        mut visit: impl FnMut(&str, &[f32]),
    ) -> Result<()> {
        if let Some(folder) = self.reading.side[entity].as_ref().and_then(|it| it.vectors.as_ref())
        {
            let folder = self.saved.files().join(folder);
            for file in files::list_recursive(&folder)? {
                npz::read(&folder.join(file), None, |id, vector| {
                    let name = normalize_id(id.trim());
                    if is_wanted(name) && vector.iter().all(|value| value.is_finite()) {
                        visit(name, vector);
                    }
                    Ok(())
                })?;
            }
            return Ok(());
        }
        let mut texts = self.tables.texts(entity);
        texts.retain(|name, _| is_wanted(name));
        if !texts.is_empty() {
            let (names, vectors) = self.encode(&texts, entity)?;
            for (id, name) in (0..).zip(names.iter()) {
                vectors.get(id).inspect(|vector| visit(name, vector));
            }
        }
        Ok(())
    }

    fn encode(&self, texts: &Texts, entity: Entity) -> Result<(StringTable, Vectors)> {
        let (engine, source) = (self.engine, VectorSource::Texts { encoder: self.encoder()? });
        let found = source.encoder(engine)?.expect("texts have an encoder");
        found.require_same(self.reading.text_encoder.as_ref())?;
        let scratch = tempfile::tempdir()?;
        let [names_file, texts_file] = ["names", "texts"].map(|name| scratch.path().join(name));
        let mut names = Vec::from_iter(texts.keys());
        names.sort_by(StringTable::order);
        json::write(&names_file, &names)?;
        json::write(&texts_file, texts)?;
        let subjects = Subjects::Concepts(engine.input(&names_file)?);
        let store = source.store(engine, subjects, engine.input(&texts_file)?, entity.plural())?;
        Vectors::open_named(&store.split(SplitName::Test))
    }

    fn encoder(&self) -> Result<PathBuf> {
        let address = self.reading.text_encoder.as_ref().and_then(SavedEncoder::on_hub);
        let at_home = self.saved.home.as_ref().and_then(|home| home.text_encoder.as_deref());
        let found = self.text_encoder.or(address).or(at_home).map(Path::to_owned);
        found.ok_or_else(|| {
            bad_input!("the model's encoder was a folder: give it as --text-encoder DIR")
        })
    }
}
