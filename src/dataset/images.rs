//! The image features of a split's rows.
//!
//! Each row has its own vector, in the rows' order, even if an image is shown again. That costs
//! about 20% more disk, and makes a pass over consecutive rows a sequential read.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use half::f16;
use half::slice::HalfFloatSliceExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::column::Column;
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
pub struct ImageShape {
    pub width: usize,
    pub precision: Precision,
}

#[derive(Debug)]
pub struct ImageFeatures {
    pub shape: ImageShape,
    present: Arc<Column<u8>>,
    vectors: Arc<Column<u8>>,
    file: PathBuf,
    /// After `gather`, the stored index of each row.
    rows: Option<Vec<u32>>,
}

impl ImageFeatures {
    pub const SHAPE: &str = "shape.json";
    pub const PRESENT: &str = "present";
    pub const VECTORS: &str = "vectors";

    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self {
            shape: json::read(&folder.join(Self::SHAPE))?,
            present: Column::open(&folder.join(Self::PRESENT))?.into(),
            vectors: Column::open(&folder.join(Self::VECTORS))?.into(),
            file: folder.join(Self::VECTORS),
            rows: None,
        })
    }

    fn stored(&self, row: usize) -> usize {
        self.rows.as_ref().map_or(row, |rows| rows[row] as usize)
    }

    pub fn has(&self, row: usize) -> bool {
        self.present.get(self.stored(row)) == Some(&1)
    }

    /// Appends a row's features to `values`, or NaNs if it has none.
    pub fn append(&self, row: usize, values: &mut Vec<f32>) {
        let (start, width) = (values.len(), self.shape.width);
        values.resize(start + width, f32::NAN);
        if self.has(row) {
            let (range, target) =
                (self.stored(row) * width..(self.stored(row) + 1) * width, &mut values[start..]);
            match self.shape.precision {
                Precision::F16 => bytemuck::cast_slice::<u8, f16>(&self.vectors)[range]
                    .convert_to_f32_slice(target),
                Precision::F32 => {
                    target.copy_from_slice(&bytemuck::cast_slice(&self.vectors)[range])
                }
            }
        }
    }

    /// A row's features as they are stored, or zeros if it has none.
    pub fn bytes(&self, row: usize) -> Cow<'_, [u8]> {
        let length = self.vectors.len() / self.present.len();
        match self.has(row) {
            true => self.vectors[self.stored(row) * length..][..length].into(),
            false => vec![0; length].into(),
        }
    }

    /// The file of vectors, unless these rows are a subset of it.
    pub fn file(&self) -> Option<&Path> {
        self.rows.is_none().then_some(&self.file)
    }

    /// A view of the given rows. [`ABSENT`] gives a row without an image.
    pub fn gather(&self, rows: &[u32]) -> Self {
        let stored =
            |&row: &u32| if row == ABSENT { row } else { self.stored(row as usize) as u32 };
        let rows = Some(rows.iter().map(stored).collect());
        Self {
            shape: self.shape,
            present: self.present.clone(),
            vectors: self.vectors.clone(),
            file: self.file.clone(),
            rows,
        }
    }
}
