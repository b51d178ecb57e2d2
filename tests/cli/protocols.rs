//! Rotating folds, groups, `vary` and other windows.

use std::collections::BTreeSet;

use serde_json::json;

use crate::properties::recompute;
use crate::support::*;

fn with_top(project: &Project, keys: &str) {
    project.write("e.toml", format!("{keys}\n{}", project.read("e.toml")));
}

#[test]
fn rotating_folds_test_every_learner_once_and_are_scored_together() {
    let project = Project::with_quiz(&["elo", "confusion_prior"]);
    assert_contains(&project.run("").outcome.stdout, &["data.rotate = true tests all 40"]);
    let report = project.run("--set data.rotate=true --set seeds=[0,1]");
    assert_eq!(report.rows(), [360, 120, 600]);
    for name in ["elo", "confusion_prior"] {
        let files = report.run(name)["predictions"].as_array().unwrap().iter().step_by(2);
        let rows =
            Vec::from_iter(files.flat_map(|file| {
                read_predictions(&project.path("out").join(file.as_str().unwrap()))
            }));
        assert_eq!(
            BTreeSet::from_iter(rows.iter().map(|row| (&row.learner, row.position))).len(),
            600
        );
        assert_eq!((rows.len(), &report.run(name)["audit"]), (600, &json!("causal")));
        assert!((report.test(name, "auc") - recompute("auc", &rows)).abs() < 1e-9);
    }
    assert!(report.test("confusion_prior", "mc_accuracy") > 0.4);
    assert_contains(&project.read("out/table.tex"), &["(rotating folds)", r"$\pm$0.0000"]);

    let sample =
        project.run("--set data.rotate=true --set data.max_learners=12 --set data.folds=3");
    assert_eq!(sample.rows(), [60, 60, 180]);
    let refusal = |flags| project.cb(&format!("run e.toml --set data.rotate=true --set {flags}"));
    refusal("data.fold=1").refused(&["uses every fold"]);
    refusal("data.split=time").refused(&["has no folds"]);
    refusal("data.folds=41").refused(&["41 folds need as many learners"]);
    refusal("eval.max_rows=9").refused(&["scores every row"]);
}

#[test]
fn groups_are_scored_and_compared_and_no_model_reads_them() {
    let project = Project::with_quiz(&["logistic"]);
    let quiz = quiz(200, 20, true);
    // The answers of the group `=B` are replaced by a pattern that no feature shows.
    let line = |(index, line): (usize, &str)| {
        let mut cells = Vec::from_iter(line.split(','));
        let group = ["A", "=B"][index / 20 % 2];
        if group == "=B" {
            cells[4] = cells[3].split('|').nth(index * index / 7 % 3).unwrap();
        }
        format!("{},{group},{}\n", cells.join(","), ["x", "y", ""][index / 100 % 3])
    };
    let lines = String::from_iter(quiz.lines().skip(1).enumerate().map(line));
    project.write("quiz.csv", format!("who,step,bird,shown,picked,part,gender,school\n{lines}"));
    let plain = project.run("").predictions("logistic");
    let report = project.run("--set data.columns.groups=['gender','school']");
    assert!(report.ran("fit").is_empty() && report.predictions("logistic") == plain);

    let run = report.run("logistic");
    let in_group = |row: &Predicted| row.learner[1..].parse::<usize>().unwrap() % 2 == 0;
    let (rows, group) =
        (Vec::from_iter(plain.into_iter().filter(in_group)), &run["slices"]["gender"]["A"]);
    let [mean, low, high] =
        [&group["auc"]["mean"], &group["auc"]["ci95"][0], &group["auc"]["ci95"][1]]
            .map(|it| it.as_f64().unwrap());
    assert!((mean - recompute("auc", &rows)).abs() < 1e-9 && low < mean && mean < high);
    assert_eq!((&group["rows"], &group["learners"]), (&json!(400), &json!(20)));
    assert!(run["gaps"]["gender"]["auc"]["p"].as_f64().unwrap() < 0.01);
    assert!(run["gaps"]["school"]["auc"]["p"].as_f64().unwrap() > 0.05);
    assert_eq!(run["slices"]["school"]["unknown"]["learners"], 13);
    assert_contains(
        &project.read("out/slices.csv"),
        &["auc_gap_p", "\nlogistic,causal,false,,gender,'=B,400,20,"],
    );
    assert_contains(&project.read("out/tables/slice-gender.tex"), &["permutation test", "ECE"]);

    project.write("new.csv", quiz);
    project.cb("predict --model out --input new.csv --output new.parquet").expect(0);
    project.cb("run e.toml --set data.columns.groups=sex").refused(&["`sex`"]);
}

#[test]
fn slices_tell_new_learners_and_items_and_long_pauses() {
    let report = crate::splits::dated()
        .run("--set data.split=date --set data.cutoffs=[2024-03-10,2024-03-12]");
    let rows = |slice: &str, group: &str| {
        report.run("concept_mean")["slices"][slice][group]["rows"].as_u64().unwrap()
    };
    // Nine learners begin before the 10th, and the first of them has seen nine items by then.
    assert_eq!([rows("New learners", "new"), rows("New learners", "returning")], [217, 117]);
    assert_eq!(rows("New items", "new"), 217);
    assert_eq!(rows("First answers", "1st"), 9);
    assert_eq!(rows("Time since last practice", "longer"), 199);
}

#[test]
fn each_varied_value_is_a_run_that_is_compared_with_the_baseline_at_that_value() {
    let project = Project::with_quiz(&["elo", "concept_mean"]);
    with_top(&project, "baseline = 'concept_mean'\nvary.'data.train_learners' = [1, 24]");
    project.edit("e.toml", "kind = \"elo\"", "kind = \"elo\"\nvary.model.k = [0.1, 0.5]");
    let report = project.run("");
    assert_eq!((report.runs().len(), report.rows()[0], report.warnings().as_str()), (6, 360, "[]"));
    let run = report.run("elo (train_learners = 24, k = 0.5)");
    assert_eq!(run["varied"], json!({ "data.train_learners": 24, "model.k": 0.5 }));
    assert_eq!(run["versus_baseline"]["auc"]["against"], "concept_mean (train_learners = 24)");
    let chart = project.read("out/charts/vary-data-train-learners-auc.svg");
    assert_contains(&chart, &[">elo, model.k = 0.5<", ">concept_mean<", ">data.train_learners<"]);
    assert_eq!(project.run("--only elo").runs().len(), 6);

    project.edit("e.toml", "[0.1, 0.5]", "{ low = 0.1, high = 0.5 }");
    project.cb("run e.toml").refused(&["a list of values, not a range"]);
    project.edit("e.toml", "vary.model.k = { low = 0.1, high = 0.5 }", "vary.'train.lr' = [0.1]");
    project.cb("run e.toml").refused(&["`elo` does not read `train.lr`"]);
}

#[test]
fn each_draw_trains_on_other_learners_and_scores_the_same_rows() {
    let project = Project::with_quiz(&["concept_mean"]);
    with_top(&project, "vary.'data.draw' = [0, 1]");
    let report = project.run("--set data.train_learners=5");
    let [first, second] = report.runs() else { panic!("expected two runs") };
    assert_eq!(first["test_set"], second["test_set"]);
    assert_ne!(first["test"]["log_loss"], second["test"]["log_loss"]);
}

#[test]
fn another_window_at_test_time_retrains_nothing_and_is_labelled() {
    let project = Project::with_quiz(&["dkt", "simplekt", "tracer", "sakt", "elo"]);
    project.write(
        "e.toml",
        project.read("e.toml").replace("set.model.kind", "set.model.history = 4\nset.model.kind"),
    );
    project.edit(
        "e.toml",
        "set.model.history = 4\nset.model.kind = \"elo\"",
        "set.model.kind = 'elo'",
    );
    let (kinds, short) = (["dkt", "simplekt", "tracer"], project.run(""));
    let before = kinds.map(|kind| short.predictions(kind));
    let long = project.run("--set eval.history=12");
    for (kind, before) in kinds.into_iter().zip(before) {
        let after = long.predictions(kind);
        assert!(
            (after[3].p_correct - before[3].p_correct).abs() < 1e-6 && after != before,
            "{kind}"
        );
    }
    assert!(long.ran("fit").is_empty() && long.run("elo")["test"] == short.run("elo")["test"]);
    assert_eq!(
        (&long.run("dkt")["audit"], &long.run("sakt")["status"]),
        (&json!("causal"), &json!("skipped"))
    );
    assert_contains(&project.read("out/table.md"), &["| dkt (test window of 12) |", "| elo |"]);
    assert_contains(&project.read("out/models/dkt/fold-0-seed-0/model.json"), &["\"history\": 12"]);
}
