//! A model's inputs for a split that a step makes itself. This is apart from the other inputs, so
//! that the code of the features is not in the key of every fit.

use std::path::Path;

use anyhow::Result;

use crate::dataset::Split;
use crate::features::{TargetStats, compute_matrix};
use crate::models::ModelInput;

/// The inputs of a held-out `split` that was made from `source`, computed as its were.
pub fn derive_inputs(source: &ModelInput, split: Split, training_dir: &Path) -> Result<ModelInput> {
    let open = |_| TargetStats::open(training_dir)?.with_vectors(&source.vectors);
    let stats = source.features.as_ref().map(open).transpose()?;
    Ok(source.with_rows(stats.map(|stats| compute_matrix(&split, &stats)), split))
}
