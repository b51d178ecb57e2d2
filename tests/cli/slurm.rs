//! `--executor slurm`, against the real Slurm that `.ci/servers` starts.

use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::process::{Pid, Signal, kill_process};

use crate::faults::{has_checkpoint, slow_project};
use crate::support::*;
use crate::torch::gru_project;

pub const SLURM: &str = "--executor slurm";

/// Each test inspects the whole queue, so they must run one at a time.
pub fn lock_queue() -> MutexGuard<'static, ()> {
    static QUEUE: Mutex<()> = Mutex::new(());
    let guard = QUEUE.lock().unwrap_or_else(PoisonError::into_inner);
    eventually("an empty queue", || queue().is_empty());
    guard
}

/// Each job's id, time limit and comment.
pub fn queue() -> Vec<String> {
    let output = Command::new("squeue").args(["-h", "-o", "%i %l %k"]).output().expect("Slurm");
    Outcome::from(output).expect(0).stdout.lines().map(str::to_owned).collect()
}

#[test]
fn without_slurm_the_executor_says_so_before_any_work() {
    let project = Project::with_quiz(&["dkt"]);
    let output = project.command("run e.toml --executor slurm").env("PATH", "").output().unwrap();
    Outcome::from(output).refused(&["--executor slurm", "squeue"]);
    assert!(project.cache_entries("artifacts").is_empty());
}

#[test]
#[ignore = "needs a Slurm cluster"]
fn a_sweep_gives_the_same_results_as_on_this_machine_within_its_cap() {
    let _lock = lock_queue();
    let projects = [(); 2].map(|()| {
        let project = Project::with_quiz(&["elo", "dkt"]);
        let sweep = "sweep = { method = 'random', trials = 3, prune = true, \
                     params.'train.lr' = { low = 1e-3, high = 0.1, log = true } }\n\
                     set.slurm = { partition = 'main', time = 7, max_jobs = 2, options = ['--comment=hi'] }";
        project.write("e.toml", project.read("e.toml") + sweep);
        project
    });
    let (mut coordinator, mut peak) = (projects[0].start(SLURM), 0);
    eventually("the end", || {
        let jobs = queue();
        assert!(jobs.iter().all(|job| job.ends_with("7:00 hi")), "{jobs:?}");
        peak = peak.max(jobs.len());
        coordinator.try_wait().unwrap().is_some()
    });
    assert_eq!((coordinator.wait().unwrap().code(), peak), (Some(0), 2));
    let on_cluster = projects[0].run("");
    assert_eq!(on_cluster.json["steps"]["ran"], 0);
    assert_eq!(on_cluster.reproducible_parts(), projects[1].run("").reproducible_parts());

    let refused =
        projects[0].run_with_status(&format!("{SLURM} --set seeds=1 --set slurm.partition=no"), 1);
    assert_contains(&refused.outcome.stderr, &["sbatch", "partition"]);
}

#[test]
#[ignore = "needs a Slurm cluster"]
fn jobs_are_cancelled_on_ctrl_c_reattached_after_a_kill_and_resubmitted_after_preemption() {
    let _lock = lock_queue();
    let (reference, project) = (slow_project(""), slow_project(""));
    let flags = format!("{SLURM} --set train.epochs=80 --set train.patience=80");
    let submissions = || project.logs().matches("Slurm job ").count();

    let mut coordinator = project.start(&flags);
    eventually("a checkpoint", || has_checkpoint(&project));
    kill_process(Pid::from_child(&coordinator), Signal::INT).unwrap();
    assert_eq!(coordinator.wait().unwrap().code(), Some(130));
    eventually("the job to go", || queue().is_empty());
    assert!(has_checkpoint(&project));

    let mut coordinator = project.start(&flags);
    eventually("a second job", || project.logs().contains("resuming at"));
    coordinator.kill().unwrap();
    coordinator.wait().unwrap();
    let (jobs, artifacts) = (queue(), project.cache_entries("artifacts"));
    project.cb("cache gc --all").expect(0);
    assert_eq!(project.cache_entries("artifacts"), artifacts);

    let mut coordinator = project.start(&flags);
    eventually("the takeover", || project.logs().contains("following the job"));
    assert_eq!((queue(), submissions()), (jobs.clone(), 2));
    Command::new("scancel").arg(jobs[0].split(' ').next().unwrap()).status().unwrap();
    assert!(coordinator.wait().unwrap().success(), "{}", project.read("stderr.txt"));
    // Three for the fit, two to predict, two to audit and one to trace.
    assert_eq!(submissions(), 8);
    let locally = flags.replace(SLURM, "");
    assert_eq!(
        project.run(&locally).reproducible_parts(),
        reference.run(&locally).reproducible_parts()
    );
}

#[test]
#[ignore = "needs a Slurm cluster and PyTorch"]
fn a_pytorch_module_is_tried_trained_and_audited_in_jobs() {
    let _lock = lock_queue();
    let imported = "print('in job', bool(__import__('os').environ['SLURM_JOB_ID']))\nclass Net";
    let project = gru_project(&[("class Net", imported)]);
    assert_eq!(project.run(SLURM).run("net")["audit"], "causal");
    // The smoke test, the fit, its reload, two evaluations and the traces.
    assert_eq!(project.logs().matches("in job True").count(), 6);
}

#[test]
#[ignore = "needs a Slurm cluster"]
fn the_guide_to_a_cluster_runs() {
    let _lock = lock_queue();
    let (project, _) = crate::guides::follow(|heading| {
        ["From an export to a decision", "A cluster"].contains(&heading)
    });
    assert_contains(&project.logs(), &["Slurm job "]);
}
