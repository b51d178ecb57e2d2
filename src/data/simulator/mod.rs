//! A simulated bird quiz, written in the CleverBirds layout with each answer's true probabilities.
//!
//! Its constants are set to resemble the real quiz's published statistics.
//!
//! - Species inherit appearance and difficulty from their genus and family, and live in regions.
//! - A quiz is 20 questions from one region. Distractors come from within five places in taxonomic
//!   order, and one time in five the right option is "None of the Above".
//! - An image has a difficulty and a lookalike species. Its features encode both, and its species.
//! - Learners differ in skill, learning rate, memory and their bias towards "None of the Above", and
//!   each confuses each species with one related species. History lengths are log-normal.
//! - The pick is drawn from a softmax over the options.

mod images;
mod learner;
mod output;
mod simulation;
mod world;

pub use simulation::{Simulation, TAXONOMY};
