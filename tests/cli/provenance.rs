//! A result says where it came from, and claims no more than was tested.

use crate::support::*;

#[test]
fn a_run_without_a_name_takes_the_kind_that_it_ran() {
    let project = Project::with_quiz(&[]);
    project.write("e.toml", project.read("e.toml") + "[[run]]\nset.model.kind = 'concept_mean'");
    assert_eq!(project.run("--set model.kind=pfa").runs()[0]["name"], "pfa");
}

#[test]
fn a_saved_model_reports_its_own_training_on_other_data() {
    let project = Project::with_quiz(&["elo"]);
    let trained = project.run("--set model.k=0.9");
    project.write("quiz.csv", quiz(100, 15, true));
    project.write("elo.toml", QUIZ.replace("set.", "") + "[model]\nkind = 'elo'");
    let eval = "eval --experiment_config elo.toml --model out/models/elo --out other";
    let outcome = project.cb(eval).expect(0);
    let other = project.report("other", outcome);
    assert_eq!(other.runs()[0]["config"]["model.k"], 0.9);
    assert_eq!((other.rows()[0], other.rows()[2]), (trained.rows()[0], 300));
}

#[test]
fn no_tie_is_marked_where_one_learner_allows_no_test() {
    let project = Project::with_quiz(&["elo", "random"]);
    project.write("quiz.csv", quiz(5, 200, true));
    let has_tie =
        |text: &str| text.lines().any(|line| line.starts_with("random") && line.contains('~'));
    assert!(!has_tie(&project.run("").outcome.stdout));
    assert!(
        !project.read("out/table.md").contains(" *0.")
            && !project.read("out/table.tex").contains("\\underline{0")
    );
}

#[test]
fn a_note_in_latex_has_no_bare_percent_sign() {
    let project = Project::with_quiz(&["elo"]);
    project.write(
        "e.toml",
        project.read("e.toml") + "[[dataset]]\nname = 'a'\n[[dataset]]\nname = 'b'",
    );
    project.cb("run e.toml --out out --set eval.observed=0.2").expect(0);
    let table = project.read("out/table.tex");
    assert_contains(&table, &[r"20\%"]);
    let mut lines = table.lines().filter(|line| !line.starts_with('%'));
    assert!(lines.all(|line| !line.replace(r"\%", "").contains('%')), "{table}");
}
