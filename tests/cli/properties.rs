//! Seeded properties of splits, folds and scores, on generated logs.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use crate::support::*;

const FOLDS: usize = 3;

/// Each learner's answers, as a concept and whether it was right.
fn logs() -> impl Strategy<Value = Vec<Vec<(u8, bool)>>> {
    prop::collection::vec(prop::collection::vec((0..5_u8, any::<bool>()), 8..20), 24..40)
}

/// The `data` settings that split a log, and how many folds they make.
fn protocols() -> impl Strategy<Value = (&'static str, usize)> {
    prop::sample::select(vec![
        ("", 1),
        ("split = 'time'", 1),
        ("folds = 3\nfold = [0, 1, 2]", FOLDS),
        ("columns.split = 'fold'\nfold = [0, 1, 2]", FOLDS),
        ("columns.split = 'fold_or_test'\nfold = [0, 1, 2]", FOLDS),
    ])
}

fn project_with(log: &[Vec<(u8, bool)>], protocol: &str) -> Project {
    let mut text = String::from("who,skill,right,fold,fold_or_test\n");
    for (learner, answers) in log.iter().enumerate() {
        let fold = (learner % FOLDS).to_string();
        let fold_or_test = if learner % 4 == 3 { "test" } else { &fold };
        for &(concept, right) in answers {
            text += &format!("u{learner},k{concept},{},{fold},{fold_or_test}\n", u8::from(right));
        }
    }
    let data = "[set.data]\nformat = 'table'\npath = 'log.csv'\ncolumns.learner = 'who'\n\
                columns.concept = 'skill'\ncolumns.correct = 'right'";
    let project = Project::new();
    project.write("log.csv", text);
    project.write("e.toml", format!("{data}\n{protocol}\n{}", runs(&["elo"])));
    project
}

/// The learner and position of each scored row of an exported split.
fn scored_rows(project: &Project, file: &str) -> Vec<(String, String)> {
    let [learners, positions, scored] =
        ["learner", "position", "scored"].map(|name| read_column(&project.path(file), name));
    let rows = learners.into_iter().zip(positions).zip(scored);
    rows.filter(|(_, scored)| scored == "true").map(|(row, _)| row).collect()
}

pub fn recompute(metric: &str, rows: &[Predicted]) -> f64 {
    let mean = |of: &dyn Fn(f64, f64) -> f64| {
        let values = rows.iter().map(|row| of(row.p_correct.into(), row.correct.into()));
        values.sum::<f64>() / rows.len() as f64
    };
    match metric {
        "accuracy" => mean(&|p, y| (f64::from(p >= 0.5) == y).into()),
        "log_loss" => mean(&|p, y| -(y * p + (1.0 - y) * (1.0 - p)).ln()),
        "brier" => mean(&|p, y| (p - y).powi(2)),
        "rmse" => recompute("brier", rows).sqrt(),
        "auc" => {
            let (right, wrong): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.correct);
            let pairs = right.iter().flat_map(|a| wrong.iter().map(|b| (a.p_correct, b.p_correct)));
            let wins: f64 = pairs.map(|(a, b)| f64::from(a > b) + f64::from(a == b) / 2.0).sum();
            wins / (right.len() * wrong.len()) as f64
        }
        _ => unreachable!("{metric}"),
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 10,
        rng_seed: RngSeed::Fixed(1),
        max_shrink_iters: 20,
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn each_row_is_in_one_split_and_folds_share_their_test_rows(
        log in logs(),
        (protocol, folds) in protocols(),
    ) {
        let project = project_with(&log, protocol);
        project.cb("data export e.toml --out splits").expect(0);
        let mut test_sets = BTreeSet::new();
        for fold in 0..folds {
            let folder = if folds > 1 { format!("splits/fold-{fold}") } else { "splits".into() };
            let splits = ["train", "val", "test"]
                .map(|split| scored_rows(&project, &format!("{folder}/{split}.parquet")));
            let rows = splits.concat();
            prop_assert_eq!(rows.len(), log.iter().map(Vec::len).sum::<usize>());
            prop_assert_eq!(BTreeSet::from_iter(&rows).len(), rows.len());
            test_sets.insert(splits[2].clone());
        }
        prop_assert_eq!(test_sets.len(), 1);
    }

    #[test]
    fn each_score_is_that_of_its_prediction_file(log in logs(), (protocol, folds) in protocols()) {
        let project = project_with(&log, protocol);
        let report = project.run("");
        let run = report.run("elo");
        let files = run["predictions"].as_array().unwrap().iter().filter_map(Value::as_str);
        let files = Vec::from_iter(files.map(|file| read_predictions(&project.path("out").join(file))));
        prop_assert_eq!(files.len(), folds);
        for row in files.iter().flatten() {
            let learner: usize = row.learner[1..].parse().unwrap();
            prop_assert_eq!(row.correct, log[learner][row.position as usize].1);
        }
        for metric in ["auc", "accuracy", "log_loss", "brier", "rmse"] {
            let values = Vec::from_iter(files.iter().map(|rows| recompute(metric, rows)));
            for (fold, value) in values.iter().enumerate() {
                let reported = run["test"][metric]["values"][fold].as_f64().unwrap();
                prop_assert!((reported - value).abs() < 1e-5, "{metric}: {reported}, {value}");
            }
            let mean = values.iter().sum::<f64>() / folds as f64;
            prop_assert!((report.test("elo", metric) - mean).abs() < 1e-5, "{metric}");
        }
    }
}
