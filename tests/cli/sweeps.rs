//! Hyperparameter sweeps.

use serde_json::{Value, json};

use crate::support::*;

fn sweep_project(kind: &str, sweep: &str) -> Project {
    let project = Project::with_quiz(&[kind]);
    project.write("e.toml", format!("seeds = [3, 4]\n{}sweep = {sweep}\n", project.read("e.toml")));
    project
}

fn val_scores(run: &Value) -> Vec<f64> {
    run["trials"].as_array().unwrap().iter().filter_map(|trial| trial["val"].as_f64()).collect()
}

#[test]
fn trials_use_the_first_seed_and_the_winner_runs_on_all() {
    let project = sweep_project(
        "dkt",
        "{ metric = 'log_loss', params = { 'train.lr' = [1e-6, 0.03, 3.0e-2], model.width = [8] } }",
    );
    let report = project.run("");
    let run = report.run("dkt");
    assert_eq!(report.ran("fit"), ["dkt #1, seed 3", "dkt #2, seed 3", "dkt, seed 4"]);
    assert_eq!(run["selected"], json!({"train.lr": 0.03, "model.width": 8}));
    assert!(val_scores(run)[1] < val_scores(run)[0]);
    assert_eq!(run["val"]["log_loss"]["values"][0], val_scores(run)[1]);
    assert_eq!(report.ran("predict").iter().filter(|subject| subject.ends_with("test")).count(), 2);

    project.edit("e.toml", "[1e-6,", "[1e-6, 1e-5,");
    assert_eq!(project.run("").ran("fit"), ["dkt #2, seed 3"]);
}

#[test]
fn test_rows_do_not_affect_the_winner() {
    let project = sweep_project("elo", "{ params = { 'model.k' = [0.01, 0.3, 5] } }");
    let before = project.run("");
    (0..8).for_each(|learner| flip_first_answer(&project, &format!("u{}", 5 * learner + 4)));
    let after = project.run("");
    assert_eq!(after.run("elo")["trials"], before.run("elo")["trials"]);
    assert_ne!(after.test("elo", "auc"), before.test("elo", "auc"));
    let best = val_scores(after.run("elo")).into_iter().fold(0.0, f64::max);
    assert_eq!(after.run("elo")["val"]["auc"]["mean"], best);
}

#[test]
fn a_diverged_trial_does_not_fail_the_others() {
    let project = sweep_project("mlp", "{ params = { 'train.lr' = [1e30, 0.01] } }");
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
        sweep_project("elo", "{ metric = 'mc_accuracy', params = { 'model.k' = [0.1, 0.3] } }");
    project.cb("run e.toml").refused(&["e.toml:", "`mc_accuracy` is undefined"]);
    project.edit("e.toml", "'model.k' = [0.1, 0.3]", "'eval.skip_first' = [0, 5]");
    project.cb("run e.toml").refused(&["the same rows"]);
}

fn trials<'a>(report: &'a Report, run: &str) -> &'a [Value] {
    report.run(run)["trials"].as_array().unwrap()
}

#[test]
fn random_draws_keep_to_their_ranges_and_types_and_more_trials_run_only_the_new_ones() {
    let project = sweep_project(
        "forest",
        "{ method = 'random', trials = 3, params = { 'model.trees' = { low = 2, high = 9 }, \
         'model.row_share, model.feature_share' = { low = 0.1, high = 1, log = true } } }",
    );
    let first = project.run("--set seeds=0");
    project.edit("e.toml", "trials = 3", "trials = 5");
    let more = project.run("--set seeds=0");
    assert_eq!(more.ran("fit"), ["forest #4", "forest #5"]);
    assert_eq!(trials(&more, "forest")[..3], *trials(&first, "forest"));
    for params in trials(&more, "forest").iter().map(|trial| &trial["params"]) {
        assert!((2..=9).contains(&params["model.trees"].as_u64().unwrap()));
        assert!((0.1..1.0).contains(&params["model.row_share"].as_f64().unwrap()));
        assert_eq!(params["model.row_share"], params["model.feature_share"]);
    }
}

#[test]
fn a_small_space_gives_each_point_once() {
    let params = "params = { 'model.k' = [0.1, 0.10, 1, 1.0, 2] }";
    for method in ["'random'", "'tpe', startup = 1, window = 1"] {
        let project =
            sweep_project("elo", &format!("{{ method = {method}, trials = 9, {params} }}"));
        assert_eq!(trials(&project.run(""), "elo").len(), 3, "{method}");
    }
}

#[test]
fn tpe_with_pruning_is_the_same_at_any_jobs_and_its_winner_is_an_ordinary_fit() {
    let sweep = "{ method = 'tpe', trials = 6, startup = 3, window = 2, prune = { factor = 2 }, \
                 metric = 'log_loss', params.'train.lr' = { low = 1e-4, high = 0.1, log = true } }";
    let flags = "--set seeds=3 --set train.epochs=3 --set train.batch_size=8 --set model.width=8";
    let projects = [sweep_project("dkt", sweep), sweep_project("dkt", sweep)];
    assert_contains(&projects[0].cb("check e.toml").expect(0).stdout, &["3 more trials"]);
    let one = projects[0].run(&format!("{flags} --jobs 1"));
    assert_eq!(
        projects[1].run(&format!("{flags} --jobs 4")).reproducible_parts(),
        one.reproducible_parts()
    );
    let pruned: Vec<_> =
        trials(&one, "dkt").iter().filter(|trial| trial["status"] == "pruned").collect();
    assert!(!pruned.is_empty() && pruned.iter().all(|trial| trial["epochs"].as_u64() < Some(3)));
    assert_contains(&projects[0].logs(), &["resuming at epoch 2", "resuming at epoch 3"]);
    assert_eq!(projects[0].run(flags).json["steps"]["ran"], 0);

    let lr = &one.run("dkt")["selected"]["train.lr"];
    let plain = Project::with_quiz(&["dkt"]);
    let uninterrupted = plain.run(&format!("{flags} --set train.lr={lr}"));
    assert_eq!(uninterrupted.predictions("dkt"), one.predictions("dkt"));
}

#[test]
fn an_invalid_sweep_is_refused_before_anything_runs() {
    let lr = |range: &str| format!("method = 'tpe', trials = 20, params.'train.lr' = {range}");
    for (sweep, problem) in [
        (lr("{ low = 0, high = 1, log = true }"), "above 0"),
        (lr("{ low = 2, high = 1 }"), "below `high`"),
        (lr("{ low = 1, high = 2, lg = true }"), "did you mean `log`?"),
        (lr("[1, 2], params.'model.dropout' = { low = 0, high = 1 }"), "below 1"),
        (lr("[1, 2]").replace("20", "1000000000"), "over 10000 trials"),
        (lr("[1, 2]").replace("trials = 20,", ""), "`trials` is missing"),
        (lr("[1, 2], prune.factor = 1"), "2 or more"),
        ("params.data.max_learners = [5, 9]".into(), "the same rows"),
        ("trials = 3, params.'train.lr' = [1]".into(), "only for `random` and `tpe`"),
        ("params.'train.lr' = { low = 1, high = 2 }".into(), "not a range"),
        ("params.'train.lr, model.width' = [[1, 2, 3]]".into(), "expected 2 values"),
    ] {
        sweep_project("dkt", &format!("{{ {sweep} }}"))
            .cb("run e.toml")
            .refused(&["e.toml:", problem]);
    }
    let project = sweep_project("elo", "{ prune = true, params.'model.k' = [1] }");
    project.cb("run e.toml").refused(&["only networks"]);
}
