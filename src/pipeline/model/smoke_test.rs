//! Tries the user's code before it is fitted, and so learns which files it imports.

use std::collections::BTreeSet;

use anyhow::Result;

use super::fit;
use super::task::{Task, TrainingStage};
use crate::models::Sources;
use crate::nn::Train;
use crate::pipeline::Context;
use crate::pipeline::data::Dataset;
use crate::steps::smoke_test::{RunSmokeTest, SmokeTestOutcome};

#[derive(Default)]
pub struct TestedSources {
    /// The files that the config names, and those that they import.
    pub sources: Option<Sources>,
    pub warnings: Vec<String>,
}

/// A test is keyed by the files known so far, so its list of imports may be stale unless it names
/// no other file. It is repeated with the longer list until that holds.
pub fn run(context: Context, task: &Task, dataset: &Dataset) -> Result<TestedSources> {
    let config = task.config;
    let (Some(declared), Some(_)) = (&config.sources, &config.interpreter) else {
        return Ok(TestedSources { sources: config.sources.clone(), warnings: Vec::new() });
    };
    let (mut known, label) = (declared.names.clone(), task.label());
    loop {
        let (names, missing): (BTreeSet<_>, _) =
            known.iter().cloned().partition(|name| declared.source_dir.join(name).exists());
        let sources = Sources { names, ..declared.clone() };
        let mut fit = fit::step(context, task, TrainingStage::default(), dataset, Some(&sources))?;
        // One test serves all seeds, and all the trials that differ only in how they train.
        let Train { batch_size, device, threads, .. } = fit.settings;
        (fit.settings, fit.seed) = (Train { batch_size, device, threads, ..Train::default() }, 0);

        let options = context.job_options(config, &label);
        let artifact = context.engine.run_with(&RunSmokeTest { fit, missing }, options)?;
        let SmokeTestOutcome { imports, warnings } = SmokeTestOutcome::open(&artifact.path(""))?;
        if imports.is_subset(&known) {
            let sources = Sources { names: &declared.names | &imports, ..sources };
            return Ok(TestedSources { sources: Some(sources), warnings });
        }
        known.extend(imports);
    }
}
