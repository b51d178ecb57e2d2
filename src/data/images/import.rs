//! Streams image features out of NPZ files into a store for each split.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use half::f16;
use half::vec::HalfFloatVecExt;

use crate::data::io::{normalize_id, npz};
use crate::data::raw::DataWarnings;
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

/// The NPZ files to read, and the precision to store.
pub struct FeatureFiles<'a> {
    pub files: Vec<&'a Path>,
    /// A substring of the name of the matrix to read, if a file has several.
    pub array: Option<&'a str>,
    pub precision: Precision,
}

/// Writes every split's store in one pass over the files. Returns the warnings.
pub fn import(
    source: &FeatureFiles,
    splits: Vec<SplitItems>,
    progress: impl Fn(usize),
) -> Result<Vec<String>> {
    let mut stores =
        splits.into_iter().map(ImageStoreWriter::create).collect::<Result<Vec<_>>>()?;
    let (mut warnings, mut width) = (DataWarnings::default(), None);
    for (done, path) in source.files.iter().enumerate() {
        progress(done);
        npz::read(path, source.array, |id, features| {
            let (file, expected, found) =
                (path.display(), *width.get_or_insert(features.len()), features.len());
            require!(
                found == expected,
                "{file}: image {id} has {found} features, but earlier ones have {expected}"
            );
            if features.iter().all(|value| value.is_nan()) {
                return Ok(());
            }
            let max_value =
                if source.precision == Precision::F16 { f16::MAX.to_f32() } else { f32::MAX };
            require!(
                features.iter().all(|value| value.is_finite()),
                "{file}: a feature of image {id} is not finite"
            );
            require!(
                features.iter().all(|value| value.abs() <= max_value),
                "{file}: a feature of image {id} is too large for 16 bits; set data.image_precision = \"f32\""
            );
            let as_f16;
            let bytes = match source.precision {
                Precision::F32 => bytemuck::cast_slice(features),
                Precision::F16 => {
                    as_f16 = Vec::<f16>::from_f32_slice(features);
                    bytemuck::cast_slice(&as_f16)
                }
            };
            let repeats = stores.iter_mut().map(|store| store.put(normalize_id(id.trim()), bytes));
            let is_repeat = repeats.collect::<Result<Vec<bool>>>()?.contains(&true);
            warnings.count(
                is_repeat.into(),
                "{} images have features more than once; the first are used",
            );
            Ok(())
        })?;
    }

    let rows: usize = stores.iter().map(|store| store.present.len()).sum();
    let missing =
        stores.iter().flat_map(|store| &store.present).filter(|&&present| present == 0).count();
    require!(missing < rows, "no id in the image features matches an item of the answers");
    warnings.count(
        missing,
        "{} rows have an image without features, and are marked as missing for the models",
    );
    let shape = ImageShape { width: width.unwrap_or(0), precision: source.precision };
    for ImageStoreWriter { out, present, .. } in stores {
        Column::save(&present, &out.join(ImageFeatures::PRESENT))?;
        json::write(&out.join(ImageFeatures::SHAPE), &shape)?;
    }
    Ok(warnings.lines())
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
