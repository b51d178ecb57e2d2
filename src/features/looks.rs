//! What each concept looks like in training photos, and which other concepts a photo resembles.
//!
//! It reads no answers. A distance is measured against the spread of photos about their concept's
//! mean, so it does not matter how a backbone scales its features.

use std::iter::zip;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::target_stats::EncodingMode;
use crate::dataset::{Column, ConceptId, ImageFeatures, Split};
use crate::json;

const MEANS: &str = "looks";
const SUMMARY: &str = "looks.json";

pub struct Looks {
    /// [concept, feature]
    means: Column<f32>,
    summary: Summary,
}

#[derive(Serialize, Deserialize)]
struct Summary {
    /// How many rows each mean is over.
    counts: Vec<u32>,
    /// The root mean square distance of a photo from its concept's mean.
    spread: f32,
}

/// A photo beside the mean photo of the concept that it shows.
pub struct Sighting<'a> {
    looks: &'a Looks,
    photo: Vec<f32>,
    typical: Vec<f32>,
}

impl Looks {
    pub fn fit(train: &Split, photos: &ImageFeatures) -> Self {
        let (concepts, width) = (train.known.concepts, photos.shape.width);
        let (mut means, mut counts) = (vec![0.0; concepts * width], vec![0; concepts]);
        let (mut photo, mut squares) = (Vec::new(), 0.0);
        for row in (0..train.rows()).filter(|&row| photos.has(row)) {
            let concept = train.columns.concept[row] as usize;
            photo.clear();
            photos.append(row, &mut photo);
            counts[concept] += 1;
            // Welford's update, of the mean and of the sum of squares about it.
            let (mean, step) =
                (&mut means[concept * width..][..width], 1.0 / counts[concept] as f32);
            squares += f64::from(distance(&photo, mean).powi(2) * (1.0 - step));
            zip(mean, &photo).for_each(|(mean, value)| *mean += step * (value - *mean));
        }
        let freedom: f64 =
            counts.iter().map(|&count: &u32| f64::from(count.saturating_sub(1))).sum();
        let spread = if squares > 0.0 { (squares / freedom).sqrt() as f32 } else { 1.0 };
        Self { means: means.into(), summary: Summary { counts, spread } }
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        Column::save(&self.means, &folder.join(MEANS))?;
        json::write(&folder.join(SUMMARY), &self.summary)
    }

    /// `None` if none were saved there.
    pub fn open(folder: &Path) -> Result<Option<Self>> {
        let open = || {
            let means = Column::open(&folder.join(MEANS))?;
            Ok(Self { means, summary: json::read(&folder.join(SUMMARY))? })
        };
        folder.join(SUMMARY).exists().then(open).transpose()
    }

    /// A concept's mean photo and the rows behind it, if there are any.
    fn mean(&self, ConceptId(concept): ConceptId) -> Option<(&[f32], f32)> {
        let count = *self.summary.counts.get(concept as usize).filter(|&&count| count > 0)?;
        let width = self.means.len() / self.summary.counts.len();
        Some((&self.means[concept as usize * width..][..width], count as f32))
    }

    /// A training photo is taken out of its concept's mean, to stand as a held-out one does.
    pub fn sight(
        &self,
        photo: Vec<f32>,
        concept: ConceptId,
        mode: EncodingMode,
    ) -> Option<Sighting<'_>> {
        let (mean, count) = self.mean(concept)?;
        let typical = match mode {
            EncodingMode::HeldOut => mean.to_vec(),
            EncodingMode::Training if count < 2.0 => return None,
            EncodingMode::Training => {
                zip(mean, &photo).map(|(mean, own)| mean + (mean - own) / (count - 1.0)).collect()
            }
        };
        Some(Sighting { looks: self, photo, typical })
    }
}

impl Sighting<'_> {
    pub const FEATURES: usize = 4;

    /// A one, to tell these from padding; how far the rival's mean is from the concept's, and from
    /// the photo; and how far the photo has moved from the concept's mean towards it.
    pub fn resemblance(&self, rival: ConceptId) -> Option<[f32; Sighting::FEATURES]> {
        /// Keeps logarithms and quotients finite where two photos are the same.
        const NEAREST: f32 = 0.05;
        let (other, _) = self.looks.mean(rival)?;
        let spreads = |from: &[f32], to: &[f32]| distance(from, to) / self.looks.summary.spread;
        let (own, away) = (spreads(&self.photo, &self.typical), spreads(&self.photo, other));
        let apart = spreads(&self.typical, other);
        // The law of cosines.
        let towards = (own * own + apart * apart - away * away) / (2.0 * apart.max(NEAREST));
        Some([1.0, 2.0 * apart.max(NEAREST).ln(), 2.0 * away.max(NEAREST).ln(), 4.0 * towards])
    }
}

fn distance(from: &[f32], to: &[f32]) -> f32 {
    zip(from, to).map(|(from, to)| (from - to).powi(2)).sum::<f32>().sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Concept 0 is at the origin, 1 to its east and 2 to its north. 3 has no photo.
    fn looks(unit: f32) -> Looks {
        let means = [0.0, 0.0, 4.0, 0.0, 0.0, 4.0, 0.0, 0.0].map(|value| value * unit);
        Looks {
            means: means.to_vec().into(),
            summary: Summary { counts: vec![3, 1, 1, 0], spread: unit },
        }
    }

    #[test]
    fn a_photo_leans_towards_what_it_resembles_in_any_unit() {
        for unit in [1.0, 100.0] {
            let looks = looks(unit);
            let sighting =
                looks.sight(vec![unit, 0.0], ConceptId(0), EncodingMode::HeldOut).unwrap();
            let towards = |rival| Some(sighting.resemblance(ConceptId(rival))?[3].round());
            assert_eq!([1, 2, 3, 9].map(towards), [Some(4.0), Some(0.0), None, None]);
        }
    }

    #[test]
    fn a_training_photo_is_not_compared_with_itself() {
        let looks = looks(1.0);
        let typical = |concept| {
            Some(looks.sight(vec![2.0, 0.0], ConceptId(concept), EncodingMode::Training)?.typical)
        };
        assert_eq!([0, 1].map(typical), [Some(vec![-1.0, 0.0]), None]);
    }
}
