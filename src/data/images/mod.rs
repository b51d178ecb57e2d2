//! Image files, and image features for the items of a data set.

mod decode;
mod feature_cache;
mod folder;
mod import;
mod store;

pub use decode::{decode, thumbnail};
pub use feature_cache::{FEATURE_CACHE, FeatureCache};
pub use folder::ImageFolder;
pub use import::{FeatureFiles, import};
pub use store::{ImageStores, SplitItems};
