//! The commands of `docs/guides.md`, as a reader would type them.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::support::*;

/// Runs the commands of the guides whose headings pass the test, in one shell.
pub fn follow(is_wanted: impl Fn(&str) -> bool) -> (Project, String) {
    let page = fs::read_to_string(repo_path("docs/guides.md")).unwrap();
    let guides = page.split("\n## ").filter(|guide| is_wanted(guide.lines().next().unwrap()));
    let blocks = guides.flat_map(|guide| guide.split("```sh\n").skip(1));
    let script = String::from_iter(blocks.map(|rest| rest.split_once("```").unwrap().0));
    let project = Project::new();
    let folder = Path::new(env!("CARGO_BIN_EXE_cb")).parent().unwrap();
    let mut shell = Command::new("bash");
    shell.args(["-eu", "-c", &script]).current_dir(project.path(""));
    shell.env("PATH", format!("{}:{}", folder.display(), env::var("PATH").unwrap()));
    shell.env("CB_CACHE_DIR", project.path("cache")).env_remove("MLFLOW_TRACKING_URI");

    let Outcome { stdout, stderr, .. } = Outcome::from(shell.output().unwrap()).expect(0);
    assert!(!stdout.contains("warning") && !stderr.contains("warning"), "{stdout}\n{stderr}");
    (project, stdout)
}

/// `slurm.rs` follows the last one.
#[test]
#[ignore = "needs pandas and pyarrow"]
fn the_guides_run_without_a_warning() {
    let (project, stdout) = follow(|heading| heading != "A cluster");
    assert_contains(&stdout, &["Running mean", "dkt", "No leak found", "content/index.html"]);
    assert_eq!(project.read("next.csv").lines().count(), 4);
}

#[test]
fn every_link_in_the_manual_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    let pages = fs::read_dir(repo_path("docs")).unwrap().map(|entry| entry.unwrap().path());
    let others =
        ["README.md", "CHANGELOG.md", "benches/README.md"].map(|name| repo_path(name).into());
    for page in pages.filter(|page| page.extension().is_some_and(|end| end == "md")).chain(others) {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
        for link in links.filter(|link| !link.starts_with("http")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = |text: String| {
                text.lines().any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            let is_found = if heading.is_empty() {
                target.exists()
            } else {
                fs::read_to_string(target).is_ok_and(has_heading)
            };
            assert!(is_found, "{}: {link}", page.display());
        }
    }
}
