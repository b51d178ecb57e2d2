//! The data formats. Each is one implementation of `FormatReader`, listed in `registry`.

mod cleverbirds;
mod mapping;
mod reader;
mod registry;
mod sequences;
mod table;

pub use mapping::Mapping;
pub use registry::Format;
pub use table::check_columns;
