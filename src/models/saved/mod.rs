//! A trained model, and its folder outside the cache.
//!
//! A fit leaves a [`TrainedModel`] in the cache. [`NewFolder`] writes it for the user, with a
//! [`Manifest`] that hashes every file. [`ModelFolder`] checks such a folder, upgrades a private copy
//! of it, and gives the `TrainedModel` again.

mod folder;
mod home;
mod manifest;
mod reading;
mod roster;
mod trained;
mod upgrade;

pub use folder::{FINAL_DIR, ModelFolder, NewFolder};
pub use home::Home;
pub use manifest::{Manifest, Training};
pub use reading::{Reading, SavedEncoder, SavedQuery};
pub use roster::Roster;
pub use trained::{Origin, TrainedModel};
