//! Side information: the files that describe items and concepts by name.

mod edges;
mod join;
mod q_matrix;
mod rows;
mod settings;

pub use join::{SideFiles, SideInformation};
pub use rows::SideRows;
pub use settings::SideTable;
