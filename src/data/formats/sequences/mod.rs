//! The `sequences` format: one record per learner, in pyKT's CSV or in 3 or 4 lines of text.

mod answer;
mod lines;
mod pykt;
mod reader;

pub use reader::SequenceReader;
