use serde_json::{Value, json};

use crate::support::*;

fn sweeping(kind: &str, sweep: &str) -> Project {
    let project = Project::with_quiz(&[kind]);
    project.write("e.toml", format!("seeds = [3, 4]\n{}sweep = {sweep}\n", project.read("e.toml")));
    project
}

fn vals(run: &Value) -> Vec<f64> {
    run["trials"].as_array().unwrap().iter().filter_map(|trial| trial["val"].as_f64()).collect()
}

#[test]
fn trials_use_the_first_seed_and_the_winner_runs_on_all() {
    let project = sweeping(
        "dkt",
        "{ metric = 'log_loss', params = { 'train.lr' = [1e-6, 0.03, 3.0e-2], model.width = [8] } }",
    );
    let report = project.run("");
    let run = report.run("dkt");
    assert_eq!(report.ran("fit"), ["dkt #1, seed 3", "dkt #2, seed 3", "dkt, seed 4"]);
    assert_eq!(run["selected"], json!({"train.lr": 0.03, "model.width": 8}));
    assert!(vals(run)[1] < vals(run)[0]);
    assert_eq!(run["val"]["log_loss"]["values"][0], vals(run)[1]);
    assert_eq!(report.ran("predict").iter().filter(|subject| subject.ends_with("test")).count(), 2);

    project.edit("e.toml", "[1e-6,", "[1e-6, 1e-5,");
    assert_eq!(project.run("").ran("fit"), ["dkt #2, seed 3"]);
}

#[test]
fn test_rows_have_no_say_in_the_choice() {
    let project = sweeping("elo", "{ params = { 'model.k' = [0.01, 0.3, 5] } }");
    let before = project.run("");
    (0..8).for_each(|learner| flip_first_answer(&project, &format!("u{}", 5 * learner + 4)));
    let after = project.run("");
    assert_eq!(after.run("elo")["trials"], before.run("elo")["trials"]);
    assert_ne!(after.test("elo", "auc"), before.test("elo", "auc"));
    let best = vals(after.run("elo")).into_iter().fold(0.0, f64::max);
    assert_eq!(after.run("elo")["val"]["auc"]["mean"], best);
}

#[test]
fn a_diverged_trial_fails_alone() {
    let project = sweeping("mlp", "{ params = { 'train.lr' = [1e30, 0.01] } }");
    let report = project.run_with_status("", 1);
    let run = report.run("mlp");
    assert_eq!(
        [&run["status"], &run["trials"][0]["status"], &run["trials"][1]["status"]],
        ["ok", "failed", "ok"]
    );
    assert_eq!(run["selected"], json!({"train.lr": 0.01}));
}

#[test]
fn a_metric_that_no_trial_has_chooses_nothing() {
    let project =
        sweeping("elo", "{ metric = 'mc_accuracy', params = { 'model.k' = [0.1, 0.3] } }");
    project.cb("run e.toml").refused(&["e.toml:", "`mc_accuracy` is undefined"]);
    project.edit("e.toml", "'model.k' = [0.1, 0.3]", "'eval.skip_first' = [0, 5]");
    project.cb("run e.toml").refused(&["the same rows"]);
}
