//! What a new user runs first: `init`, `doctor`, `completions` and `schema`.

use std::fs;
use std::process::Command;

use crate::support::*;

#[test]
fn init_writes_a_project_that_runs_and_keeps_existing_files() {
    let project = Project::new();
    project.write("lab/configs/dkt.yaml", "model: { kind: dkt } # mine");
    let init = project.cb("init lab").expect(0);
    assert_contains(&init.stderr, &["kept your lab/configs/dkt.yaml"]);
    assert_contains(&init.stdout, &["cb run lab/experiments/paper.toml"]);
    assert_contains(&project.read("lab/configs/dkt.yaml"), &["# mine"]);
    assert_contains(
        &project.read("lab/configs/base/base.yaml"),
        &["$schema=../../schemas/config.json"],
    );
    assert_eq!(
        project.read("lab/schemas/experiment.json").trim(),
        project.cb("schema").stdout.trim()
    );
    project.cb("check lab/experiments/sweep.toml").expect(0);
    project.cb("run lab/experiments/paper.toml --only Elo").expect(0);

    let configs = |folder| {
        let listing =
            Command::new("find").args(["configs", "-type", "f"]).current_dir(folder).output();
        Outcome::from(listing.unwrap()).stdout.lines().count()
    };
    assert_eq!(configs(project.path("lab")), configs(repo_path("").into()));
}

#[test]
fn doctor_lists_api_keys_without_their_values_and_detects_an_unusable_cache() {
    let project = Project::new();
    let output = project.command("doctor").env("OPENAI_API_KEY", KEY).output().unwrap();
    let stdout = Outcome::from(output).expect(0).stdout;
    let words = stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_contains(
        &words,
        &["libtorch 2.13.", "XGBoost 3.", "OPENAI_API_KEY set", "DEEPSEEK_API_KEY not set", "free"],
    );
    assert!(!stdout.contains(KEY));

    fs::remove_dir_all(project.path("cache")).unwrap();
    project.write("cache", "a file");
    assert_contains(&project.cb("doctor").expect(1).stdout, &["PROBLEM: cannot use"]);
}

#[test]
fn completions_list_the_flags_and_piped_output_has_no_escape_codes() {
    let project = Project::with_quiz(&["dkt"]);
    assert_contains(&project.cb("completions bash").expect(0).stdout, &["--fail-fast", "doctor"]);
    let Outcome { stdout, stderr, .. } = project.run("").outcome;
    assert!(!(stdout + &stderr).contains(['\x1b', '\r']));
}

#[test]
fn the_config_reference_matches_the_schema() {
    let page = Project::new().cb("schema reference").expect(0).stdout;
    let is_current = fs::read_to_string(repo_path("docs/reference.md")).unwrap() == page;
    assert!(is_current, "run: cb schema reference > docs/reference.md");
}

#[test]
fn only_a_command_that_runs_a_network_loads_libtorch() {
    let project = Project::with_quiz(&["dkt"]);
    let loads_libtorch = |arguments| {
        let output = project.command(arguments).env("LD_DEBUG", "files").output().unwrap();
        Outcome::from(output).expect(0).stderr.contains("libtorch_cpu.so")
    };
    project.run("");
    assert!(loads_libtorch("doctor"));
    for arguments in ["--help", "check e.toml", "run e.toml --out out", "report out"] {
        assert!(!loads_libtorch(arguments), "{arguments}");
    }
}
