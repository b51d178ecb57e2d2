//! `cb run` on several data sets.

use std::path::Path;

use anyhow::Result;

use super::datasets::combined_error;
use super::execute::{
    Executed, close_tracker, commit, execute, log_failed_runs, log_totals, prepare_output_folder,
};
use crate::engine::{StepError, fan_out, interrupt};
use crate::experiment::{DatasetOutline, Experiment, Outline};
use crate::messages::print;
use crate::pipeline::results::{self, EarlierResults};
use crate::pipeline::run::preflight;
use crate::pipeline::{Exit, Models};
use crate::report::{self, Benchmark, Column, OutputFolder, Templates};

/// Runs on all the data sets at once. One that fails stops no other, unless `fail_fast`.
pub fn run_benchmark(
    models: &Models,
    experiments: &[Experiment],
    out: &Path,
    fail_fast: bool,
) -> Result<Exit> {
    let engine = models.context().engine;
    let checks = fan_out(experiments, |experiment| {
        preflight::check(models, experiment).map_err(StepError::from)
    });
    interrupt::check()?;
    let checked = Vec::from_iter(experiments.iter().zip(checks));
    let errors = Vec::from_iter(checked.iter().filter_map(|(experiment, check)| {
        Some((experiment.dataset_name()?, check.clone().err()?))
    }));
    if errors.len() == experiments.len() || (fail_fast && !errors.is_empty()) {
        return Err(combined_error(&errors));
    }
    if !errors.is_empty() {
        engine.log(&format!("error: {}", combined_error(&errors)));
    }
    prepare_output_folder(models, experiments, out)?;

    let executed = fan_out(&checked, |(experiment, check)| {
        check.clone().and_then(|()| Ok(execute(models, experiment)?))
    });
    interrupt::check()?;

    let (folder, outline) = (OutputFolder::open(out)?, &*experiments[0].outline);
    let staged = fan_out(&outline.datasets, |dataset| {
        let is_selected = |(it, _): &(&Experiment, _)| it.dataset_name() == dataset.name.as_deref();
        let selected = experiments.iter().zip(&executed).find(is_selected);
        stage_dataset(models, outline, dataset, selected, &folder)
    });
    let (mut columns, mut subfolders, mut exit) = (Vec::new(), Vec::new(), Exit::Done);
    for staged in staged.into_iter().filter_map(Result::transpose) {
        let (column, subfolder, own_exit) = staged?;
        folder.adopt(&column.folder);
        columns.push(column);
        subfolders.push(subfolder);
        exit = exit.max(own_exit);
    }
    let benchmark = Benchmark { name: outline.name.clone(), columns };
    report::write_benchmark(&benchmark, &Templates::for_benchmark(), &folder)?;
    commit(engine, folder, subfolders)?;

    print(report::benchmark_summary(&benchmark))?;
    for Column { name, results, .. } in &benchmark.columns {
        let experiment = experiments.iter().find(|it| it.dataset_name() == Some(name));
        experiment.inspect(|experiment| log_failed_runs(engine, experiment, results));
    }
    log_totals(engine, out);
    let trackers = Vec::from_iter(executed.into_iter().flatten().filter_map(|it| it.tracker));
    fan_out(&trackers, |tracker| close_tracker(engine, tracker));
    Ok(exit)
}

/// Puts one data set's folder together. `None` if it was not selected, and has no earlier scores.
fn stage_dataset(
    models: &Models,
    outline: &Outline,
    dataset: &DatasetOutline,
    selected: Option<(&Experiment, &Result<Executed, StepError>)>,
    parent: &OutputFolder,
) -> Result<Option<(Column, OutputFolder, Exit)>> {
    if selected.is_none() && !parent.root().join(&dataset.slug).is_dir() {
        return Ok(None);
    }
    let folder = parent.subfolder(&dataset.slug)?;
    let (results, exit) = match selected {
        Some((experiment, Ok(executed))) => executed.stage(models, experiment, &folder)?,
        _ => {
            let failure = selected.and_then(|(it, result)| Some((it, result.as_ref().err()?)));
            let earlier = EarlierResults { engine: models.context().engine, outline, dataset };
            let Some(results) = results::without_running(earlier, failure, &folder)? else {
                return Ok(None);
            };
            report::write(&results, &Templates::default(), &folder)?;
            (results, failure.map_or(Exit::Done, |(_, error)| Exit::from(error)))
        }
    };
    let name = dataset.name.clone().unwrap_or_default();
    Ok(Some((Column { name, folder: dataset.slug.clone(), results }, folder, exit)))
}
