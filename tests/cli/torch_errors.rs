//! What the author of a PyTorch module is told about their mistakes.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;
use crate::torch::gru_project;

/// The stderr of a run that fails before any fit.
fn early_failure(edits: &[(&str, &str)]) -> String {
    let report = gru_project(edits).run_with_status("", 1);
    assert!(!report.outcome.stderr.contains("  fit "), "{}", report.outcome.stderr);
    report.outcome.stderr
}

#[test]
fn a_bad_module_setting_is_refused_with_its_line() {
    let project = gru_project(&[]);
    project.cb("check e.toml --set model.module=net.py").refused(&["expected FILE.py:CLASS"]);
    project.cb("check e.toml --set model.module=no.py:Net").refused(&["no.py does not exist"]);
    project.cb("run e.toml --set model.python=no-python").refused(&["cannot start `no-python`"]);
}

#[test]
fn an_interpreter_without_pytorch_is_refused_before_the_data_is_read() {
    let project = gru_project(&[]);
    project.write("bare", "#!/bin/sh\nexec python3 -I -S \"$@\"");
    fs::set_permissions(project.path("bare"), fs::Permissions::from_mode(0o755)).unwrap();
    let outcome = project.cb("run e.toml --set model.python=./bare");
    outcome.refused(&["cannot run a PyTorch module", "no module torch", "pip install torch"]);
    assert!(project.cache_entries("artifacts").is_empty());
}

#[test]
#[ignore = "needs PyTorch"]
fn settings_that_do_not_fit_the_module_stop_the_command() {
    let project = gru_project(&[]);
    project.write("e.toml", project.read("e.toml") + &runs(&["dkt"]));
    let outcome = project.cb("run e.toml --only net --set model.params.widht=3");
    outcome.refused(&["net: `model.params.widht`: unknown parameter", "did you mean `width`?"]);
    project.edit("e.toml", "net.py:Net", "net.py:Nett");
    let outcome = project.cb("run e.toml").expect(2);
    assert_contains(&outcome.stderr, &["no class `Nett`", "did you mean `Net`?"]);
    assert!(!outcome.stderr.contains("  fit "));
}

#[test]
#[ignore = "needs PyTorch"]
fn an_exception_shows_the_users_frames_and_none_of_ours() {
    let stderr = early_failure(&[("batch.correct", "batch.corect")]);
    let (_, traceback) = stderr.split_once("Traceback (most recent call last):\n").unwrap();
    assert_contains(traceback.lines().next().unwrap(), &["net.py\", line 17, in forward"]);
    assert_contains(traceback, &["AttributeError: the batch has no `corect`; it has"]);
    assert!(!traceback.contains("<string>") && !traceback.contains("_call_impl"), "{traceback}");
}

#[test]
#[ignore = "needs PyTorch"]
fn a_wrong_shape_a_nan_and_a_crash_each_have_their_message() {
    let returning = |value: &str| early_failure(&[("return logits", &format!("return {value}"))]);
    assert_contains(&returning("logits[:, 1:]"), &["shape [4, 19]", "[batch, time] = [4, 20]"]);
    assert_contains(&returning("logits, state"), &["returned a value of type tuple"]);
    assert_contains(&returning("logits.log()"), &["the training loss is NaN"]);
    assert_contains(&returning("__import__('os').abort()"), &["Python ended", "SIGABRT"]);
}

#[test]
#[ignore = "needs PyTorch"]
fn probabilities_in_place_of_logits_are_warned_about() {
    let project = gru_project(&[("return logits", "return logits.sigmoid()")]);
    assert_contains(&project.run("").outcome.stderr, &["seems to return probabilities"]);
}

#[test]
#[ignore = "needs PyTorch"]
fn state_that_training_changes_and_does_not_save_fails_the_run() {
    let drifting = "self.shift = getattr(self, 'shift', 0.0) + 0.1 * self.training\n        \
                    return logits + self.shift";
    let report = gru_project(&[("return logits", drifting)]).run_with_status("", 1);
    assert_contains(&report.outcome.stderr, &["not the one that was trained", "register_buffer"]);
}

#[test]
#[ignore = "needs PyTorch"]
fn dropout_that_is_left_on_is_named_as_randomness() {
    let project = gru_project(&[("return logits", "return F.dropout(logits, 0.5)")]);
    let reason = project.run_with_status("", 1).run("net")["reason"].to_string();
    assert!(reason.contains("random") && !reason.contains("another learner"), "{reason}");
}
