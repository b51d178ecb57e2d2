//! A results folder is the old one or the new one, and `cb` changes only its own files in it.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::support::*;

const BENCHMARK: &str =
    "[[dataset]]\nname = 'a'\n[[dataset]]\nname = 'b'\nset.data.path = 'b.csv'\n";

fn benchmark() -> Project {
    let project = Project::with_quiz(&["elo"]);
    project.write("b.csv", quiz(30, 10, true));
    project.write("e.toml", project.read("e.toml") + BENCHMARK);
    project
}

fn read_json(project: &Project, file: &str) -> Value {
    serde_json::from_str(&project.read(file)).unwrap()
}

#[test]
fn a_file_of_the_user_is_never_replaced_or_removed() {
    let project = Project::with_quiz(&["elo"]);
    project.write("out/table.md", "mine");
    project.cb("run e.toml --out out").refused(&["table.md was not written by cb"]);
    assert_eq!(project.read("out/table.md"), "mine");

    let project = benchmark();
    let own = ["out/results.json", "out/a/models/notes.txt", "out/a/charts/mine.svg"];
    own.iter().for_each(|file| project.write(file, "mine"));
    for flags in ["", "--set model.kind=pfa"] {
        project.cb(&format!("run e.toml --out out {flags}")).expect(0);
        assert!(own.iter().all(|file| project.read(file) == "mine"));
    }
}

#[test]
fn no_link_is_followed_out_of_the_folder() {
    let project = Project::with_quiz(&["elo"]);
    project.run("");
    fs::rename(project.path("out/predictions"), project.path("elsewhere")).unwrap();
    symlink(project.path("elsewhere"), project.path("out/predictions")).unwrap();
    let before = files_in(&project, "elsewhere");
    project.cb("run e.toml --out out --set model.k=0.9").refused(&["predictions is a link"]);
    assert_eq!(files_in(&project, "elsewhere"), before);
}

#[test]
fn stale_outputs_go_and_an_edited_one_is_kept() {
    let project = Project::with_quiz(&["elo", "pfa"]);
    project.run("");
    project.write("out/table.tex", "my caption");
    project.edit("e.toml", &runs(&["pfa"]), "");
    assert_contains(&project.run("").outcome.stderr, &["table.edited.tex"]);
    assert_eq!(project.read("out/table.edited.tex"), "my caption");
    for folder in ["models", "predictions", "analysis"] {
        assert!(!project.path(format!("out/{folder}/pfa")).exists(), "{folder}");
    }
}

#[test]
fn a_folder_without_a_list_of_its_files_is_recognised() {
    let project = Project::with_quiz(&["elo", "pfa"]);
    project.run("");
    fs::remove_dir_all(project.path("out/.cb")).unwrap();
    project.write("out/models/pfa/notes.txt", "mine");
    project.edit("e.toml", &runs(&["pfa"]), "");
    project.run("--set model.k=0.9");
    assert_eq!(Vec::from_iter(files_in(&project, "out/models/pfa").into_values()), [b"mine"]);
}

#[test]
fn only_keeps_the_other_scores_while_they_hold() {
    let project = Project::with_quiz(&["elo", "pfa"]);
    let whole = project.run("");
    let (pfa, predictions) = (whole.run("pfa"), whole.predictions("pfa"));
    let partial = project.run("--only elo --set model.k=0.9");
    assert_eq!(
        (&partial.run("pfa")["test"], partial.predictions("pfa")),
        (&pfa["test"], predictions)
    );
    assert_ne!(partial.run("elo")["test"], whole.run("elo")["test"]);

    flip_first_answer(&project, "u0");
    assert_eq!(project.run("--only elo").runs().len(), 1);
    assert!(!project.path("out/predictions/pfa").exists());
}

#[test]
fn a_data_set_that_is_left_out_or_missing_keeps_its_scores() {
    let project = benchmark();
    project.cb("run e.toml --out out").expect(0);
    let scores = || read_json(&project, "out/b/results.json")["runs"][0]["test"].take();
    let (before, table) = (scores(), project.read("out/results.csv"));
    project.cb("run e.toml --out out --dataset a").expect(0);
    assert_eq!((scores(), project.read("out/results.csv")), (before.clone(), table));
    fs::remove_file(project.path("b.csv")).unwrap();
    assert_contains(&project.cb("run e.toml --out out").stderr, &["b.csv"]);
    assert_eq!(scores(), before);
}

#[test]
fn a_combined_report_outlives_its_sources_and_names_each_commit() {
    let project = Project::with_quiz(&["elo", "pfa"]);
    let git = |arguments: &str| {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]);
        let output = git.args(arguments.split(' ')).current_dir(project.path("")).output();
        Outcome::from(output.unwrap()).expect(0).stdout.trim().to_owned()
    };
    let commit_of = |run: &str| {
        project.cb(&format!("run e.toml --only {run} --out {run}")).expect(0);
        let results = read_json(&project, &format!("{run}/results.json"));
        results["provenance"]["commit"].as_str().unwrap().to_owned()
    };
    git("init -q");
    git("commit -q --allow-empty -m first");
    let untracked = commit_of("elo");
    assert_eq!(untracked, git("rev-parse HEAD") + "-dirty");
    git("add e.toml");
    git("commit -q -m second");
    let clean = commit_of("pfa");
    assert_eq!(clean, git("rev-parse HEAD"));

    project.cb("report elo pfa --out both").expect(0);
    assert_contains(&project.read("both/index.html"), &[&untracked, &clean]);
    let table = project.read("both/table.md");
    project.cb("run e.toml --only elo --out elo --set model.k=5").expect(0);
    fs::remove_dir_all(project.path("pfa")).unwrap();
    project.cb("report both").expect(0);
    assert_eq!(project.read("both/table.md"), table);
}

/// The content of each file in a folder, by its path from there.
fn files_in(project: &Project, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
    let root = project.path(folder);
    let found = Command::new("find").args([".", "-type", "f"]).current_dir(&root).output();
    let names = found.map(|found| Outcome::from(found).stdout).unwrap_or_default();
    names.lines().map(|name| (name.into(), fs::read(root.join(name)).unwrap())).collect()
}

#[test]
#[ignore = "needs strace"]
fn a_kill_at_any_change_to_the_folder_leaves_it_old_new_or_refused() {
    let project = Project::with_quiz(&["elo"]);
    let state = || (project.read("out/table.md"), files_in(&project, "out/predictions"));
    let flags = ["--set model.k=0.1", "--set model.k=0.9"];
    let states = flags.map(|flags| (project.run(flags), state()).1);
    let mut refusals = 0;
    for calls in ["rename,renameat,renameat2", "unlink,unlinkat"] {
        for count in 1.. {
            project.run(flags[0]);
            let cb = project.command(&format!("run e.toml --out out {}", flags[1]));
            let mut strace = Command::new("strace");
            strace.args(["-f", "-o", "/dev/null", "-e"]);
            strace.arg(format!("inject={calls}:signal=KILL:when={count}"));
            strace.arg(cb.get_program()).args(cb.get_args()).current_dir(project.path(""));
            strace.envs(cb.get_envs().filter_map(|(name, value)| Some((name, value?))));
            if strace.output().unwrap().status.success() {
                break;
            }
            let read = project.cb(&format!("report out --out copy-{calls}-{count}"));
            if read.stderr.contains("incomplete") {
                refusals += 1;
            } else {
                assert!(states.contains(&state()), "{calls} {count}: {}", read.stderr);
            }
        }
    }
    assert!(refusals > 0);
}
