//! Recovery from kills, interrupts and a full disk.

use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use rand::RngExt;
use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

/// A project whose network has dropout, and trains for long enough to be interrupted.
pub fn slow_project(extra: &str) -> Project {
    let project = Project::new();
    project.write("quiz.csv", quiz(200, 30, true));
    let train = "[set.train]\nepochs = 12\npatience = 12\nbatch_size = 2";
    project.write("e.toml", format!("{QUIZ}\n{train}\n{}{extra}", runs(&["dkt"])));
    project
}

pub fn has_checkpoint(project: &Project) -> bool {
    project.cache_entries("checkpoints").iter().any(|file| file.extension().is_none())
}

#[test]
fn a_sweep_killed_at_twenty_random_moments_matches_an_uninterrupted_one() {
    let sweep = "sweep = { method = 'tpe', trials = 8, startup = 4, window = 2, prune.factor = 2, \
                 params.'train.lr' = { low = 1e-3, high = 0.03, log = true } }";
    let (reference, project) = (slow_project(sweep), slow_project(sweep));
    let expected = reference.run("--jobs 2");

    // Moments are counted in lines of the jobs' logs, so that they are spread over the work on a
    // machine of any speed.
    let lines = |project: &Project| project.logs().lines().count();
    let (mut rng, stride) = (rng(1), lines(&reference) / 20);
    for round in 0..20 {
        let goal = lines(&project) + rng.random_range(1..stride);
        let mut coordinator = project.start("--jobs 2");
        eventually("progress", || {
            assert!(coordinator.try_wait().unwrap().is_none(), "it ended before kill {round}");
            lines(&project) >= goal
        });
        sleep(Duration::from_millis(rng.random_range(0..250)));
        coordinator.kill().unwrap();
        coordinator.wait().unwrap();
        eventually("the workers to end", || project.processes("worker").is_empty());
    }
    let last = project.run("--jobs 2");
    assert_eq!(last.reproducible_parts(), expected.reproducible_parts());

    let printed = project.read("stderr.txt") + &last.outcome.stderr;
    let mut fits: Vec<_> =
        printed.lines().filter_map(|line| line.split_once("s  fit ")).map(|fit| fit.1).collect();
    let finished = fits.len();
    fits.sort_unstable();
    fits.dedup();
    assert!(fits.len() == finished && finished >= 8, "{printed}");
}

#[test]
fn after_ctrl_c_or_a_killed_worker_training_resumes_from_its_checkpoint() {
    let (reference, project) = (slow_project(""), slow_project(""));
    let mut coordinator = project.start("");
    eventually("an epoch", || project.logs().contains("epoch 1:"));
    kill_process(Pid::from_child(&coordinator), Signal::INT).unwrap();
    assert_eq!(coordinator.wait().unwrap().code(), Some(130));
    assert_contains(&project.read("stderr.txt"), &["run the same command"]);
    assert!(has_checkpoint(&project) && project.processes("worker").is_empty());
    assert!(!project.path("out/results.json").exists());

    let mut coordinator = project.start("");
    eventually("more epochs", || project.logs().contains("epoch 5:"));
    // A worker is forked from the process that has loaded the libraries.
    let processes = project.processes("worker");
    let is_forked = |pid: &&Pid| {
        let status = std::fs::read_to_string(format!("/proc/{}/status", pid.as_raw_nonzero()));
        !status.unwrap().contains(&format!("PPid:\t{}\n", coordinator.id()))
    };
    let worker = *processes.iter().find(is_forked).unwrap();
    kill_process(worker, Signal::KILL).unwrap();
    assert_eq!(coordinator.wait().unwrap().code(), Some(1));
    assert_contains(&project.read("stderr.txt"), &["the worker process died"]);
    let suffix = format!("_{}_{}", worker.as_raw_nonzero(), rustix::process::getuid().as_raw());
    let mut shared = std::fs::read_dir("/dev/shm").unwrap().flatten();
    assert!(!shared.any(|file| file.file_name().to_string_lossy().ends_with(&suffix)));

    assert_eq!(project.run("").reproducible_parts(), reference.run("").reproducible_parts());
    let logs = project.logs();
    assert_eq!((logs.matches("resuming at").count(), logs.matches("epoch 1:").count()), (2, 1));
    assert!(!has_checkpoint(&project));
}

#[test]
fn after_a_full_disk_the_same_command_finishes() {
    let kinds = ["concept_mean", "xgboost", "dkt"];
    let (reference, project) = (Project::with_quiz(&kinds), Project::with_quiz(&kinds));
    // Past a limit on the size of files, a write fails as it does on a full disk.
    for blocks in [0, 2, 16, 128] {
        let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" run e.toml --out out");
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_cb")]).current_dir(project.path(""));
        shell.env_remove("MLFLOW_TRACKING_URI");
        let output = shell.env("CB_CACHE_DIR", project.path("cache")).output().unwrap();
        assert_contains(&Outcome::from(output).expect(1).stderr, &["too large"]);
    }
    assert_eq!(project.run("").reproducible_parts(), reference.run("").reproducible_parts());
}
