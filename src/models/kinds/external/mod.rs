//! Models that the user supplies.

mod command;
pub mod torch;
