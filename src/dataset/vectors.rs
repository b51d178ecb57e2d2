//! A vector for each item or concept: an image's features, an encoded text, or the user's own.

use std::borrow::Cow;
use std::iter::zip;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use half::f16;
use half::slice::HalfFloatSliceExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::column::Column;
use super::entity::Entity;
use super::names::{StringTable, Vocabulary};
use crate::json;
use cb_runtime::ABSENT;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Precision {
    /// Half the disk, and about three decimal digits.
    #[default]
    F16,
    F32,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct VectorShape {
    pub width: usize,
    pub precision: Precision,
}

impl VectorShape {
    pub const FILE: &str = "shape.json";

    pub fn open(folder: &Path) -> Result<Self> {
        json::read(&folder.join(Self::FILE))
    }

    /// Of one vector.
    pub fn bytes(self) -> usize {
        self.width * if self.precision == Precision::F16 { 2 } else { 4 }
    }
}

#[derive(Clone, Debug)]
pub struct Vectors {
    pub shape: VectorShape,
    /// The place of each id's vector in `values`, or [`ABSENT`].
    slots: Arc<[u32]>,
    values: Arc<Column<u8>>,
}

impl Vectors {
    /// The sorted names that have a slot.
    pub const NAMES: &str = "names";
    pub const SLOTS: &str = "slots";
    pub const VALUES: &str = "values";

    /// Opens them by the ids that the split in `split` has, once it is aligned to `trained`.
    pub fn open(
        folder: &Path,
        entity: Entity,
        split: &Path,
        trained: Option<&Path>,
    ) -> Result<Self> {
        let stored_names = StringTable::open(&folder.join(Self::NAMES))?;
        let stored_slots = Column::<u32>::open(&folder.join(Self::SLOTS))?;
        let own = Vocabulary::open(split)?;
        let known = Vocabulary::open(trained.unwrap_or(split))?;
        let (own, known) = (own.of(entity), known.of(entity));
        let mut slots = Vec::new();
        for names in [known, own] {
            for (id, index) in zip(names.ids_among(known), names.ids_among(&stored_names)) {
                slots.resize(slots.len().max(id as usize + 1), ABSENT);
                slots[id as usize] = stored_slots.get(index as usize).copied().unwrap_or(ABSENT);
            }
        }
        let values = Column::open(&folder.join(Self::VALUES))?.into();
        Ok(Self { shape: VectorShape::open(folder)?, slots: slots.into(), values })
    }

    /// Opens all that a folder has. An id is an index into the names.
    pub fn open_named(folder: &Path) -> Result<(StringTable, Self)> {
        let slots = Column::<u32>::open(&folder.join(Self::SLOTS))?.to_vec().into();
        let values = Column::open(&folder.join(Self::VALUES))?.into();
        let vectors = Self { shape: VectorShape::open(folder)?, slots, values };
        Ok((StringTable::open(&folder.join(Self::NAMES))?, vectors))
    }

    /// The number of ids, with or without a vector.
    pub fn ids(&self) -> u32 {
        self.slots.len() as u32
    }

    fn stored(&self, id: u32) -> Option<&[u8]> {
        let slot = *self.slots.get(id as usize).filter(|&&slot| slot != ABSENT)? as usize;
        Some(&self.values[slot * self.shape.bytes()..][..self.shape.bytes()])
    }

    pub fn has(&self, id: u32) -> bool {
        self.slots.get(id as usize).is_some_and(|&slot| slot != ABSENT)
    }

    /// Appends an id's vector to `values`, or NaNs if it has none.
    pub fn append(&self, id: u32, values: &mut Vec<f32>) {
        let start = values.len();
        values.resize(start + self.shape.width, f32::NAN);
        let Some(bytes) = self.stored(id) else { return };
        match self.shape.precision {
            Precision::F16 => {
                bytemuck::cast_slice::<u8, f16>(bytes).convert_to_f32_slice(&mut values[start..])
            }
            Precision::F32 => values[start..].copy_from_slice(bytemuck::cast_slice(bytes)),
        }
    }

    pub fn get(&self, id: u32) -> Option<Vec<f32>> {
        let mut values = Vec::new();
        self.has(id).then(|| self.append(id, &mut values))?;
        Some(values)
    }

    /// An id's vector as it is stored, or zeros if it has none.
    pub fn bytes(&self, id: u32) -> Cow<'_, [u8]> {
        self.stored(id).map_or_else(|| vec![0; self.shape.bytes()].into(), Cow::from)
    }
}
