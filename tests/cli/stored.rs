//! What a release stored must open in every later one.
//!
//! `tests/stored/1.zip` holds a tiny model of each kind in format 1, trained on simulated data,
//! with its predictions for `answers.parquet`. Never write it again: a new format gets a new file.

use std::fs::File;

use crate::support::*;

#[test]
fn models_of_format_1_predict_what_they_did() {
    let project = Project::new();
    let mut archive =
        zip::ZipArchive::new(File::open(repo_path("tests/stored/1.zip")).unwrap()).unwrap();
    archive.extract(project.path("")).unwrap();
    let kinds: Vec<_> = project
        .path("models")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().file_name())
        .collect();
    assert_eq!(kinds.len(), 24);
    let values = |file: &str| -> Vec<f32> {
        let rows = read_predictions(&project.path(file)).into_iter();
        rows.flat_map(|row| [vec![row.p_correct], row.p_options].concat()).collect()
    };
    for kind in kinds.iter().map(|kind| kind.display()) {
        let flags = "--input answers.parquet --image-features photos.npz --output p.parquet";
        project.cb(&format!("predict --model models/{kind} {flags}")).expect(0);
        let (now, then) = (values("p.parquet"), values(&format!("models/{kind}/expected.parquet")));
        assert_eq!(now.len(), then.len(), "{kind}");
        assert!(now.iter().zip(&then).all(|(now, then)| (now - then).abs() < 1e-4), "{kind}");
    }
}

/// `tests/stored/1-results.zip` is an output folder of format 1, from simulated data. It has a `tracer`
/// model, with its predictions for `answers.parquet`.
#[test]
fn results_of_format_1_are_reported_and_compared_again() {
    let project = Project::new();
    let archive = File::open(repo_path("tests/stored/1-results.zip")).unwrap();
    zip::ZipArchive::new(archive).unwrap().extract(project.path("")).unwrap();
    let stored: serde_json::Value =
        serde_json::from_str(&project.read("out/results.json")).unwrap();
    let rebuilt = project.report("out", project.cb("report out --baseline elo").expect(0));
    for run in stored["runs"].as_array().unwrap() {
        let (name, same) = (run["name"].as_str().unwrap(), ["test", "trials", "curve", "config"]);
        assert!(same.iter().all(|field| rebuilt.run(name)[field] == run[field]), "{name}");
    }
    assert_eq!(rebuilt.run("tracer")["versus_baseline"]["auc"]["against"], "elo");
    project
        .cb("predict --model out/models/tracer --input answers.parquet --output p.parquet")
        .expect(0);
    let (now, then) = (read_predictions(&project.path("p.parquet")), rebuilt.predictions("tracer"));
    assert_eq!(now.len(), then.len());
    assert!(now.iter().zip(&then).all(|(now, then)| (now.p_correct - then.p_correct).abs() < 1e-4));
}
