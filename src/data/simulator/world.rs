//! The simulated birds: their taxonomy, appearance and geographic range.

use rand::RngExt;
use rand::distr::weighted::WeightedIndex;
use rand_distr::StandardNormal;

use crate::rng::Rng;

/// The number of latent traits that describe a species' appearance.
pub const TRAITS: usize = 16;
/// How many places apart, in taxonomic order, a distractor can be from the true species.
const NEIGHBOUR_WINDOW: usize = 5;

pub struct SimulatedSpecies {
    pub code: String,
    pub genus: usize,
    pub family: usize,
    /// In logits, as are all the simulator's abilities and difficulties.
    pub difficulty: f32,
    pub traits: [f32; TRAITS],
}

pub struct Region {
    species: Vec<usize>,
    abundance: WeightedIndex<f32>,
}

pub struct World {
    /// In taxonomic order.
    pub species: Vec<SimulatedSpecies>,
    /// On a ring, so that neighbours share species.
    pub regions: Vec<Region>,
}

impl World {
    pub fn new(count: usize, rng: &mut Rng) -> Self {
        let species = generate_species(count, rng);
        let regions = (count / 40).max(2);
        // (centre, radius, abundance) of each species' range.
        let ranges: Vec<(usize, f32, f32)> = (0..count)
            .map(|_| (rng.random_range(0..regions), rng.random_range(0.0..3.0), normal(rng).exp()))
            .collect();
        let region = |region_index: usize| {
            let lives_here = |&index: &usize| {
                let (centre, radius, _) = ranges[index];
                let distance = centre.abs_diff(region_index);
                // Every region is given at least one species, so that none is empty.
                distance.min(regions - distance) as f32 <= radius || index == region_index
            };
            let species: Vec<usize> = (0..count).filter(lives_here).collect();
            let abundance = WeightedIndex::new(species.iter().map(|&index| ranges[index].2));
            Region { species, abundance: abundance.expect("abundances are positive") }
        };
        Self { regions: (0..regions).map(region).collect(), species }
    }

    pub fn sample_species(&self, region: usize, rng: &mut Rng) -> usize {
        let region = &self.regions[region];
        region.species[rng.sample(&region.abundance)]
    }

    /// The other species within the taxonomic window: at least four.
    pub fn neighbours(&self, species: usize) -> Vec<usize> {
        let window = species.saturating_sub(NEIGHBOUR_WINDOW)
            ..self.species.len().min(species + NEIGHBOUR_WINDOW + 1);
        window.filter(|&other| other != species).collect()
    }

    /// How alike two species look: about 0 within a genus, and negative beyond it.
    pub fn similarity(&self, a: usize, b: usize) -> f32 {
        let pairs = self.species[a].traits.iter().zip(&self.species[b].traits);
        let distance = (pairs.map(|(a, b)| (a - b).powi(2)).sum::<f32>() / TRAITS as f32).sqrt();
        1.5 * (0.85 - distance)
    }
}

/// Species inherit traits and difficulty from their genus, and genera from their family.
fn generate_species(count: usize, rng: &mut Rng) -> Vec<SimulatedSpecies> {
    let perturb = |(traits, difficulty): ([f32; TRAITS], f32), std: f32, rng: &mut Rng| {
        (traits.map(|value| value + std * normal(rng)), difficulty + 0.4 * normal(rng))
    };
    let mut species = Vec::with_capacity(count);
    let mut genera = 0..;
    for family in 0.. {
        let ancestor = perturb(([0.0; TRAITS], 0.0), 0.8, rng);
        for genus in genera.by_ref().take(rng.random_range(1..=6)) {
            let parent = perturb(ancestor, 0.6, rng);
            for _ in 0..rng.random_range(1..=6) {
                let (traits, difficulty) = perturb(parent, 0.6, rng);
                let code = format!("sim{:05}", species.len());
                species.push(SimulatedSpecies { code, genus, family, difficulty, traits });
            }
        }
        if species.len() >= count {
            break;
        }
    }
    species.truncate(count);
    species
}

/// A sample from the standard normal distribution.
pub fn normal(rng: &mut Rng) -> f32 {
    rng.sample(StandardNormal)
}
