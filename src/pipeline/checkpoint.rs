//! Fetches a pretrained checkpoint.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::chain::Pipeline;
use crate::engine::Input;
use crate::nn::pretrained::Checkpoint;

impl Pipeline<'_> {
    /// The checkpoint's config and weights.
    pub fn checkpoint(&self, path: &Path) -> Result<[Input; 2]> {
        let files = self.obtain(&self.place(path)?, &Checkpoint::FILES.map(PathBuf::from))?;
        Ok([self.engine.input(&files[0])?, self.engine.input(&files[1])?])
    }
}
