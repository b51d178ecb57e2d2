//! The mean feature vector (centroid) of each concept's training images, and distances to it.
//!
//! No answers are read. Distances are divided by the within-class RMS distance, so they do not
//! depend on the scale of the image encoder's features.

use std::iter::zip;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::schema::ImageOptionFeatures;
use crate::dataset::{Column, ConceptId, Split, Vectors};
use crate::features::target_stats::EncodingMode;
use crate::json;

const MEANS_FILE: &str = "looks";
const STATS_FILE: &str = "looks.json";

pub struct ClassCentroids {
    /// [concept, feature]
    means: Column<f32>,
    stats: CentroidStats,
}

#[derive(Serialize, Deserialize)]
struct CentroidStats {
    /// The number of rows in each mean.
    counts: Vec<u32>,
    /// The root mean square distance of an image from its concept's mean.
    #[serde(rename = "spread")]
    rms_distance: f32,
}

/// An image and the centroid of its concept, for comparison with other concepts' centroids.
pub struct CentroidDistances<'a> {
    centroids: &'a ClassCentroids,
    image: Vec<f32>,
    centroid: Vec<f32>,
}

impl ClassCentroids {
    pub fn fit(train: &Split, images: &Vectors) -> Self {
        let (concepts, width) = (train.known.concepts, images.shape.width);
        let (mut means, mut counts) = (vec![0.0; concepts * width], vec![0; concepts]);
        let (mut image, mut sum_of_squares) = (Vec::new(), 0.0);
        for row in (0..train.rows()).filter(|&row| images.has(train.item_id(row))) {
            let concept = train.columns.concept[row] as usize;
            image.clear();
            images.append(train.item_id(row), &mut image);
            counts[concept] += 1;
            // Welford's update, of the mean and the sum of squared deviations.
            let (mean, step) =
                (&mut means[concept * width..][..width], 1.0 / counts[concept] as f32);
            sum_of_squares += f64::from(distance(&image, mean).powi(2) * (1.0 - step));
            zip(mean, &image).for_each(|(mean, value)| *mean += step * (value - *mean));
        }
        let degrees_of_freedom: f64 =
            counts.iter().map(|&count: &u32| f64::from(count.saturating_sub(1))).sum();
        let rms_distance = if sum_of_squares > 0.0 {
            (sum_of_squares / degrees_of_freedom).sqrt() as f32
        } else {
            1.0
        };
        Self { means: means.into(), stats: CentroidStats { counts, rms_distance } }
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        Column::save(&self.means, &folder.join(MEANS_FILE))?;
        json::write(&folder.join(STATS_FILE), &self.stats)
    }

    /// Returns `None` if the folder has no centroids.
    pub fn open(folder: &Path) -> Result<Option<Self>> {
        let open = || {
            let means = Column::open(&folder.join(MEANS_FILE))?;
            Ok(Self { means, stats: json::read(&folder.join(STATS_FILE))? })
        };
        folder.join(STATS_FILE).exists().then(open).transpose()
    }

    /// A concept's centroid and its number of rows, if it has any.
    fn mean(&self, ConceptId(concept): ConceptId) -> Option<(&[f32], f32)> {
        let count = *self.stats.counts.get(concept as usize).filter(|&&count| count > 0)?;
        let width = self.means.len() / self.stats.counts.len();
        Some((&self.means[concept as usize * width..][..width], count as f32))
    }

    /// A training image is left out of its concept's centroid, as a held-out image would be.
    pub fn distances(
        &self,
        image: Vec<f32>,
        concept: ConceptId,
        mode: EncodingMode,
    ) -> Option<CentroidDistances<'_>> {
        let (mean, count) = self.mean(concept)?;
        let centroid = match mode {
            EncodingMode::HeldOut => mean.to_vec(),
            EncodingMode::Training if count < 2.0 => return None,
            EncodingMode::Training => {
                zip(mean, &image).map(|(mean, own)| mean + (mean - own) / (count - 1.0)).collect()
            }
        };
        Some(CentroidDistances { centroids: self, image, centroid })
    }
}

impl CentroidDistances<'_> {
    /// Compares the image and its concept's centroid with the centroid of `other`, if it has one.
    pub fn features(&self, other: ConceptId) -> Option<ImageOptionFeatures> {
        /// Keeps logarithms and quotients finite when two vectors are equal.
        const MIN_DISTANCE: f32 = 0.05;
        let (other, _) = self.centroids.mean(other)?;
        let scaled =
            |from: &[f32], to: &[f32]| distance(from, to) / self.centroids.stats.rms_distance;
        let (to_own, to_other) = (scaled(&self.image, &self.centroid), scaled(&self.image, other));
        let between = scaled(&self.centroid, other);
        // The image's coordinate on the axis from its own centroid to the other (law of cosines).
        let projection = (to_own * to_own + between * between - to_other * to_other)
            / (2.0 * between.max(MIN_DISTANCE));
        Some(ImageOptionFeatures {
            has_centroids: 1.0,
            centroid_distance: 2.0 * between.max(MIN_DISTANCE).ln(),
            photo_distance: 2.0 * to_other.max(MIN_DISTANCE).ln(),
            photo_projection: 4.0 * projection,
        })
    }
}

fn distance(from: &[f32], to: &[f32]) -> f32 {
    zip(from, to).map(|(from, to)| (from - to).powi(2)).sum::<f32>().sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Concept 0 is at the origin, 1 on the x axis and 2 on the y axis. 3 has no image.
    fn centroids(scale: f32) -> ClassCentroids {
        let means = [0.0, 0.0, 4.0, 0.0, 0.0, 4.0, 0.0, 0.0].map(|value| value * scale);
        ClassCentroids {
            means: means.to_vec().into(),
            stats: CentroidStats { counts: vec![3, 1, 1, 0], rms_distance: scale },
        }
    }

    #[test]
    fn projection_is_positive_towards_a_similar_concept_at_any_scale() {
        for scale in [1.0, 100.0] {
            let centroids = centroids(scale);
            let distances =
                centroids.distances(vec![scale, 0.0], ConceptId(0), EncodingMode::HeldOut).unwrap();
            let projection =
                |other| Some(distances.features(ConceptId(other))?.photo_projection.round());
            assert_eq!([1, 2, 3, 9].map(projection), [Some(4.0), Some(0.0), None, None]);
        }
    }

    #[test]
    fn a_training_image_is_not_compared_with_itself() {
        let centroids = centroids(1.0);
        let centroid = |concept| {
            Some(
                centroids
                    .distances(vec![2.0, 0.0], ConceptId(concept), EncodingMode::Training)?
                    .centroid,
            )
        };
        assert_eq!([0, 1].map(centroid), [Some(vec![-1.0, 0.0]), None]);
    }
}
