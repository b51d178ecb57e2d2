//! `--message-format json`

use serde_json::{Value, json};

use crate::support::*;

fn messages(project: &Project, flags: &str, status: i32) -> Vec<Value> {
    let outcome = project.cb(&format!("run e.toml --out out --message-format json {flags}"));
    let Outcome { stdout, stderr, .. } = outcome.expect(status);
    assert_eq!(stderr, "");
    stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn of_type<'a>(messages: &'a [Value], name: &str) -> Vec<&'a Value> {
    messages.iter().filter(|message| message["type"] == name).collect()
}

#[test]
fn a_run_reports_its_jobs_its_warnings_and_its_folder() {
    let project = Project::with_quiz(&["dkt"]);
    let all = messages(&project, r#"--set report.metrics=["auc","mc_accuracy"]"#, 0);
    assert!(of_type(&all, "progress").iter().any(|message| message["job"] == "fit dkt"));
    assert_contains(&of_type(&all, "warning")[0].to_string(), &["mc_accuracy"]);
    assert_eq!(all.last().unwrap(), &json!({ "type": "finished", "out": "out", "status": 0 }));
}

#[test]
fn an_error_names_no_folder() {
    let all = messages(&Project::with_quiz(&["elo"]), "--set data.fodl=1", 2);
    assert_contains(&of_type(&all, "error")[0].to_string(), &["did you mean `fold`"]);
    assert_eq!(all.last().unwrap(), &json!({ "type": "finished", "out": null, "status": 2 }));
}
