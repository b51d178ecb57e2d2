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
fn probabilities_and_unlisted_data_files_are_warned_about() {
    let edits =
        [("return logits", "return logits.sigmoid()"), ("class Net", "open('q.txt')\nclass Net")];
    let project = gru_project(&edits);
    project.write("q.txt", "");
    let stderr = project.run("").outcome.stderr;
    assert_contains(
        &stderr,
        &["seems to return probabilities", "reads q.txt; list it in `model.files`"],
    );
    assert!(!project.run("--set model.files=['q.txt']").outcome.stderr.contains("reads q.txt"));
}

#[test]
#[ignore = "needs PyTorch"]
fn a_file_that_is_first_imported_late_in_training_must_be_listed() {
    let late = "self.calls = getattr(self, 'calls', 0) + self.training\n        \
                if self.calls > 2:\n            import late\n        return logits";
    let project = gru_project(&[("return logits", late)]);
    project.write("late.py", "x = 1");
    let stderr = project.run_with_status("", 1).outcome.stderr;
    assert_contains(&stderr, &["late.py", "list it in `model.files`"]);
    project.run("--set model.files=['late.py']");
}
