//! `tune`, and the search spaces that the kinds ship.

use serde_json::{Value, json};

use crate::models::trained_kinds;
use crate::support::*;

#[test]
fn every_kind_with_settings_has_a_valid_space_that_begins_with_its_defaults() {
    let mut kinds = trained_kinds();
    kinds.retain(|kind| kind != "concept_mean");
    kinds.push("species_classifier".into());
    let project = Project::with_quiz(&Vec::from_iter(kinds.iter().map(String::as_str)));
    let plain = project.cb("check e.toml").expect(0).stdout;
    project.write("e.toml", format!("tune = 5\n{}", project.read("e.toml")));
    let tuned = project.cb("check e.toml").expect(0).stdout;
    for kind in &kinds {
        let section = |text: &str| {
            text.split("\n\n").find(|it| it.starts_with(&format!("{kind}: "))).unwrap().to_owned()
        };
        let section_of_trials = section(&tuned);
        let trials = section_of_trials
            .lines()
            .filter_map(|line| line.strip_prefix("  trial ")?.strip_suffix(": to run"));
        let trials: Vec<Value> = trials.map(|trial| serde_json::from_str(trial).unwrap()).collect();
        // `fsrs` has only two settings to try.
        assert_eq!(trials.len(), if kind == "fsrs" { 2 } else { 5 }, "{kind}");
        for (key, value) in
            trials[0].as_object().unwrap().iter().filter(|(_, value)| !value.is_null())
        {
            assert_contains(&section(&plain), &[&format!("  {key} = {value} ")]);
        }
    }
}

#[test]
fn every_run_gets_the_budget_and_keeps_what_the_user_has_set() {
    let project = Project::with_quiz(&["elo", "dkt", "concept_mean", "pfa"]);
    project.edit(
        "e.toml",
        "kind = \"dkt\"",
        "kind = 'dkt'\nset.model.width = 8\nsweep.params.'model.history' = [5, 10]",
    );
    project.edit("e.toml", "kind = \"pfa\"", "kind = 'pfa'\ntune = 0");
    let plain = project.run("--only elo");
    project.write("e.toml", format!("tune = 12\n{}", project.read("e.toml")));
    let report = project.run("");
    let trials = |name| report.run(name)["trials"].as_array().unwrap();
    assert_eq!(
        ["elo", "dkt", "concept_mean", "pfa"].map(|name| trials(name).len()),
        [12, 12, 0, 0]
    );
    assert_eq!(trials("elo")[0]["params"], json!({ "model.k": 0.4, "model.decay": 0.05 }));
    assert_eq!(trials("elo")[0]["val"], plain.val("elo", "auc"));
    assert!(trials("dkt").iter().any(|trial| trial["status"] == "pruned"));
    let dkt = report.run("dkt");
    assert!(dkt["config"]["model.width"] == 8 && dkt["search_space"].get("model.width").is_none());
    assert_eq!(dkt["search_space"]["model.history"], json!([5, 10]));
    assert_contains(&report.outcome.stdout, &["(12 trials)", "of them pruned"]);
    assert_contains(&project.read("out/tables/settings.tex"), &["elo: trials & 12", "model.decay"]);
}

#[test]
fn a_winner_on_the_edge_of_its_space_is_named() {
    let project = Project::with_quiz(&["elo"]);
    project.write("e.toml", project.read("e.toml") + "sweep.params.'model.k' = [1e-4, 1e-3, 0.3]");
    let report = project.run("");
    assert_eq!(report.run("elo")["on_edge"], json!(["model.k"]));
    assert_contains(&report.outcome.stdout, &["on the edge of the search space: model.k"]);
    project.edit("e.toml", "0.3]", "0.3, 1e4]");
    assert_eq!(project.run("").run("elo")["on_edge"], Value::Null);
}
