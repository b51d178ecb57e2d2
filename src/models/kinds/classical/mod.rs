//! Classical knowledge tracing: a few parameters for each concept or item.

mod bkt;
mod elo;
mod pfa;
