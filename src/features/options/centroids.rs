//! Computes and stores the mean feature vector of each concept's training images.

use std::iter::zip;
use std::path::Path;

use anyhow::Result;
use cb_runtime::features::options::{ClassCentroids, distance};
use serde::{Deserialize, Serialize};

use crate::dataset::{Column, Split, Vectors};
use crate::json;

const MEANS_FILE: &str = "looks";
const STATS_FILE: &str = "looks.json";

/// The other fields of [`ClassCentroids`].
#[derive(Serialize, Deserialize)]
struct CentroidStats {
    counts: Vec<u32>,
    #[serde(rename = "spread")]
    rms_distance: f32,
}

pub fn save(train: &Split, images: &Vectors, folder: &Path) -> Result<()> {
    let (concepts, width) = (train.known.concepts, images.shape.width);
    let (mut means, mut counts) = (vec![0.0; concepts * width], vec![0; concepts]);
    let (mut image, mut sum_of_squares) = (Vec::new(), 0.0);
    for row in (0..train.rows()).filter(|&row| images.has(train.item_id(row))) {
        let concept = train.columns.concept[row] as usize;
        image.clear();
        images.append(train.item_id(row), &mut image);
        counts[concept] += 1;
        // Welford's update, of the mean and the sum of squared deviations.
        let (mean, step) = (&mut means[concept * width..][..width], 1.0 / counts[concept] as f32);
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
    Column::save(&means, &folder.join(MEANS_FILE))?;
    json::write(&folder.join(STATS_FILE), &CentroidStats { counts, rms_distance })
}

/// Returns `None` if the folder has no centroids.
pub fn open(folder: &Path) -> Result<Option<ClassCentroids>> {
    let open = || {
        let CentroidStats { counts, rms_distance } = json::read(&folder.join(STATS_FILE))?;
        let means = Column::open(&folder.join(MEANS_FILE))?.to_vec();
        Ok(ClassCentroids { means, counts, rms_distance })
    };
    folder.join(STATS_FILE).exists().then(open).transpose()
}
