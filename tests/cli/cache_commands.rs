//! `cb cache`

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use crate::faults::{has_checkpoint, slow_project};
use crate::support::*;

#[test]
fn verify_finds_a_changed_byte_and_the_next_run_rebuilds_the_artifact() {
    let project = Project::with_quiz(&["elo"]);
    let before = project.run("").reproducible_parts();
    assert_contains(&project.cb("cache list").expect(0).stdout, &["prepare", "fit", "KiB"]);
    assert_contains(&project.cb("cache list --each").expect(0).stdout, &["elo, test"]);
    assert_contains(&project.cb("cache verify").expect(0).stdout, &["are intact"]);

    let mut files = project
        .cache_entries("artifacts")
        .into_iter()
        .map(|folder| folder.join("files/parameters"));
    let parameters = files.find(|file| file.exists()).unwrap();
    let mut bytes = fs::read(&parameters).unwrap();
    bytes[0] ^= 1;
    fs::write(&parameters, bytes).unwrap();
    assert_contains(
        &project.cb("cache verify").expect(1).stdout,
        &["fit elo: parameters has changed"],
    );
    project.cb("cache verify").expect(0);
    let again = project.run("");
    assert_eq!((again.ran("fit"), again.reproducible_parts()), (vec!["elo"], before));
}

#[test]
fn gc_deletes_unused_entries_and_replies_only_on_request() {
    let project = Project::with_quiz(&["elo", "pfa"]);
    project.run("");
    project.write("cache/replies-v1/log.jsonl", "paid for");
    let long_ago = SystemTime::now() - Duration::from_hours(24 * 31);
    for folder in project.cache_entries("artifacts") {
        File::open(folder).unwrap().set_modified(long_ago).unwrap();
    }
    project.run("--only elo");
    let all = project.cache_entries("artifacts").len();
    assert_contains(&project.cb("cache gc --all --dry-run").expect(0).stdout, &["Would free"]);
    assert_eq!(project.cache_entries("artifacts").len(), all);
    project.cb("cache gc").expect(0);
    assert_eq!(project.run("").ran("fit"), ["pfa"]);

    project.cb("cache gc --all --downloads").expect(0);
    assert!(
        project.cache_entries("artifacts").is_empty() && project.path("cache/replies-v1").exists()
    );
    project.cb("cache gc --replies").expect(0);
    assert!(!project.path("cache/replies-v1").exists());
}

#[test]
fn gc_keeps_what_a_running_command_uses() {
    let project = slow_project("");
    let mut coordinator = project.start("");
    eventually("a checkpoint", || has_checkpoint(&project));
    let signal = |signal| {
        project.processes("worker").into_iter().for_each(|worker| {
            rustix::process::kill_process(worker, signal).unwrap();
        })
    };
    signal(rustix::process::Signal::STOP);
    let before = project.cache_entries("artifacts");
    assert_contains(&project.cb("cache gc --all").expect(0).stdout, &["running commands use"]);
    assert!(project.cache_entries("artifacts") == before && has_checkpoint(&project));
    signal(rustix::process::Signal::CONT);
    assert!(coordinator.wait().unwrap().success());
}
