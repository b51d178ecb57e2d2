//! Stores the taxonomy and mean image of each training concept.

use std::path::Path;

use anyhow::Result;
use cb_runtime::features::options::ConceptMetadata;

use super::centroids;
use crate::dataset::{ABSENT, Column, Split, TAXONOMIC_RANKS, Vectors};

const LINEAGES_FILE: &str = "lineages";

/// `is_named` returns whether a tag id names a genus or family. Other tags count as missing.
pub fn save(
    train: &Split,
    images: Option<&Vectors>,
    is_named: impl Fn(u32) -> bool,
    folder: &Path,
) -> Result<()> {
    Column::save(&lineages(train, is_named), &folder.join(LINEAGES_FILE))?;
    let images = images.filter(|_| train.layout.options_are_concepts);
    images.map_or(Ok(()), |images| centroids::save(train, images, folder))
}

pub fn is_saved(folder: &Path) -> bool {
    folder.join(LINEAGES_FILE).exists()
}

pub fn open(folder: &Path) -> Result<ConceptMetadata> {
    let lineages = Column::open(&folder.join(LINEAGES_FILE))?.to_vec();
    Ok(ConceptMetadata { lineages, centroids: centroids::open(folder)? })
}

fn lineages(train: &Split, is_named: impl Fn(u32) -> bool) -> Vec<[u32; 2]> {
    let columns = TAXONOMIC_RANKS.map(|rank| train.layout.tags.iter().position(|tag| tag == rank));
    let mut lineages = vec![[ABSENT; 2]; train.known.concepts];
    for question in (0..train.rows()).map(|row| train.question(row)) {
        let tag =
            |column: Option<usize>| Some(question.tags[column?].0).filter(|&tag| is_named(tag));
        lineages[question.concept.0 as usize] = columns.map(|column| tag(column).unwrap_or(ABSENT));
    }
    lineages
}
