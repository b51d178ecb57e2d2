//! A model's inputs for a split that a step makes itself. This is apart from the other inputs, so
//! that the code of the features is not in the key of every fit.

use std::path::Path;

use anyhow::Result;

use crate::dataset::Split;
use crate::features::{TargetStats, compute_matrix};
use crate::models::ModelInput;

/// The inputs of a held-out `split` that was made from `source`, computed as its were.
/// `image_rows` has the row of `source` whose image each row shows.
pub fn derive_inputs(
    source: &ModelInput,
    split: Split,
    image_rows: &[u32],
    training_dir: &Path,
) -> Result<ModelInput> {
    let stats = source.features.as_ref().map(|_| TargetStats::open(training_dir)).transpose()?;
    Ok(ModelInput {
        vocabulary: source.vocabulary.clone(),
        features: stats.map(|stats| compute_matrix(&split, &stats)),
        images: source.images.as_ref().map(|images| images.gather(image_rows)),
        split,
    })
}
