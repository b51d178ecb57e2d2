//! The `sequences` format: one record per learner, in pyKT's CSV, as JSON or in several lines of text.

mod answer;
mod edudata;
mod lines;
mod pyedmine;
mod pykt;
mod reader;

pub use reader::SequenceReader;
