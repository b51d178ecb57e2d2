//! Limits on threads, memory and logs, and the check of the networks on a device.

use std::fs;

use crate::support::*;

#[test]
fn a_large_sweep_uses_few_threads_and_its_results_do_not_depend_on_jobs() {
    let projects = [(); 2].map(|()| {
        let project = Project::with_quiz(&["elo", "concept_mean", "pfa"]);
        let rates = Vec::from_iter((1..=40).map(|step| f64::from(step) / 40.0));
        let sweep = format!(
            "[[run]]\nset.model.kind = 'pfa'\nsweep.params.'model.l2' = {rates:?}\nname = 'swept'\n"
        );
        project
            .write("e.toml", format!("set.seeds = [0, 1, 2]\n{}{sweep}", project.read("e.toml")));
        project
    });
    let (mut coordinator, mut peak) = (projects[0].start("--jobs 2"), 0);
    let threads = format!("/proc/{}/task", coordinator.id());
    eventually("the end", || {
        peak = peak.max(fs::read_dir(&threads).map_or(0, Iterator::count));
        coordinator.try_wait().unwrap().is_some()
    });
    assert!((4..=64).contains(&peak), "{peak} threads");
    let [parallel, serial] = projects.each_ref().map(|project| project.run("--jobs 1"));
    assert_eq!(parallel.json["steps"]["ran"], 0);
    assert_eq!(parallel.reproducible_parts(), serial.reproducible_parts());
}

#[test]
fn a_network_that_cannot_fit_in_memory_is_refused_by_its_key() {
    for kind in ["dkt", "sakt", "tracer"] {
        let project = Project::with_quiz(&[kind]);
        let key = "width=1000000";
        let outcome = project.cb(&format!("run e.toml --set model.{key}"));
        let name = key.split('=').next().unwrap();
        assert_contains(
            &outcome.stderr,
            &[&format!("model.{name} = "), "of memory, and this machine has"],
        );
    }
}

#[test]
fn a_long_log_keeps_its_start_and_end() {
    let project = Project::with_quiz(&[]);
    project.write("loud.sh", "echo first words; yes \"$(printf %0200d 0)\" | head -c 30000000; echo; echo last words; exit 1");
    let run = "[[run]]\nset.model = { kind = 'command', predict = ['sh', 'loud.sh'] }";
    project.write("e.toml", project.read("e.toml") + run);
    project.cb("run e.toml").expect(1);
    let (logs, files) = (project.logs(), project.cache_entries("logs"));
    assert!(files.iter().all(|log| log.metadata().unwrap().len() < 5 << 20));
    assert!(["first words", "left out", "last words"].iter().all(|part| logs.contains(part)));
}

#[test]
fn every_network_trains_in_its_reference_form_and_agrees_with_the_fused_kernels() {
    let table = Project::new().cb("doctor --models --device cpu").expect(0).stdout;
    for kind in ["dkt", "dkvmn", "akt", "lpkt", "rekt", "tracer", "mlp", "lm_mcc"] {
        let is_sound = |line: &str| {
            line.starts_with(&format!("{kind} "))
                && line.contains("passed")
                && line.trim_end().ends_with("ok")
        };
        assert!(table.lines().any(is_sound), "{kind}:\n{table}");
    }
}
