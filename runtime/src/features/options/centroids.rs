//! The mean feature vector (centroid) of each concept's training images, and distances to it.
//!
//! No answers are read. Distances are divided by the within-class RMS distance, so they do not
//! depend on the scale of the image encoder's features.

use std::iter::zip;

use serde::{Deserialize, Serialize};

use super::schema::ImageOptionFeatures;
use crate::math::ln;
use crate::question::ConceptId;

#[derive(Serialize, Deserialize)]
pub struct ClassCentroids {
    /// [concept, feature]
    pub means: Vec<f32>,
    /// The number of rows in each mean.
    pub counts: Vec<u32>,
    /// The root mean square distance of an image from its concept's mean.
    pub rms_distance: f32,
}

/// An image and the centroid of its concept, for comparison with other concepts' centroids.
pub struct CentroidDistances<'a> {
    centroids: &'a ClassCentroids,
    image: &'a [f32],
    centroid: Vec<f32>,
    /// From the image to that centroid.
    to_own: f32,
}

impl ClassCentroids {
    /// A concept's centroid and its number of rows, if it has any.
    fn mean(&self, ConceptId(concept): ConceptId) -> Option<(&[f32], f32)> {
        let count = *self.counts.get(concept as usize).filter(|&&count| count > 0)?;
        let width = self.means.len() / self.counts.len();
        Some((&self.means[concept as usize * width..][..width], count as f32))
    }

    /// A training image is left out of its concept's centroid, as a held-out image would be.
    pub fn distances<'a>(
        &'a self,
        image: &'a [f32],
        concept: ConceptId,
        is_training: bool,
    ) -> Option<CentroidDistances<'a>> {
        let (mean, count) = self.mean(concept)?;
        let centroid: Vec<f32> = match is_training {
            false => mean.to_vec(),
            true if count < 2.0 => return None,
            true => {
                zip(mean, image).map(|(mean, own)| mean + (mean - own) / (count - 1.0)).collect()
            }
        };
        let to_own = distance(image, &centroid) / self.rms_distance;
        Some(CentroidDistances { centroids: self, image, centroid, to_own })
    }
}

impl CentroidDistances<'_> {
    /// Compares the image and its concept's centroid with the centroid of `other`, if it has one.
    pub fn features(&self, other: ConceptId) -> Option<ImageOptionFeatures> {
        /// Keeps logarithms and quotients finite when two vectors are equal.
        const MIN_DISTANCE: f32 = 0.05;
        let (other, _) = self.centroids.mean(other)?;
        let scaled = |from: &[f32], to: &[f32]| distance(from, to) / self.centroids.rms_distance;
        let (to_own, to_other) = (self.to_own, scaled(self.image, other));
        let between = scaled(&self.centroid, other);
        // The image's coordinate on the axis from its own centroid to the other (law of cosines).
        let projection = (to_own * to_own + between * between - to_other * to_other)
            / (2.0 * between.max(MIN_DISTANCE));
        Some(ImageOptionFeatures {
            has_centroids: 1.0,
            centroid_distance: 2.0 * ln(between.max(MIN_DISTANCE)),
            photo_distance: 2.0 * ln(to_other.max(MIN_DISTANCE)),
            photo_projection: 4.0 * projection,
        })
    }
}

pub fn distance(from: &[f32], to: &[f32]) -> f32 {
    // One sum for each SIMD lane, since the compiler may not reorder a single sum.
    let mut sums = [0.0; 16];
    let ((from, from_rest), (to, to_rest)) = (from.as_chunks::<16>(), to.as_chunks::<16>());
    let mut add = |from: &[f32], to: &[f32]| {
        zip(&mut sums, zip(from, to)).for_each(|(sum, (from, to))| *sum += (from - to).powi(2));
    };
    zip(from, to).for_each(|(from, to)| add(from, to));
    add(from_rest, to_rest);
    sums.iter().sum::<f32>().sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Concept 0 is at the origin, 1 on the x axis and 2 on the y axis. 3 has no image.
    fn centroids(scale: f32) -> ClassCentroids {
        let means = [0.0, 0.0, 4.0, 0.0, 0.0, 4.0, 0.0, 0.0].map(|value| value * scale);
        ClassCentroids { means: means.into(), counts: vec![3, 1, 1, 0], rms_distance: scale }
    }

    #[test]
    fn projection_is_positive_towards_a_similar_concept_at_any_scale() {
        for scale in [1.0, 100.0] {
            let (centroids, image) = (centroids(scale), [scale, 0.0]);
            let distances = centroids.distances(&image, ConceptId(0), false).unwrap();
            let projection =
                |other| Some(distances.features(ConceptId(other))?.photo_projection.round());
            assert_eq!([1, 2, 3, 9].map(projection), [Some(4.0), Some(0.0), None, None]);
        }
    }

    #[test]
    fn a_training_image_is_not_compared_with_itself() {
        let centroids = centroids(1.0);
        let centroid =
            |concept| Some(centroids.distances(&[2.0, 0.0], ConceptId(concept), true)?.centroid);
        assert_eq!([0, 1].map(centroid), [Some(vec![-1.0, 0.0]), None]);
    }
}
