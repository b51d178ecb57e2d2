//! A simulated bird quiz, written in the CleverBirds layout with each answer's true probabilities.
//!
//! Its constants were set so that it resembles the real quiz's published summary (`docs/data.md`).

mod images;
mod learner;
mod output;
mod simulation;
mod world;

pub use simulation::{Simulation, TAXONOMY};
