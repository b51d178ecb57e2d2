//! Runs a model that `cb export` wrote, one answer at a time. It uses no native library, thread or
//! file, so it also builds for WebAssembly.
//!
//! ```no_run
//! use cb_runtime::{Model, Row};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let model = Model::from_bytes(&std::fs::read("tracer.cbm")?)?;
//! let mut learner = model.learner();
//! learner.observe(&Row::new().with("concept", "fractions").with("correct", true))?;
//! let predictions = learner.predict(&[Row::new().with("concept", "decimals")])?;
//! println!("{}", predictions[0].p_correct);
//! let state: Vec<u8> = learner.save();
//! let same_learner = model.restore(&state)?;
//! # Ok(())
//! # }
//! ```
//!
//! The hidden items are `cb`'s own, and may change in any release. It trains with them, so a shipped
//! model cannot drift from the one that was scored.

mod error;
#[doc(hidden)]
pub mod features;
mod featurizer;
mod frame;
#[doc(hidden)]
pub mod kinds;
#[doc(hidden)]
pub mod layers;
mod layout;
mod learner;
mod loaded;
mod math;
mod model;
mod question;
#[doc(hidden)]
pub mod reading;
mod row;
#[doc(hidden)]
pub mod scaling;
mod stored;
#[doc(hidden)]
pub mod windows;

pub use error::Error;
pub use learner::{Learner, Prediction};
pub use model::Model;
pub use row::{Row, Value};
pub use stored::Stored;
#[doc(hidden)]
pub use {
    featurizer::Featurizer,
    layout::{Layout, TAXONOMIC_RANKS},
    loaded::ModelFile,
    question::{ABSENT, Answer, ConceptId, ItemId, NONE_OF_THE_ABOVE, OptionId, Question, TagId},
};
