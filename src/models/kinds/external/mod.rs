//! Models that the user supplies.

mod command;
mod torch;
