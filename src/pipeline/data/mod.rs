//! Finds, downloads and prepares data sets, and computes the inputs that models read.

mod dataset;
mod datasets;
mod inputs;
mod location;
mod query;
mod source;
mod vectors;

pub use dataset::Dataset;
pub use datasets::Datasets;
pub use inputs::InputBuilder;
pub use location::fetch_checkpoint;
pub use query::QueryInputs;
pub use source::{DataSource, simulate};
pub use vectors::{EncoderFiles, VectorSource};
