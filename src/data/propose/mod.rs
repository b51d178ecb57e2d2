//! Proposes how to read a file, from its columns' names and values.

mod layouts;
mod proposal;
mod roles;
mod sample;

use std::path::Path;

use anyhow::Result;

pub use self::proposal::{Line, Proposal};
use self::sample::Sample;

/// `path` is a table, or a folder of them.
pub fn propose(path: &Path) -> Result<Proposal> {
    let sample = Sample::read(path, &format!("{}, {}", layouts::headings(), roles::headings()))?;
    Ok(layouts::recognise(&sample, path).unwrap_or_else(|| roles::guess(&sample, path.is_dir())))
}
