//! Classical knowledge tracing: a few parameters for each concept or item.

pub mod best_lr;
mod bkt;
mod das3h;
pub mod elo;
mod fsrs;
pub mod irt;
mod pfa;
