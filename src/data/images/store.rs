//! Writes the image features of each split.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use anyhow::Result;
use half::f16;
use half::vec::HalfFloatVecExt;

use crate::data::raw::CountedMessages;
use crate::dataset::{ABSENT, Column, ImageFeatures, ImageShape, Precision, StringTable};
use crate::error::require;
use crate::json;

/// One split's items, and the folder for their features.
pub struct SplitItems {
    /// Each row's item.
    pub rows: Column<u32>,
    pub items: StringTable,
    pub out: PathBuf,
}

pub struct ImageStores {
    stores: Vec<ImageStoreWriter>,
    precision: Precision,
    width: Option<usize>,
    warnings: CountedMessages,
}

impl ImageStores {
    pub fn create(splits: Vec<SplitItems>, precision: Precision) -> Result<Self> {
        let stores = splits.into_iter().map(ImageStoreWriter::create).collect::<Result<_>>()?;
        Ok(Self { stores, precision, width: None, warnings: CountedMessages::default() })
    }

    /// The items of all the splits, each once.
    pub fn items(&self) -> Vec<String> {
        let mut items = Vec::from_iter(self.stores.iter().flat_map(|store| store.items.iter()));
        items.sort_unstable();
        items.dedup();
        items.into_iter().map(str::to_owned).collect()
    }

    /// Gives the features to every row that shows the image `id`. All NaNs mean that it has none.
    pub fn put(&mut self, id: &str, features: &[f32]) -> Result<()> {
        let (expected, found) = (*self.width.get_or_insert(features.len()), features.len());
        require!(
            found == expected,
            "image {id} has {found} features, but earlier ones have {expected}"
        );
        if features.iter().all(|value| value.is_nan()) {
            return Ok(());
        }
        let max_value = if self.precision == Precision::F16 { f16::MAX.to_f32() } else { f32::MAX };
        require!(
            features.iter().all(|value| value.is_finite()),
            "a feature of image {id} is not finite"
        );
        require!(
            features.iter().all(|value| value.abs() <= max_value),
            "a feature of image {id} is too large for 16 bits; set data.image_precision = \"f32\""
        );
        let as_f16;
        let bytes = match self.precision {
            Precision::F32 => bytemuck::cast_slice(features),
            Precision::F16 => {
                as_f16 = Vec::<f16>::from_f32_slice(features);
                bytemuck::cast_slice(&as_f16)
            }
        };
        let repeats = self.stores.iter_mut().map(|store| store.put(id, bytes));
        let is_repeat = repeats.collect::<Result<Vec<bool>>>()?.contains(&true);
        self.warnings
            .count(is_repeat.into(), "{} images have features more than once; the first are used");
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.stores.iter().all(|store| !store.present.contains(&1))
    }

    /// Returns the warnings.
    pub fn finish(mut self) -> Result<Vec<String>> {
        let rows = self.stores.iter().flat_map(|store| &store.present);
        self.warnings.count(
            rows.filter(|&&present| present == 0).count(),
            "{} rows have an image without features, and are marked as missing for the models",
        );
        let shape = ImageShape { width: self.width.unwrap_or(0), precision: self.precision };
        let row_bytes = shape.width * if self.precision == Precision::F16 { 2 } else { 4 };
        for ImageStoreWriter { out, present, vectors, .. } in self.stores {
            vectors.set_len((present.len() * row_bytes) as u64)?;
            Column::save(&present, &out.join(ImageFeatures::PRESENT))?;
            json::write(&out.join(ImageFeatures::SHAPE), &shape)?;
        }
        Ok(self.warnings.lines())
    }
}

struct ImageStoreWriter {
    items: StringTable,
    /// A linked list of rows for each item: its head, and each row's successor. [`ABSENT`] ends it.
    first_row: Vec<u32>,
    next_row: Vec<u32>,
    present: Vec<u8>,
    vectors: File,
    out: PathBuf,
}

impl ImageStoreWriter {
    fn create(SplitItems { rows, items, out }: SplitItems) -> Result<Self> {
        let (mut first_row, mut next_row) = (vec![ABSENT; items.len()], vec![ABSENT; rows.len()]);
        for (row, &item) in rows.iter().enumerate().rev().filter(|&(_, &item)| item != ABSENT) {
            next_row[row] = std::mem::replace(&mut first_row[item as usize], row as u32);
        }
        fs::create_dir_all(&out)?;
        let vectors = File::create(out.join(ImageFeatures::VECTORS))?;
        Ok(Self { items, first_row, next_row, present: vec![0; rows.len()], vectors, out })
    }

    /// Writes the vector for every row that shows the image. Returns whether they already had one.
    fn put(&mut self, id: &str, vector: &[u8]) -> Result<bool> {
        let mut row = self.items.find(id).map_or(ABSENT, |item| self.first_row[item]);
        while row != ABSENT {
            if std::mem::replace(&mut self.present[row as usize], 1) == 1 {
                return Ok(true);
            }
            self.vectors.write_all_at(vector, u64::from(row) * vector.len() as u64)?;
            row = self.next_row[row as usize];
        }
        Ok(false)
    }
}
