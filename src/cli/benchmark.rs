//! `cb run` on several data sets.

use std::path::Path;

use anyhow::Result;

use super::datasets::combined_error;
use super::execute::{
    Finished, close_tracker, execute, log_failed_runs, log_totals, prepare_output_folder,
    results_folder,
};
use super::output::print;
use crate::engine::{StepError, fan_out, interrupt};
use crate::experiment::Experiment;
use crate::pipeline::run::preflight;
use crate::pipeline::{Exit, Models, results};
use crate::report::{self, Benchmark, Column, Templates};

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

    let finished = fan_out(&checked, |(experiment, check)| {
        let folder = results_folder(experiment, out);
        check.clone().and_then(|()| Ok(execute(models, experiment, &folder)?)).or_else(|error| {
            interrupt::check()?;
            let results = results::without_data(experiment, &error);
            report::write(&results, &Templates::default(), &folder)?;
            anyhow::Ok(Finished { results, exit: Exit::from(&error), tracker: None })
        })
    });
    let (mut columns, mut trackers, mut exit) = (Vec::new(), Vec::new(), Exit::Done);
    for (experiment, finished) in experiments.iter().zip(finished) {
        let (finished, Some(dataset)) = (finished?, &experiment.dataset) else { continue };
        let (name, folder) = (dataset.name.clone(), dataset.slug.clone());
        columns.push(Column { name, folder, results: finished.results });
        trackers.extend(finished.tracker);
        exit = exit.max(finished.exit);
    }
    let benchmark = Benchmark { name: experiments[0].name.clone(), columns };
    report::write_benchmark(&benchmark, &Templates::for_benchmark(), out)?;
    print(report::benchmark_summary(&benchmark))?;
    for (experiment, Column { results, .. }) in experiments.iter().zip(&benchmark.columns) {
        log_failed_runs(engine, experiment, results);
    }
    log_totals(engine, out);
    fan_out(&trackers, |tracker| close_tracker(engine, tracker));
    Ok(exit)
}
