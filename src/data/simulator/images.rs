//! The simulated images, and their features.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use half::f16;
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::world::{TRAITS, World, normal};
use crate::data::io::npz;
use crate::rng::{self, Rng};

/// The probability that a question reuses an image. Most images are shown once.
const REUSE_PROBABILITY: f64 = 0.2;
const MISSING_FEATURES_PROBABILITY: f64 = 0.01;
const VALUES_PER_CHUNK: usize = 1 << 24;

#[derive(Clone, Copy)]
pub struct SimulatedImage {
    pub id: u32,
    pub difficulty: f32,
    /// The related species that the bird resembles in this image.
    pub lookalike: u32,
}

pub struct ImagePool<'a> {
    world: &'a World,
    by_species: Vec<Vec<SimulatedImage>>,
    next_id: u32,
    /// Each feature's weights for the traits and, last, for the image's difficulty.
    backbone: Vec<[f32; TRAITS + 1]>,
    /// Features have their own generator, so that their width does not affect the answers.
    noise: Rng,
    folder: PathBuf,
    chunks: usize,
    ids: Vec<i64>,
    features: Vec<f16>,
}

impl<'a> ImagePool<'a> {
    pub fn new(world: &'a World, width: usize, folder: PathBuf, seed: u64) -> Self {
        let mut noise = rng::stream("photo features", seed);
        let backbone =
            (0..width).map(|_| std::array::from_fn(|_| normal(&mut noise) / 4.0)).collect();
        let by_species = vec![Vec::new(); world.species.len()];
        let (ids, features) = (Vec::new(), Vec::new());
        Self { world, by_species, next_id: 0, backbone, noise, folder, chunks: 0, ids, features }
    }

    pub fn sample_image(&mut self, species: usize, rng: &mut Rng) -> Result<SimulatedImage> {
        if rng.random_bool(REUSE_PROBABILITY)
            && let Some(&image) = self.by_species[species].choose(rng)
        {
            return Ok(image);
        }
        let lookalike = *self.world.neighbours(species).choose(rng).expect("there are neighbours");
        let image = SimulatedImage {
            id: self.next_id,
            difficulty: 0.8 * normal(rng),
            lookalike: lookalike as u32,
        };
        self.next_id += 1;
        self.by_species[species].push(image);
        if !self.backbone.is_empty() && !self.noise.random_bool(MISSING_FEATURES_PROBABILITY) {
            self.generate_features(species, image);
        }
        if self.features.len() >= VALUES_PER_CHUNK {
            self.flush()?;
        }
        Ok(image)
    }

    fn generate_features(&mut self, species: usize, image: SimulatedImage) {
        let [own, other] =
            [species, image.lookalike as usize].map(|s| self.world.species[s].traits);
        let content: [f32; TRAITS + 1] = std::array::from_fn(|index| match index {
            TRAITS => 1.5 * image.difficulty,
            _ => 0.7 * own[index] + 0.3 * other[index] + 0.3 * normal(&mut self.noise),
        });
        self.ids.push(image.id.into());
        for weights in &self.backbone {
            let signal: f32 = weights.iter().zip(&content).map(|(weight, x)| weight * x).sum();
            self.features.push(f16::from_f32(signal + 0.2 * normal(&mut self.noise)));
        }
    }

    /// Writes the features gathered since the last chunk.
    pub fn flush(&mut self) -> Result<()> {
        if !self.ids.is_empty() {
            fs::create_dir_all(&self.folder)?;
            let path = self.folder.join(format!("chunk_{}.npz", self.chunks));
            npz::write(&path, &self.ids, &self.features)?;
            self.chunks += 1;
            self.ids.clear();
            self.features.clear();
        }
        Ok(())
    }
}
