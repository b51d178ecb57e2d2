//! The monitor of a model that runs in this process.

use anyhow::Result;

use crate::nn::Monitor;
use crate::observe::Observer;

/// Prints the log, and keeps no checkpoints.
pub struct Terminal<'a>(pub &'a dyn Fn(&str));

impl Monitor for Terminal<'_> {
    fn progress(&self, _: usize, _: usize) {}

    fn log(&self, line: String) {
        self.0(&line);
    }

    fn log_metric(&self, _: &str, _: usize, _: f64) {}

    fn observer(&self) -> Option<&Observer> {
        None
    }

    fn resume(&self) -> Option<Vec<u8>> {
        None
    }

    fn checkpoint(&self, _: &dyn Fn() -> Result<Vec<u8>>) -> Result<()> {
        Ok(())
    }
}
