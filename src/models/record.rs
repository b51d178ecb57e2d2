//! What a fit says of itself. No prediction depends on it.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::json;

#[derive(Default, Serialize, Deserialize)]
pub struct FitRecord {
    /// How many numbers were fitted.
    pub parameters: Option<usize>,
    pub choices: Choices,
}

/// What a fit chose on the validation rows. A refit has none to spare, and repeats these.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Choices {
    pub epoch: Option<usize>,
    pub trees: Option<usize>,
    pub l2: Option<f64>,
    /// The share of the trees in a blend with a network.
    pub blend: Option<f32>,
    /// The shares of the simple models that are then mixed into that blend.
    pub simple: Option<[f32; 4]>,
}

impl FitRecord {
    const FILE: &str = "fit.json";

    pub fn add_parameters(&mut self, count: usize) {
        *self.parameters.get_or_insert(0) += count;
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        json::write(&folder.join(Self::FILE), self)
    }

    /// It is empty if the model's folder has none.
    pub fn open(folder: &Path) -> Self {
        json::read(&folder.join(Self::FILE)).unwrap_or_default()
    }
}
