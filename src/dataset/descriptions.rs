//! The display names and the texts of items and concepts.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::Result;

use super::entity::{ByEntity, Entity};
use crate::json;

/// By the id that the answers use.
pub type Texts = BTreeMap<String, String>;

/// Each table is a file of its own, so that editing a name encodes no text again.
#[derive(Default)]
pub struct Descriptions {
    pub names: ByEntity<Texts>,
    pub texts: ByEntity<Texts>,
}

impl Descriptions {
    pub fn names_file(entity: Entity) -> String {
        format!("{}_names.json", entity.name())
    }

    pub fn texts_file(entity: Entity) -> String {
        format!("{}_texts.json", entity.name())
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)?;
        Entity::ALL.into_iter().try_for_each(|entity| {
            json::write(&folder.join(Self::names_file(entity)), &self.names[entity])?;
            json::write(&folder.join(Self::texts_file(entity)), &self.texts[entity])
        })
    }

    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self {
            names: ByEntity::try_new(|entity| json::read(&folder.join(Self::names_file(entity))))?,
            texts: ByEntity::try_new(|entity| json::read(&folder.join(Self::texts_file(entity))))?,
        })
    }
}
