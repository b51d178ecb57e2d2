//! Writes the files of [`Vectors`].

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::iter::zip;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use anyhow::Result;
use half::f16;
use half::vec::HalfFloatVecExt;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::dataset::{ABSENT, Column, Entity, Precision, StringTable, VectorShape, Vectors};
use crate::error::require;
use crate::json;

/// What one store is for, and its folder.
pub struct StoreNames {
    /// Sorted.
    pub names: StringTable,
    /// Each row's index into `names`. Vectors are stored in the order of their first rows, so that a
    /// pass over the rows is nearly a sequential read.
    pub rows: Column<u32>,
    pub out: PathBuf,
}

/// How well the vectors matched.
#[derive(Default, Serialize, Deserialize)]
pub struct Coverage {
    pub matched: usize,
    /// The vectors of names that had one already.
    pub repeated: usize,
    pub rows_without: usize,
    pub names_without: usize,
    /// One of those names.
    pub example: Option<String>,
}

pub struct VectorStores {
    stores: Vec<Store>,
    shape: VectorShape,
    /// The vectors of concepts, of which those of sets are the means.
    concepts: Option<FxHashMap<String, Vec<f32>>>,
    coverage: Coverage,
}

impl VectorStores {
    pub fn create(entity: Entity, stores: Vec<StoreNames>, precision: Precision) -> Result<Self> {
        Ok(Self {
            stores: stores.into_iter().map(Store::create).collect::<Result<_>>()?,
            shape: VectorShape { width: 0, precision },
            concepts: (entity == Entity::Concept).then(FxHashMap::default),
            coverage: Coverage::default(),
        })
    }

    /// The names of all the stores, each once.
    pub fn names(&self) -> Vec<String> {
        let names = BTreeSet::from_iter(self.stores.iter().flat_map(|store| store.names.iter()));
        names.into_iter().map(str::to_owned).collect()
    }

    /// Sets the width before any vector is put.
    pub fn expect_width(&mut self, width: usize) {
        self.shape.width = width;
    }

    /// Gives `name` its vector, unless it has one. All NaNs mean that it has none.
    pub fn put(&mut self, name: &str, vector: &[f32]) -> Result<()> {
        let VectorShape { width, precision } = &mut self.shape;
        *width = if *width == 0 { vector.len() } else { *width };
        require!(
            vector.len() == *width,
            "`{name}` has {} features, but earlier ones have {width}",
            vector.len()
        );
        // Without their signs, the bits of floats have the same order, and NaNs come last.
        let largest = vector.iter().map(|value| value.abs().to_bits()).max().map(f32::from_bits);
        let largest = largest.unwrap_or(f32::NAN);
        if largest.is_nan() && vector.iter().all(|value| value.is_nan()) {
            return Ok(());
        }
        require!(largest.is_finite(), "a feature of `{name}` is not finite");
        let as_f16;
        let bytes = match precision {
            Precision::F32 => bytemuck::cast_slice(vector),
            Precision::F16 => {
                require!(
                    largest <= f16::MAX.to_f32(),
                    "a feature of `{name}` is too large for 16 bits; set data.image_precision = \"f32\""
                );
                as_f16 = Vec::<f16>::from_f32_slice(vector);
                bytemuck::cast_slice(&as_f16)
            }
        };
        let mut was_new = None;
        for store in &mut self.stores {
            was_new = store.put(name, bytes)?.or(was_new);
        }
        self.coverage.matched += usize::from(was_new == Some(true));
        self.coverage.repeated += usize::from(was_new == Some(false));
        if let (Some(concepts), Some(true)) = (&mut self.concepts, was_new) {
            concepts.insert(name.to_owned(), vector.to_vec());
        }
        Ok(())
    }

    fn put_sets(&mut self) -> Result<()> {
        let Some(concepts) = self.concepts.take() else { return Ok(()) };
        for set in self.names().iter().filter(|&name| !concepts.contains_key(name)) {
            let members = Vec::from_iter(set.split('|').filter_map(|name| concepts.get(name)));
            let mean = |at| members.iter().map(|it| it[at]).sum::<f32>() / members.len() as f32;
            self.put(set, &Vec::from_iter((0..self.shape.width).map(mean)))?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Coverage> {
        self.put_sets()?;
        let (mut coverage, mut without) = (self.coverage, BTreeSet::new());
        for Store { names, rows, out, slots, filled, values } in &self.stores {
            let lacks = |&&index: &&u32| filled.get(index as usize) != Some(&true);
            coverage.rows_without += rows.iter().filter(lacks).count();
            without.extend(zip(names.iter(), filled).filter(|it| !it.1).map(|(name, _)| name));
            values.set_len((slots.len() * self.shape.bytes()) as u64)?;
            let slots =
                zip(slots, filled).map(|(&slot, &filled)| if filled { slot } else { ABSENT });
            Column::save(&Vec::from_iter(slots), &out.join(Vectors::SLOTS))?;
            names.save(&out.join(Vectors::NAMES))?;
            json::write(&out.join(VectorShape::FILE), &self.shape)?;
        }
        coverage.names_without = without.len();
        coverage.example = without.first().map(|&name| name.to_owned());
        Ok(coverage)
    }
}

struct Store {
    names: StringTable,
    rows: Column<u32>,
    out: PathBuf,
    /// These two are by the index of a name.
    slots: Vec<u32>,
    filled: Vec<bool>,
    values: File,
}

impl Store {
    fn create(StoreNames { names, rows, out }: StoreNames) -> Result<Self> {
        let (mut slots, mut free) = (vec![ABSENT; names.len()], 0..);
        for index in rows.iter().copied().chain(0..names.len() as u32) {
            if let Some(slot @ &mut ABSENT) = slots.get_mut(index as usize) {
                *slot = free.next().expect("the range is unbounded");
            }
        }
        fs::create_dir_all(&out)?;
        let values = File::create(out.join(Vectors::VALUES))?;
        Ok(Self { filled: vec![false; names.len()], names, rows, out, slots, values })
    }

    /// Whether the name had no vector yet, if the store has that name.
    fn put(&mut self, name: &str, vector: &[u8]) -> Result<Option<bool>> {
        let Some(index) = self.names.find(name) else { return Ok(None) };
        let is_new = !std::mem::replace(&mut self.filled[index], true);
        if is_new {
            self.values.write_all_at(vector, u64::from(self.slots[index]) * vector.len() as u64)?;
        }
        Ok(Some(is_new))
    }
}
