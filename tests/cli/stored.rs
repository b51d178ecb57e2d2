//! What a release stored must open in every later one. `tests/stored/README.md` describes the files.

use std::env;
use std::fs::File;
use std::path::Path;
use std::process::Command;

use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::Value;

use crate::candidates::assert_close;
use crate::support::*;

/// The folders of `1-experiments.tar.gz` that contain results.
const DATASETS: [&str; 2] = ["binary", "choice"];

pub fn unzip(archive: &str) -> Project {
    let project = Project::new();
    let archive = File::open(repo_path(&format!("tests/stored/{archive}"))).unwrap();
    zip::ZipArchive::new(archive).unwrap().extract(project.path("")).unwrap();
    project
}

/// A project with the contents of `1-experiments.tar.gz`, whose LLM replies are in its cache.
pub fn stored_experiments() -> Project {
    let project = Project::new();
    let archive = repo_path("tests/stored/1-experiments.tar.gz");
    let tar = Command::new("tar").args(["-xzf", &archive]).current_dir(project.path("")).output();
    Outcome::from(tar.unwrap()).expect(0);
    project
}

/// Runs `cb` with itself on the `PATH`, where the stored `command` model looks for it.
#[track_caller]
fn cb_on_path(project: &Project, arguments: &str) -> Outcome {
    let folder = Path::new(env!("CARGO_BIN_EXE_cb")).parent().unwrap();
    let path = format!("{}:{}", folder.display(), env::var("PATH").unwrap());
    Outcome::from(project.command(arguments).env("PATH", path).output().unwrap()).expect(0)
}

fn stored_runs(project: &Project, out: &str) -> Vec<Value> {
    let results: Value =
        serde_json::from_str(&project.read(&format!("{out}/results.json"))).unwrap();
    results["runs"].as_array().unwrap().clone()
}

/// The path of a run's first entry in `models` or `predictions`.
fn first_path(out: &str, run: &Value, field: &str) -> String {
    format!("{out}/{}", run[field][0].as_str().unwrap())
}

/// Compares two prediction files. The tolerance allows for other processors.
#[track_caller]
fn assert_same_predictions(project: &Project, actual: &str, stored: &str) {
    let [actual_rows, stored_rows] =
        [actual, stored].map(|file| read_predictions(&project.path(file)));
    assert!(!stored_rows.is_empty() && actual_rows.len() == stored_rows.len(), "{stored}");
    let close = |a: &f32, b: &f32| (a - b).abs() < 1e-4;
    for (a, b) in actual_rows.iter().zip(&stored_rows) {
        assert!(
            (&a.learner, a.position, a.p_options.len())
                == (&b.learner, b.position, b.p_options.len())
                && close(&a.p_correct, &b.p_correct)
                && a.p_options.iter().zip(&b.p_options).all(|(a, b)| close(a, b)),
            "{stored}: got {a:?}, stored {b:?}"
        );
    }
}

#[test]
fn format_1_models_reproduce_their_predictions_on_cleverbirds_files() {
    let project = unzip("1.zip");
    let folders = project.path("models").read_dir().unwrap();
    let kinds: Vec<_> = folders.map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(kinds.len(), 24);
    for kind in kinds.iter().map(|kind| kind.display()) {
        let flags = "--input answers.parquet --image-features photos.npz --output p.parquet";
        project.cb(&format!("predict --model models/{kind} {flags}")).expect(0);
        assert_same_predictions(&project, "p.parquet", &format!("models/{kind}/expected.parquet"));
    }
}

#[test]
fn format_1_models_reproduce_their_predictions_on_binary_and_multiple_choice_tables() {
    let project = stored_experiments();
    for (dataset, count) in DATASETS.into_iter().zip([20, 22]) {
        let out = format!("{dataset}/out");
        let mut runs = stored_runs(&project, &out);
        // `cb predict` does not call an LLM. The next test covers those runs.
        runs.retain(|run| run["kind"] != "llm");
        assert_eq!(runs.len(), count);
        for run in &runs {
            let model = first_path(&out, run, "models");
            let flags = format!("--model {model} --input {dataset}/test.csv --output p.parquet");
            cb_on_path(&project, &format!("predict --trust-code {flags}"));
            assert_same_predictions(&project, "p.parquet", &first_path(&out, run, "predictions"));
        }
    }
}

fn assert_predicts_through_its_query(kind: &str) {
    let project = unzip("1-queries.zip");
    let flags = "--trust-code --input answers.csv --output p.parquet";
    project.cb(&format!("predict --model {kind} {flags}")).expect(0);
    assert_same_predictions(&project, "p.parquet", &format!("{kind}.parquet"));
}

#[test]
fn format_1_models_with_a_query_and_shared_concepts_reproduce_their_predictions() {
    ["bkt", "logistic", "dkt"].into_iter().for_each(assert_predicts_through_its_query);
}

#[test]
#[ignore = "needs PyTorch"]
fn a_format_1_pytorch_module_reproduces_its_predictions() {
    assert_predicts_through_its_query("torch");
}

/// These runs have `max_requests = 0`, so they fail if a built-in prompt or a request body changes.
#[test]
fn format_1_llm_replies_are_found_for_the_built_in_templates() {
    let project = stored_experiments();
    for dataset in DATASETS {
        let command = format!("run {dataset}/e.toml --out new --only llm --only llm_stats");
        let report = project.report("new", project.cb(&command).expect(0));
        for run in ["llm", "llm_stats"].map(|name| report.run(name)) {
            let [new, stored] =
                ["new", &format!("{dataset}/out")].map(|out| first_path(out, run, "predictions"));
            assert_same_predictions(&project, &new, &stored);
        }
    }
}

#[test]
fn format_1_results_are_reported_with_a_new_baseline() {
    let project = unzip("1-results.zip");
    let stored = stored_runs(&project, "out");
    let rebuilt = project.report("out", project.cb("report out --baseline elo").expect(0));
    for run in stored {
        let (name, same) = (run["name"].as_str().unwrap(), ["test", "trials", "curve", "config"]);
        assert!(same.iter().all(|field| rebuilt.run(name)[field] == run[field]), "{name}");
    }
    assert_eq!(rebuilt.run("tracer")["versus_baseline"]["auc"]["against"], "elo");
    project
        .cb("predict --model out/models/tracer --input answers.parquet --output p.parquet")
        .expect(0);
    let stored = first_path("out", rebuilt.run("tracer"), "predictions");
    assert_same_predictions(&project, "p.parquet", &stored);
}

#[test]
fn format_1_results_have_no_rmse_and_are_combined_with_results_that_do() {
    let project = stored_experiments();
    project.cb("run binary/e.toml --out new --only elo --only concept_mean").expect(0);
    let outcome = project.cb("report binary/out new --out both --metrics auc,rmse").expect(0);
    let both = project.report("both", outcome);
    let (old, new) = (both.run("binary/out: elo"), both.run("new: elo"));
    assert!(old["test"]["rmse"].is_null() && new["versus_best"]["rmse"].is_object());
    assert_eq!(old["versus_best"]["auc"]["against"], new["versus_best"]["auc"]["against"]);

    let outcome = project.cb("report binary/out choice/out --out table --metrics rmse").expect(0);
    assert_contains(&outcome.stdout, &["AUC on the test set", "no run has a score for `rmse`"]);
}

/// Paired differences are recomputed from the stored influence values, which are indexed by metric.
#[test]
fn format_1_results_of_every_kind_give_the_same_paired_differences() {
    let project = stored_experiments();
    for dataset in DATASETS {
        let out = format!("{dataset}/out");
        let stored = stored_runs(&project, &out);
        // Another baseline first, so that the stored differences cannot just be copied.
        project.cb(&format!("report {out} --baseline elo")).expect(0);
        let outcome = project.cb(&format!("report {out} --baseline concept_mean")).expect(0);
        let rebuilt = project.report(&out, outcome);
        for run in stored {
            let name = run["name"].as_str().unwrap();
            for field in ["rank", "val", "test", "versus_best", "versus_baseline"] {
                let (actual, stored) = (&rebuilt.run(name)[field], &run[field]);
                assert!(
                    includes(actual, stored),
                    "{dataset}, {name}, {field}: {actual} != {stored}"
                );
            }
        }
    }
}

/// Whether `actual` has every field of `stored`, with numbers equal up to rounding.
fn includes(actual: &Value, stored: &Value) -> bool {
    match (actual, stored) {
        (Value::Object(a), Value::Object(b)) => {
            b.iter().all(|(key, b)| a.get(key).is_some_and(|a| includes(a, b)))
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| includes(a, b))
        }
        _ => match actual.as_f64().zip(stored.as_f64()) {
            Some((a, b)) => (a - b).abs() < 1e-5,
            None => actual == stored,
        },
    }
}

#[test]
fn format_1_models_score_a_candidate_as_they_scored_that_answer() {
    let project = unzip("1.zip");
    let rows = read_predictions(&project.path("models/dkt/expected.parquet"));
    let learner = &rows[0].learner;
    let last = rows.iter().filter(|row| row.learner == *learner).count() - 1;
    let answers = ParquetRecordBatchReaderBuilder::try_new(
        File::open(project.path("answers.parquet")).unwrap(),
    );
    let answers = answers.unwrap().build().unwrap().next().unwrap().unwrap();
    for (name, part) in [("history", answers.slice(0, last)), ("next", answers.slice(last, 1))] {
        let file = File::create(project.path(format!("{name}.parquet"))).unwrap();
        let mut writer = ArrowWriter::try_new(file, part.schema(), None).unwrap();
        writer.write(&part).unwrap();
        writer.close().unwrap();
    }
    for entry in project.path("models").read_dir().unwrap() {
        let kind = entry.unwrap().file_name().into_string().unwrap();
        let flags = "--input history.parquet --candidates next.parquet --image-features photos.npz";
        project.cb(&format!("predict --model models/{kind} {flags} --output p.parquet")).expect(0);
        let stored = read_predictions(&project.path(format!("models/{kind}/expected.parquet")));
        assert_close(&read_predictions(&project.path("p.parquet"))[0], &stored[last], &kind);
    }
}

/// The folders of a `models-N.zip`, and the input of the models in each.
const SAMPLES: [(&str, &str); 3] = [
    ("table", "--input table/input.csv"),
    ("cleverbirds", "--input cleverbirds/input.parquet --image-features cleverbirds/features"),
    ("photos", "--input photos/input.csv --images photos/images --set data.encoder=photos/encoder"),
];

/// Predicts with the samples that run Python, or with all the others. Returns their number.
fn check_samples(archive: &str, in_python: bool) -> usize {
    let (project, mut count) = (unzip(archive), 0);
    for (folder, flags) in SAMPLES {
        for entry in project.path(folder).read_dir().into_iter().flatten() {
            let name = entry.unwrap().file_name().into_string().unwrap();
            let Some(kind) = name.strip_suffix(".parquet").filter(|&kind| kind != "input") else {
                continue;
            };
            if ["command", "torch"].contains(&kind) == in_python {
                let model = format!("--model {folder}/{kind} --trust-code");
                project.cb(&format!("predict {model} {flags} --output p.parquet")).expect(0);
                assert_same_predictions(&project, "p.parquet", &format!("{folder}/{name}"));
                count += 1;
            }
        }
    }
    count
}

#[test]
fn the_samples_of_every_kind_reproduce_their_predictions() {
    assert_eq!(["models-1.zip", "models-2.zip"].map(|file| check_samples(file, false)), [37, 8]);
}

#[test]
#[ignore = "needs PyTorch and pyarrow"]
fn the_samples_that_run_python_reproduce_their_predictions() {
    assert_eq!(["models-1.zip", "models-2.zip"].map(|file| check_samples(file, true)), [2, 2]);
}

#[test]
fn a_format_1_benchmark_is_reported_with_its_scores() {
    let project = unzip("models-1.zip");
    let stored = stored_runs(&project, "benchmark/b");
    project.cb("report benchmark --baseline elo").expect(0);
    for (rebuilt, stored) in stored_runs(&project, "benchmark/b").iter().zip(&stored) {
        assert!(includes(&rebuilt["test"], &stored["test"]), "{rebuilt}");
    }
    assert_contains(&project.read("benchmark/table.md"), &["| elo | *0.5625* | **0.5551** |"]);
}
