//! Applies a command to each data set of an experiment file.

use anyhow::{Error, Result};

use crate::data::DataConfig;
use crate::engine::{StepError, interrupt};
use crate::error::require;
use crate::experiment::Experiment;
use crate::pipeline::Exit;

/// Does `work` for each data set in turn. In a benchmark, one that fails stops no other.
pub fn for_each_dataset(
    experiments: &[Experiment],
    mut work: impl FnMut(&Experiment) -> Result<()>,
) -> Result<()> {
    let mut errors = Vec::new();
    for experiment in experiments {
        let Err(error) = experiment.require_valid_data().and_then(|()| work(experiment)) else {
            continue;
        };
        interrupt::check()?;
        let Some(name) = experiment.dataset_name() else { return Err(error) };
        errors.push((name, error.into()));
    }
    if errors.is_empty() { Ok(()) } else { Err(combined_error(&errors)) }
}

/// The folds of the data that all the runs read.
pub fn only_data(experiment: &Experiment) -> Result<Vec<(&DataConfig, Option<u16>)>> {
    let folds = experiment.data_folds();
    require!(
        folds.iter().all(|(data, _)| *data == folds[0].0),
        "the runs differ in their `data` settings; choose one with --only RUN, and fix a swept key \
         with --set"
    );
    Ok(folds)
}

/// One error that gives each data set's, and has the most severe exit status among them.
pub fn combined_error(errors: &[(&str, StepError)]) -> Error {
    let lines = errors.iter().map(|(name, error)| format!("data set {name}: {error}"));
    let message = Vec::from_iter(lines).join("\nerror: ");
    if errors.iter().any(|(_, error)| Exit::from(error) == Exit::BadInput) {
        StepError::BadInput(message).into()
    } else {
        StepError::Failed(message).into()
    }
}
