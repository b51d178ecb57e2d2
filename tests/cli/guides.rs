//! The commands of `docs/guides.md`, as a reader would type them.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::support::*;

#[test]
#[ignore = "needs pandas and pyarrow"]
fn the_guides_run_without_a_warning() {
    let page = fs::read_to_string(repo_path("docs/guides.md")).unwrap();
    let (guides, _) = page.split_once("## A cluster").unwrap();
    let blocks = guides.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let project = Project::new();
    let folder = Path::new(env!("CARGO_BIN_EXE_cb")).parent().unwrap();
    let mut shell = Command::new("bash");
    shell.args(["-eu", "-c", &String::from_iter(blocks)]).current_dir(project.path(""));
    shell.env("PATH", format!("{}:{}", folder.display(), env::var("PATH").unwrap()));
    shell.env("CB_CACHE_DIR", project.path("cache")).env_remove("MLFLOW_TRACKING_URI");

    let Outcome { stdout, stderr, .. } = Outcome::from(shell.output().unwrap()).expect(0);
    assert_contains(&stdout, &["Running mean", "dkt", "No leak found"]);
    assert!(!stdout.contains("warning") && !stderr.contains("warning"), "{stdout}\n{stderr}");
    assert_eq!(project.read("next.csv").lines().count(), 4);
}
