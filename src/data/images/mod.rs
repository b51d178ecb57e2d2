//! Image files.

mod decode;
mod folder;

pub use decode::{decode, thumbnail};
pub use folder::ImageFolder;
