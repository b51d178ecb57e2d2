//! Serves an exported model over HTTP. It keeps no state: each request brings the learner's.

mod listen;
mod predict;
mod refusal;
mod routes;

pub use listen::serve;
