//! The user's own files that a model names, as a fit's inputs.

use anyhow::Result;

use super::chain::Pipeline;
use super::steps::fit::SourceInputs;
use crate::models::Sources;

impl Pipeline<'_> {
    pub(super) fn sources(&self, Sources { home, names }: &Sources) -> Result<SourceInputs> {
        let input =
            |name: &std::path::PathBuf| Ok((name.clone(), self.engine.input(&home.join(name))?));
        let files = names.iter().map(input).collect::<Result<_>>()?;
        Ok(SourceInputs { home: home.clone().into(), files })
    }
}
