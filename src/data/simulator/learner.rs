//! A simulated learner, who takes quizzes, learns from their feedback, and forgets.

use anyhow::Result;
use rand::RngExt;
use rand::distr::weighted::WeightedIndex;
use rand::seq::{IndexedRandom, SliceRandom};
use rustc_hash::FxHashMap;

use super::images::{ImagePool, SimulatedImage};
use super::world::{World, normal};
use crate::rng::Rng;

pub const QUIZ_LENGTH: usize = 20;
/// The number of species listed, and so the index of "None of the Above".
pub const LISTED: usize = 4;

/// A question and its answer.
pub struct SimulatedAnswer {
    pub region: usize,
    pub week: u32,
    pub species: usize,
    pub image: u32,
    pub listed: [usize; LISTED],
    pub key: usize,
    pub probabilities: [f32; LISTED + 1],
    pub pick: usize,
}

/// A learner's knowledge of one species.
#[derive(Clone, Copy)]
struct SpeciesMemory {
    /// Prior knowledge, in logits.
    familiarity: f32,
    /// The number of exposures, decayed up to `day`.
    strength: f32,
    day: f32,
    /// The related species that this learner confuses it with.
    mistaken_for: usize,
}

pub struct SimulatedLearner<'a> {
    world: &'a World,
    ability: f32,
    learning_rate: f32,
    /// The days over which a memory falls to 1/e of its strength.
    retention: f32,
    nota_bias: f32,
    home: usize,
    region: usize,
    day: f32,
    asked: usize,
    memories: FxHashMap<usize, SpeciesMemory>,
}

impl<'a> SimulatedLearner<'a> {
    pub fn new(world: &'a World, rng: &mut Rng) -> Self {
        let home = rng.random_range(0..world.regions.len());
        Self {
            world,
            ability: 2.3 + 0.9 * normal(rng),
            learning_rate: 0.6 * (0.3 * normal(rng)).exp(),
            retention: 150.0 * (0.6 * normal(rng)).exp(),
            nota_bias: -0.2 + 0.6 * normal(rng),
            home,
            region: home,
            day: rng.random_range(0.0..365.0),
            asked: 0,
            memories: FxHashMap::default(),
        }
    }

    pub fn answer_next(
        &mut self,
        images: &mut ImagePool,
        rng: &mut Rng,
    ) -> Result<SimulatedAnswer> {
        if self.asked.is_multiple_of(QUIZ_LENGTH) {
            self.day += (1.5 * normal(rng)).exp();
            let travels = rng.random_bool(0.2);
            self.region =
                if travels { rng.random_range(0..self.world.regions.len()) } else { self.home };
        }
        self.asked += 1;

        let species = self.world.sample_species(self.region, rng);
        let image = images.sample_image(species, rng)?;
        let mut neighbours = self.world.neighbours(species);
        neighbours.shuffle(rng);
        let mut listed: [usize; LISTED] = std::array::from_fn(|index| neighbours[index]);
        let key = rng.random_range(0..=LISTED);
        if key < LISTED {
            listed[key] = species;
        }

        let mut memory = self.current_memory(species, rng);
        let probabilities = self.option_probabilities(species, &memory, image, &listed, key);
        let pick = rng.sample(WeightedIndex::new(probabilities)?);
        memory.strength += 1.0;
        self.memories.insert(species, memory);
        let week = self.day as u32 / 7 % 52 + 1;
        Ok(SimulatedAnswer {
            region: self.region,
            week,
            species,
            image: image.id,
            listed,
            key,
            probabilities,
            pick,
        })
    }

    /// The memory of a species, decayed to the current day.
    fn current_memory(&self, species: usize, rng: &mut Rng) -> SpeciesMemory {
        match self.memories.get(&species) {
            Some(&memory) => {
                let kept = ((memory.day - self.day) / self.retention).exp();
                SpeciesMemory { strength: memory.strength * kept, day: self.day, ..memory }
            }
            None => SpeciesMemory {
                familiarity: 0.7 * normal(rng),
                strength: 0.0,
                day: self.day,
                mistaken_for: *self
                    .world
                    .neighbours(species)
                    .choose(rng)
                    .expect("there are neighbours"),
            },
        }
    }

    /// A softmax over the options, in which the correct one's logit is the learner's skill.
    fn option_probabilities(
        &self,
        species: usize,
        memory: &SpeciesMemory,
        image: SimulatedImage,
        listed: &[usize; LISTED],
        key: usize,
    ) -> [f32; LISTED + 1] {
        let knowledge = memory.familiarity + self.learning_rate * memory.strength.ln_1p();
        let skill =
            self.ability + knowledge - self.world.species[species].difficulty - image.difficulty;
        let weights: [f32; LISTED + 1] = std::array::from_fn(|index| {
            let logit = match listed.get(index) {
                // Ruling four species out is harder than recognising one.
                None if index == key => skill + self.nota_bias - 0.3,
                None => self.nota_bias,
                Some(_) if index == key => skill,
                Some(&other) => {
                    self.world.similarity(species, other)
                        + 1.5 * f32::from(other == memory.mistaken_for)
                        + 1.5 * f32::from(other == image.lookalike as usize)
                }
            };
            logit.exp()
        });
        let total: f32 = weights.iter().sum();
        weights.map(|weight| weight / total)
    }
}
