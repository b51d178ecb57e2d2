//! What commands write.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::Result;

/// Prints a result. A reader that stops early, as `head` does, is not an error.
pub fn print(text: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
