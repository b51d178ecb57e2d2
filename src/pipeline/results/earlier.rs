//! Keeps the scores in a results folder that a command does not compute again, while they hold.

use std::path::{self, Path};

use anyhow::Result;

use crate::engine::{Engine, Input};
use crate::experiment::{DatasetOutline, Experiment, Outline, Run};
use crate::messages;
use crate::models::Sources;
use crate::models::saved::Manifest;
use crate::pipeline::run::FinishedRun;
use crate::report::{self, OutputFolder, Results, RunBasis, RunResult};
use crate::track;

/// What a finished run's scores depend on.
pub fn basis(
    engine: &Engine,
    experiment: &Experiment,
    run: &Run,
    finished: &FinishedRun,
) -> Result<Option<RunBasis>> {
    let Some(outline) = experiment.own_outline().run(&run.name) else { return Ok(None) };
    let (dataset, config) = (finished.dataset(), &finished.config);
    let entry = |file: &Input| (file.to_path_buf(), file.hash());
    let mut files = Vec::from_iter(dataset.files.iter().chain(&dataset.taxonomy).map(entry));
    for file in config.data.describing_files() {
        files.push(entry(&engine.input(file)?));
    }
    if let Some(model) = config.earlier_model() {
        files.push(entry(&engine.input(&model.path.join(Manifest::FILE))?));
    }
    if let Some(sources) = &config.sources {
        let copies = Sources::in_model(&finished.replicates[0].evaluation.model.folder)?;
        for name in &copies.names {
            files
                .push((sources.source_dir.join(name), engine.input(&copies.copy_of(name))?.hash()));
        }
    }

    let folder = Path::new(".").join(&experiment.outline.folder).canonicalize()?;
    let cache = path::absolute(engine.cache())?;
    let by_name = files.into_iter().filter_map(|(file, hash)| {
        let file = path::absolute(file).ok().filter(|file| !file.starts_with(&cache))?;
        let file = file.parent()?.canonicalize().ok()?.join(file.file_name()?);
        Some((pathdiff::diff_paths(file, &folder)?.display().to_string(), hash))
    });
    let (definition, splits) = (outline.definition.clone(), dataset.hashes());
    Ok(Some(RunBasis { definition, splits, files: by_name.collect() }))
}

/// Finds the earlier results of an experiment on one data set.
#[derive(Clone, Copy)]
pub struct EarlierResults<'a> {
    pub engine: &'a Engine,
    pub outline: &'a Outline,
    pub dataset: &'a DatasetOutline,
}

impl EarlierResults<'_> {
    /// The results in `out` of the runs that are not among `fresh`, and that still hold. Their files
    /// are kept. `None` if there is no such run.
    pub fn keep(&self, fresh: &[RunResult], out: &OutputFolder) -> Result<Option<Results>> {
        let Ok(mut earlier) = Results::read(out.root()) else { return Ok(None) };
        let is_same_experiment =
            earlier.experiment == self.outline.name && earlier.dataset == self.dataset.name;
        let is_replaced = |run: &RunResult| fresh.iter().any(|new| new.name == run.name);
        earlier.runs.retain(|run| is_same_experiment && !is_replaced(run));
        for run in earlier.runs.extract_if(.., |run| !self.holds(run, fresh, out.root())) {
            if run.basis.is_some() && self.dataset.run(&run.name).is_some() {
                messages::log(&format!(
                    "{}: its settings or files have changed, so it leaves the results until it runs again",
                    run.name
                ));
            }
        }
        for run in &mut earlier.runs {
            let slug = &self.dataset.run(&run.name).expect("it holds").slug;
            report::copy_run_files(run, out.root(), out, slug)?;
        }
        // A comparison on a sample cannot be made again without the cache.
        let is_kept = |run: &RunResult| earlier.runs.iter().any(|kept| kept.name == run.name);
        earlier.samples.retain(|sample| sample.runs.iter().all(is_kept));
        out.keep(|name| fresh.is_empty() && name == track::FILE && !earlier.runs.is_empty());
        Ok(Some(earlier).filter(|earlier| !earlier.runs.is_empty()))
    }

    /// Whether the run is defined as it was, and its files are unchanged or at most missing.
    fn holds(&self, run: &RunResult, fresh: &[RunResult], folder: &Path) -> bool {
        let (Some(basis), Some(outline)) = (&run.basis, self.dataset.run(&run.name)) else {
            return false;
        };
        let is_unchanged = |(name, hash): (&String, &String)| {
            let file = self.outline.folder.join(name);
            !file.exists() || self.engine.input(&file).is_ok_and(|now| now.hash() == *hash)
        };
        // This notices a new shard, and a release that reads the files differently.
        let has_other_data = |new: &RunResult| {
            new.basis.as_ref().is_some_and(|new| new.splits != basis.splits)
                && data_settings(new).eq(data_settings(run))
        };
        basis.definition == outline.definition
            && basis.files.iter().all(is_unchanged)
            && !fresh.iter().any(has_other_data)
            && run
                .analysis
                .as_ref()
                .is_some_and(|analysis| run.open_analysis(&folder.join(analysis)).is_ok())
    }

    /// Puts the runs in the order of the experiment file, and compares them.
    pub fn arrange(&self, results: &mut Results, out: &OutputFolder) -> Result<()> {
        let position =
            |run: &RunResult| self.dataset.runs.iter().position(|it| it.name == run.name);
        results.runs.sort_by_key(position);
        report::compare_again(results, out)
    }
}

fn data_settings(run: &RunResult) -> impl Iterator<Item = (&String, &serde_json::Value)> {
    run.config.iter().filter(|(key, _)| key.starts_with("data."))
}
