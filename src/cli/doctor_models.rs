//! `cb doctor --models`

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::options::EngineArgs;
use crate::config::Count;
use crate::data::simulator::Simulation;
use crate::engine::{fan_out, interrupt};
use crate::experiment::{self, LoadOptions};
use crate::files;
use crate::messages::print;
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
    let quiz = simulate(engine, simulation)?.to_path_buf();
    let is_network = |kind: &&str| {
        let spec = ModelSpec { kind: kind.to_string(), settings: Default::default() };
        spec.build().is_ok_and(|model| model.footprint().is_some())
    };
    let kinds = ModelKind::all().into_iter().map(|kind| kind.name).filter(is_network);
    let runs = kinds.map(|kind| json!({ "name": kind, "set": { "model": { "kind": kind } } }));
    let settings = json!({
        "set": {
            "train": { "epochs": 3, "patience": 3, "batch_size": 8, "max_rows": 400, "device": device },
        },
        "dataset": datasets(&quiz),
        "run": Value::from_iter(runs),
    });
    let file = folder.path().join("networks.toml");
    files::write(&file, toml::to_string(&settings)?)?;
    let experiments = experiment::load(&file, &LoadOptions::default())?;

    let models = Models::new(Datasets::new(Context::local(engine)), ModelSource::Train);
    let mut tasks = Vec::new();
    for experiment in &experiments {
        experiment.require_valid_data()?;
        for (run, config) in experiment.runs.iter().zip(experiment.configs()) {
            if models.incompatibility(config)?.is_none() {
                let data = experiment.dataset_name().unwrap_or_default();
                tasks.push((data, Task::new(run, config, None, 0)));
            }
        }
    }
    let rows =
        fan_out(&tasks, |(data, task)| row([&task.run.name, data], models.check_network(task)));
    interrupt::check()?;

    let subject = if device == Device::Cuda {
        "the GPU"
    } else {
        "the CPU, with the operations that a GPU uses"
    };
    print(format!("\nEach network on simulated data, trained on {subject}:"))?;
    let headings =
        ["Network", "Data", "Training loss", "Audit", "Difference from the CPU", "Result"];
    let failed = rows.iter().filter(|(_, is_sound)| !is_sound).count();
    print(text_table(&headings, headings.len(), rows.into_iter().map(|(cells, _)| cells)))?;
    Ok(if failed == 0 { Exit::Done } else { Exit::Failed })
}

/// The quiz as it is, and as right or wrong answers to questions on the set of species shown.
fn datasets(quiz: &Path) -> Value {
    let time = "user_interact_count";
    let choices = json!({ "format": "cleverbirds", "path": quiz, "columns": { "time": time } });
    let file = |split: &str| quiz.join(format!("participant_data/{split}.parquet"));
    let sets = json!({
        "format": "table",
        "train": file("train"),
        "val": file("val"),
        "test": file("test"),
        "multi_concept": "shared",
        "columns": {
            "learner": "user_id", "concept": "choices", "item": "asset_id", "correct": "correct",
            "time": time,
        },
    });
    json!([
        { "name": "choices", "set": { "data": choices } },
        { "name": "binary, sets", "set": { "data": sets } },
    ])
}

/// A row of the table, and whether the network passed.
fn row(labels: [&str; 2], check: Result<NetworkCheck>) -> (Vec<String>, bool) {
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
    (labels.map(String::from).into_iter().chain(cells).chain([result]).collect(), problem.is_none())
}
