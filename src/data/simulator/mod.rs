//! A simulated bird quiz, written in the CleverBirds layout with each answer's true probabilities.
//!
//! Its constants are set to resemble the real quiz's published statistics (`docs/data.md`).

mod images;
mod learner;
mod output;
mod simulation;
mod world;

pub use simulation::{Simulation, TAXONOMY};
