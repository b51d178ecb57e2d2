//! The taxonomy and mean image of each training concept.

use std::path::Path;

use anyhow::Result;

use super::centroids::ClassCentroids;
use super::schema::{BaseOptionFeatures, ImageOptionFeatures, OptionFeatureGroup};
use crate::dataset::{ABSENT, Column, Split, TAXONOMIC_RANKS, Vectors};

const LINEAGES_FILE: &str = "lineages";

/// Information about each training concept that does not depend on any answer.
pub struct ConceptMetadata {
    /// Each concept's genus and family as tag ids, or [`ABSENT`].
    pub lineages: Column<[u32; 2]>,
    pub(super) centroids: Option<ClassCentroids>,
}

impl ConceptMetadata {
    /// `is_named` returns whether a tag id names a genus or family. Other tags count as missing.
    pub fn fit(train: &Split, images: Option<&Vectors>, is_named: impl Fn(u32) -> bool) -> Self {
        let images = images.filter(|_| train.layout.options_are_concepts);
        let centroids = images.map(|images| ClassCentroids::fit(train, images));
        Self { lineages: lineages(train, is_named).into(), centroids }
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        Column::save(&self.lineages, &folder.join(LINEAGES_FILE))?;
        self.centroids.as_ref().map_or(Ok(()), |centroids| centroids.save(folder))
    }

    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self {
            lineages: Column::open(&folder.join(LINEAGES_FILE))?,
            centroids: ClassCentroids::open(folder)?,
        })
    }

    /// The group of each of an option's features, in order.
    pub fn feature_groups(&self) -> Vec<OptionFeatureGroup> {
        let image = self.centroids.iter().flat_map(|_| ImageOptionFeatures::FEATURES);
        BaseOptionFeatures::FEATURES.iter().chain(image).map(|&(_, group)| group).collect()
    }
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
