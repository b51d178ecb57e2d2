//! What a model reads from the vectors of items and concepts.

use std::collections::BTreeMap;
use std::iter::repeat_n;

use half::f16;
use serde::{Deserialize, Serialize};

use super::values::Cells;
use crate::error::Result;
use crate::features::predict_easiness;

pub(super) const IMAGE_COLUMN: &str = "image_features";

/// The easiness that a vector gives an item or a concept that training never saw.
#[derive(Default, Serialize, Deserialize)]
pub struct NewEasiness {
    /// For the vector of a new item; empty if the model reads none.
    pub coefficients: Vec<f32>,
    /// These two are for those that had a text or a vector when the model was exported.
    pub items: BTreeMap<String, f32>,
    pub concepts: BTreeMap<String, f32>,
}

impl NewEasiness {
    pub(super) fn of_item(&self, row: Cells, name: &str) -> Result<f32> {
        match row.present("vector").zip(self.coefficients.len().checked_sub(1)) {
            Some((cell, width)) => Ok(predict_easiness(&self.coefficients, &cell.vector(width)?)),
            None => Ok(self.items.get(name).copied().unwrap_or(0.0)),
        }
    }

    /// A set has the mean of its members' vectors.
    pub(super) fn of_concept(&self, name: &str) -> f32 {
        let members = || name.split('|').filter_map(|member| self.concepts.get(member));
        let mean = || members().sum::<f32>() / members().count().max(1) as f32;
        self.concepts.get(name).copied().unwrap_or_else(mean)
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ImageShape {
    pub width: u16,
    /// Whether training rounded the features to 16 bits.
    pub is_half: bool,
}

/// The features of a question's image.
pub(crate) enum Image {
    NotRead,
    Missing { width: usize },
    Given(Vec<f32>),
}

impl Image {
    pub(super) fn read(row: Cells, shape: Option<ImageShape>) -> Result<Self> {
        let Some(ImageShape { width, is_half }) = shape else { return Ok(Self::NotRead) };
        let (cell, width) = (row.nullable(IMAGE_COLUMN)?, width.into());
        if cell.is_missing() {
            return Ok(Self::Missing { width });
        }
        let round = |value| if is_half { f16::from_f32(value).to_f32() } else { value };
        Ok(Self::Given(cell.vector(width)?.into_iter().map(round).collect()))
    }

    pub fn features(&self) -> Option<&[f32]> {
        if let Self::Given(features) = self { Some(features) } else { None }
    }

    /// The features or NaNs, and then whether there is an image.
    pub fn inputs(&self) -> impl Iterator<Item = f32> {
        let (missing, flag) = match *self {
            Self::NotRead => (0, None),
            Self::Missing { width } => (width, Some(0.0)),
            Self::Given(_) => (0, Some(1.0)),
        };
        let given = self.features().unwrap_or_default().iter().copied();
        given.chain(repeat_n(f32::NAN, missing)).chain(flag)
    }
}
