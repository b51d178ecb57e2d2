//! The data sets of one command.

use std::sync::{Arc, Mutex, OnceLock};

use anyhow::Result;

use super::dataset::Dataset;
use super::source::DataSource;
use crate::data::DataConfig;
use crate::engine::StepError;
use crate::pipeline::Context;

/// Resolves each data set and fold once, so that every run of a command sees the same files.
pub struct Datasets<'a> {
    pub context: Context<'a>,
    folds: Mutex<Vec<Arc<LazyFold>>>,
}

struct LazyFold {
    config: DataConfig,
    fold: Option<u16>,
    dataset: OnceLock<Result<Arc<Dataset>, StepError>>,
}

impl<'a> Datasets<'a> {
    pub fn new(context: Context<'a>) -> Self {
        Self { context, folds: Mutex::default() }
    }

    pub fn get(&self, config: &DataConfig, fold: Option<u16>) -> Result<Arc<Dataset>> {
        let engine = self.context.engine;
        let prepare = || {
            let source = DataSource::locate(engine, config)?;
            Ok(Arc::new(Dataset::prepare(engine, source, config.prepare_options(fold))?))
        };
        Ok(self.entry(config, fold).dataset.get_or_init(prepare).clone()?)
    }

    fn entry(&self, config: &DataConfig, fold: Option<u16>) -> Arc<LazyFold> {
        let mut folds = self.folds.lock().unwrap();
        if let Some(known) =
            folds.iter().find(|known| known.fold == fold && known.config == *config)
        {
            return known.clone();
        }
        let new = Arc::new(LazyFold { config: config.clone(), fold, dataset: OnceLock::new() });
        folds.push(new.clone());
        new
    }
}
