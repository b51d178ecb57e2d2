//! Computes the per-option features of a split, for its batches to read.

use std::path::Path;

use anyhow::Result;
use cb_runtime::scaling::InputRanges;

use crate::dataset::{Column, ColumnWriter};
use crate::features::OptionFeaturizer;

/// [row, option, feature], multiplied by `mask`, and clipped to `ranges`
/// if there are any. The values are memory-mapped from a temporary file in `scratch`, since they
/// may not fit in memory.
pub fn option_features(
    featurizer: &OptionFeaturizer,
    mask: &[f32],
    ranges: Option<&InputRanges>,
    scratch: &Path,
) -> Result<Column<f32>> {
    let file = tempfile::NamedTempFile::new_in(scratch)?;
    let mut writer = ColumnWriter::create(file.path().into())?;
    for mut block in featurizer.blocks() {
        block.iter_mut().zip(mask.iter().cycle()).for_each(|(value, mask)| *value *= mask);
        if let Some(ranges) = ranges {
            ranges.clip(&mut block);
        }
        writer.append(&block)?;
    }
    writer.finish()?;
    Column::open(file.path())
}
