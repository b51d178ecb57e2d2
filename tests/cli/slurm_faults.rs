//! `--executor slurm` with the real Slurm behind wrapped commands, which add what one node with a
//! local disk cannot show.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use rustix::process::{Pid, Signal, kill_process};

use crate::slurm::{SLURM, lock_queue, queue};
use crate::support::*;

/// A wrapper for which the queue is that of the cluster `far`, and the local one is empty.
const FAR_ONLY: &str = r#"
    for word in "$@"; do [ "$word" = --clusters=far ] && far=1 || rest+=("$word"); done
    [ "$far" ] || exit 0
    real "${rest[@]}""#;

/// Returns a `PATH` with the wrappers. Each is a shell script, in which `real` is the command itself.
fn install_wrappers(project: &Project, wrappers: &[(&str, &str)]) -> String {
    let path = std::env::var("PATH").unwrap();
    for (name, script) in wrappers {
        project.write(
            &format!("bin/{name}"),
            format!("#!/bin/bash\nreal() {{ PATH='{path}' {name} \"$@\"; }}\n{script}"),
        );
        fs::set_permissions(project.path("bin").join(name), Permissions::from_mode(0o755)).unwrap();
    }
    format!("{}:{path}", project.path("bin").display())
}

/// Runs a network through wrappers, and checks that each step had one job.
fn run_wrapped(
    wrappers: &[(&str, &str)],
    flags: &str,
    variables: &[(&str, &str)],
) -> (Project, String) {
    let _lock = lock_queue();
    let project = Project::with_quiz(&["dkt"]);
    let path = install_wrappers(&project, wrappers);
    let outcome = project.cb_with(
        &format!("run e.toml --out out {SLURM} {flags}"),
        &[variables, &[("PATH", &path)]].concat(),
    );
    let stderr = outcome.expect(0).stderr;
    let logs = project.logs();
    assert!(logs.matches("epoch 1:").count() == 1 && !logs.contains("without a result"), "{logs}");
    let local = Project::with_quiz(&["dkt"]);
    assert_eq!(project.run("").reproducible_parts(), local.run("").reproducible_parts());
    (project, stderr)
}

#[test]
#[ignore = "needs a Slurm cluster"]
fn files_that_appear_after_the_job_has_ended_are_waited_for() {
    // The job's messages appear three seconds after its end, and its files after five.
    let sbatch = r#"
        script=${!#}; messages=${script##*> }; out=$(dirname "$messages")/built/files
        real "${@:1:$#-1}" "$(sed 's/exec env/env/' <<<"$script").late; mv $out $out.late; mkdir $out" || exit
        (until [ -d "$out.late" ]; do sleep 0.1; done
         sleep 3; cat "$messages.late" >"$messages"; sleep 2; mv -T "$out.late" "$out") >/dev/null 2>&1 </dev/null &"#;
    run_wrapped(&[("sbatch", sbatch)], "", &[]);
}

#[test]
#[ignore = "needs a Slurm cluster"]
fn a_submit_limit_or_a_lost_answer_neither_fails_a_run_nor_doubles_a_job() {
    let sbatch = r#"
        echo >>calls
        case $(wc -l <calls) in
          1) echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1;;
          2) echo 'sbatch: error: Socket timed out on send/recv operation' >&2; exit 1;;
          3) real "$@" >>ids; echo 'sbatch: error: Socket timed out on send/recv operation' >&2; exit 1;;
        esac
        real "$@" | tee -a ids"#;
    let (project, stderr) = run_wrapped(&[("sbatch", sbatch)], "", &[]);
    assert_contains(&stderr, &["QOSMaxSubmitJobPerUserLimit; waiting"]);
    assert_eq!(
        project.read("ids").lines().count(),
        project.logs().matches("Slurm job ").count() + 1
    );
}

#[test]
#[ignore = "needs a Slurm cluster"]
fn jobs_are_found_on_another_cluster_and_despite_squeues_variables() {
    let flags = "--set slurm.options=['--clusters=far']";
    run_wrapped(
        &[("sbatch", FAR_ONLY), ("squeue", FAR_ONLY)],
        flags,
        &[("SQUEUE_STATES", "SUSPENDED"), ("SQUEUE_PARTITION", "other")],
    );
}

#[test]
#[ignore = "needs a Slurm cluster"]
fn ctrl_c_cancels_a_job_on_another_cluster() {
    let _lock = lock_queue();
    let project = Project::with_quiz(&["dkt"]);
    let path =
        install_wrappers(&project, &["sbatch", "squeue", "scancel"].map(|name| (name, FAR_ONLY)));
    // It would start only after the test has timed out.
    let flags = "--set slurm.options=['--clusters=far','--begin=now+3600']";
    let mut coordinator =
        project.command(&format!("run e.toml {SLURM} {flags}")).env("PATH", path).spawn().unwrap();
    eventually("a job", || project.logs().contains("Slurm job "));
    kill_process(Pid::from_child(&coordinator), Signal::INT).unwrap();
    assert_eq!(coordinator.wait().unwrap().code(), Some(130));
    eventually("the job to go", || queue().is_empty());
}

#[test]
#[ignore = "needs a Slurm cluster"]
fn auto_trains_on_a_gpu_that_a_variable_asks_for() {
    let _lock = lock_queue();
    let outcome = Project::with_quiz(&["elo"])
        .cb_with(&format!("run e.toml {SLURM} --set train.device=auto"), &[("SBATCH_GPUS", "1")]);
    assert_contains(&outcome.stderr, &["chose cuda"]);
}
