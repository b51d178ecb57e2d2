//! `cb doctor --models`

use anyhow::Result;
use serde_json::{Value, json};

use super::options::EngineArgs;
use super::output::print;
use crate::config::Count;
use crate::data::simulator::Simulation;
use crate::engine::{fan_out, interrupt};
use crate::experiment::{self, LoadOptions, Run};
use crate::files;
use crate::models::{ModelKind, ModelSpec};
use crate::nn::Device;
use crate::pipeline::data::simulate;
use crate::pipeline::model::{ModelSource, Task};
use crate::pipeline::{Context, Datasets, Exit, Models};
use crate::report::text_table;
use crate::steps::check_network::NetworkCheck;

/// The largest difference in a probability that rounding explains.
const TOLERANCE: f32 = 1e-4;

/// Checks every built-in network on a small simulated quiz. Nothing is cached.
pub fn run(device: Device, engine: &EngineArgs) -> Result<Exit> {
    let folder = tempfile::tempdir()?;
    let engine = &engine.open_at(folder.path().join("cache"), false)?;
    let simulation = Simulation {
        rows: Count(1500),
        learners: Count(40),
        species: Count(12),
        ..Simulation::default()
    };
    let quiz = simulate(engine, simulation)?.path("");
    let is_network = |kind: &&str| {
        let spec = ModelSpec { kind: kind.to_string(), settings: Default::default() };
        spec.build().is_ok_and(|model| model.footprint().is_some())
    };
    let kinds = ModelKind::all().into_iter().map(|kind| kind.name).filter(is_network);
    let settings = json!({
        "set": {
            "data": { "format": "cleverbirds", "path": quiz, "columns": { "time": "user_interact_count" } },
            "train": { "epochs": 3, "patience": 3, "batch_size": 8, "max_rows": 400, "device": device },
        },
        "run": Value::from_iter(kinds.map(|kind| json!({ "name": kind, "set": { "model": { "kind": kind } } }))),
    });
    let file = folder.path().join("networks.toml");
    files::write(&file, toml::to_string(&settings)?)?;
    let experiment = experiment::load(&file, &LoadOptions::default())?.remove(0);

    let models = Models::new(Datasets::new(Context::local(engine)), ModelSource::Train);
    let check = |run: &Run| {
        let config = run.configs().next().expect("no run is skipped");
        models.check_network(&Task::new(run, config, None, 0))
    };
    let checks = fan_out(&experiment.runs, check);
    interrupt::check()?;

    let rows = Vec::from_iter(
        experiment.runs.iter().zip(checks).map(|(run, check)| row(&run.name, check)),
    );
    let subject = if device == Device::Cuda {
        "the GPU"
    } else {
        "the CPU, with the operations that a GPU uses"
    };
    print(format!("\nEach network on simulated data, trained on {subject}:"))?;
    let headings = ["Network", "Training loss", "Audit", "Difference from the CPU", "Result"];
    let failed = rows.iter().filter(|(_, is_sound)| !is_sound).count();
    print(text_table(&headings, headings.len(), rows.into_iter().map(|(cells, _)| cells)))?;
    Ok(if failed == 0 { Exit::Done } else { Exit::Failed })
}

/// A row of the table, and whether the network passed.
fn row(name: &str, check: Result<NetworkCheck>) -> (Vec<String>, bool) {
    let (cells, problem) = match check {
        Err(error) => (["-"; 3].map(String::from), Some(format!("{error:#}"))),
        Ok(NetworkCheck { curve, audit, difference }) => {
            let (first, last) = (curve.train_loss[0], curve.train_loss[curve.train_loss.len() - 1]);
            let verdict = audit
                .as_ref()
                .map_or("n/a", |audit| if audit.leak.is_some() { "leaks" } else { "passed" });
            let problem = (audit.and_then(|audit| audit.leak))
                .or((last >= first).then(|| "the loss does not fall".into()))
                .or((difference > TOLERANCE).then(|| "it disagrees with the CPU".into()));
            (
                [format!("{first:.3} to {last:.3}"), verdict.into(), format!("{difference:.1e}")],
                problem,
            )
        }
    };
    let result = problem.as_ref().map_or("ok".into(), |problem| format!("PROBLEM: {problem}"));
    ([name.to_owned()].into_iter().chain(cells).chain([result]).collect(), problem.is_none())
}
