//! Keeps output files off inputs.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::error::require;

/// Fails if one of `inputs` is one of `outputs`, or is inside one that is a folder. `flag` is the
/// argument that chose the outputs.
pub fn protect_inputs(
    flag: &str,
    outputs: impl IntoIterator<Item = impl AsRef<Path>>,
    inputs: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<()> {
    let existing: Vec<PathBuf> =
        outputs.into_iter().filter_map(|output| output.as_ref().canonicalize().ok()).collect();
    for input in inputs {
        let Ok(file) = input.as_ref().canonicalize() else { continue };
        require!(
            !existing.iter().any(|output| file.starts_with(output)),
            "{flag} would overwrite the input {}; choose another place for the output",
            input.as_ref().display()
        );
    }
    Ok(())
}
