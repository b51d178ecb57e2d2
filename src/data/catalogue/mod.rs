//! The data sets that `data.dataset` names. Each is a file in the repository's `catalogue/`.

mod defaults;
mod entry;

pub(super) use defaults::with_defaults;
pub use entry::{CatalogueEntry, shipped_mapping};
