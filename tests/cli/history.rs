//! `cb history`, `cb diff`, and why `cb check` expects a fit.

use crate::support::*;

#[test]
fn a_rerun_keeps_what_it_replaces_and_the_differences_are_named() {
    let project = Project::with_quiz(&["elo", "concept_mean"]);
    let first = project.run("").test("elo", "auc");
    project.run("");
    assert!(!project.cb("history out").expect(0).stdout.contains("out@"));

    project.edit("e.toml", "kind = \"elo\"", "kind = 'elo'\nset.model.k = 2");
    let check = project.cb("check e.toml").expect(0).stdout;
    assert_contains(&check, &["since it last ran, model.k: 0.4 -> 2.0", "concept_mean: cached"]);
    let second = project.run("").test("elo", "auc");
    flip_first_answer(&project, "u0");
    assert_contains(
        &project.cb("check e.toml").stdout,
        &["since it last ran, quiz.csv has changed"],
    );
    project.run("");
    project.run("");

    let history = project.cb("history out").expect(0).stdout;
    assert_contains(
        &history,
        &["out@1: 20", "out@2: ", "out (now): ", &format!("{first:.4}"), &format!("{second:.4}")],
    );
    assert!(!history.contains("out@3"));
    let diff = project.cb("diff out@1 out@2").expect(0).stdout;
    assert_contains(
        &diff,
        &[&format!("elo: AUC: {first:.4} -> {second:.4}"), "elo: model.k: 0.4 -> 2.0"],
    );
    assert!(!diff.contains("concept_mean") && !diff.contains("Data"), "{diff}");
    let diff = project.cb("diff out@2 out/results.json").expect(0).stdout;
    assert_contains(&diff, &["the train rows differ", "elo, concept_mean: quiz.csv differs"]);
    assert_contains(&project.cb("diff out out").expect(0).stdout, &["are the same"]);
    project.cb("diff out@7 out").refused(&["no earlier results number 7"]);
    project.cb("history nowhere").refused(&["has no results.json"]);
}

#[test]
#[ignore = "needs PyTorch"]
fn a_change_to_the_users_code_is_shown_line_by_line() {
    let project = crate::torch::gru_project(&[]);
    project.run("");
    project.edit("net.py", ".sum(-1)", ".mean(-1)");
    assert_contains(&project.cb("check e.toml").expect(0).stdout, &["net.py has changed"]);
    project.run("");
    let diff = project.cb("diff out@1 out").expect(0).stdout;
    assert_contains(&diff, &["net.py differs", "\n-        logits", "concept)).mean(-1)"]);
}
