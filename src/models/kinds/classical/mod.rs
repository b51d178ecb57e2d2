//! Classical knowledge tracing: a few parameters for each concept or item.

mod best_lr;
mod bkt;
mod das3h;
mod elo;
mod irt;
mod pfa;
