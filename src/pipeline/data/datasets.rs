//! The data sets of one command.

use std::sync::{Arc, Mutex, OnceLock};

use anyhow::Result;

use super::dataset::Dataset;
use super::source::DataSource;
use crate::data::{DataConfig, MultiConcept, PrepareOptions, Refit};
use crate::engine::StepError;
use crate::pipeline::Context;

/// Resolves each data set and fold once, so that every run of a command sees the same files.
pub struct Datasets<'a> {
    pub context: Context<'a>,
    folds: Mutex<Vec<Arc<LazyFold>>>,
}

type Part = (Option<u16>, Option<Refit>);

struct LazyFold {
    config: DataConfig,
    part: Part,
    dataset: OnceLock<Result<Arc<Dataset>, StepError>>,
}

impl<'a> Datasets<'a> {
    pub fn new(context: Context<'a>) -> Self {
        Self { context, folds: Mutex::default() }
    }

    /// Under `data.rotate`, no fold gives the test rows of all folds together, and no other split.
    pub fn get(&self, config: &DataConfig, fold: Option<u16>) -> Result<Arc<Dataset>> {
        self.get_part(config, (fold, None))
    }

    /// The data set whose test split has every row that a run is scored on.
    pub fn scored(&self, config: &DataConfig) -> Result<Arc<Dataset>> {
        self.get(config, config.chosen_folds()[0].filter(|_| !config.rotates()))
    }

    pub fn for_refit(&self, config: &DataConfig, refit: Refit) -> Result<Arc<Dataset>> {
        self.get_part(config, (config.chosen_folds()[0], Some(refit)))
    }

    /// The data set whose test split has every row, and the members of each set of concepts.
    pub fn unsplit(&self, config: &DataConfig) -> Result<Dataset> {
        let (engine, multi_concept) = (self.context.engine, MultiConcept::Shared);
        let options =
            PrepareOptions { test_only: true, multi_concept, ..config.prepare_options(None) };
        Dataset::prepare(engine, DataSource::locate(engine, config)?, options)
    }

    fn get_part(&self, config: &DataConfig, part @ (fold, refit): Part) -> Result<Arc<Dataset>> {
        let engine = self.context.engine;
        let prepare = || {
            let source = DataSource::locate(engine, config)?;
            let options = PrepareOptions { refit, ..config.prepare_options(fold) };
            Ok(Arc::new(Dataset::prepare(engine, source, options)?))
        };
        Ok(self.entry(config, part).dataset.get_or_init(prepare).clone()?)
    }

    fn entry(&self, config: &DataConfig, part: Part) -> Arc<LazyFold> {
        let mut folds = self.folds.lock().unwrap();
        if let Some(known) = folds.iter().find(|it| it.part == part && it.config == *config) {
            return known.clone();
        }
        let new = Arc::new(LazyFold { config: config.clone(), part, dataset: OnceLock::new() });
        folds.push(new.clone());
        new
    }
}
