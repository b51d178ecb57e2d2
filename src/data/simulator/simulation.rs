//! The simulator's settings, and the loop that generates a data set.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::images::ImagePool;
use super::learner::SimulatedLearner;
use super::output::{self, AnswerWriter};
use super::world::{World, normal};
use crate::config::Count;
use crate::data::io::layout::{ANSWERS, IMAGES};
use crate::data::options::SplitName;
use crate::rng::{self, Rng};

/// The name of the simulated taxonomy's file.
pub const TAXONOMY: &str = "taxonomy.csv";

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Simulation {
    pub rows: Count,
    pub learners: Count,
    pub species: Count,
    pub image_width: u16,
    pub seed: u64,
}

impl Default for Simulation {
    fn default() -> Self {
        let (rows, learners, species) = (Count(100_000), Count(600), Count(300));
        Self { rows, learners, species, image_width: 32, seed: 0 }
    }
}

impl Simulation {
    /// Writes the data set into `out`, calling `progress` with the number of rows so far.
    pub fn write(&self, out: &Path, progress: impl Fn(usize)) -> Result<()> {
        let rng = &mut rng::stream("simulation", self.seed);
        let world = World::new(self.species.0, rng);
        let mut images =
            ImagePool::new(&world, self.image_width.into(), out.join(IMAGES), self.seed);
        let lengths = self.history_lengths(rng);
        let held_out = (lengths.len() * 15 / 100).max(1);
        let sizes = [lengths.len() - 2 * held_out, held_out, held_out];

        fs::create_dir_all(out.join(ANSWERS))?;
        let mut learners = lengths.into_iter().enumerate();
        let mut rows = 0;
        for (split, size) in SplitName::ALL.into_iter().zip(sizes) {
            let mut file =
                AnswerWriter::new(&world, out.join(ANSWERS).join(format!("{split}.parquet")));
            for (id, length) in learners.by_ref().take(size) {
                let mut learner = SimulatedLearner::new(&world, rng);
                for position in 0..length {
                    file.push(rows, id, position, learner.answer_next(&mut images, rng)?)?;
                    rows += 1;
                }
                progress(rows);
            }
            file.finish()?;
        }
        images.flush()?;
        output::write_taxonomy(&world, &out.join(TAXONOMY))?;
        let note =
            "This data is simulated by cb. No person gave these answers, and no bird is real.";
        Ok(fs::write(
            out.join("README.txt"),
            format!("{note}\n{}\n", serde_json::to_string(self)?),
        )?)
    }

    /// Log-normal lengths that add up to `rows`, none of them zero.
    fn history_lengths(&self, rng: &mut Rng) -> Vec<usize> {
        let (rows, learners) = (self.rows.0, self.learners.0);
        // Cap the tail, so that a few long histories do not dominate a small data set.
        let max_z = 0.3 * (learners as f64).ln();
        let weights: Vec<f64> =
            (0..learners).map(|_| (1.8 * f64::from(normal(rng)).min(max_z)).exp()).collect();
        let per_weight = (rows - learners) as f64 / weights.iter().sum::<f64>();
        let mut lengths: Vec<usize> =
            weights.iter().map(|w| 1 + (w * per_weight) as usize).collect();
        let shortfall = rows.saturating_sub(lengths.iter().sum());
        lengths.iter_mut().take(shortfall).for_each(|length| *length += 1);
        lengths
    }
}
