//! Config layers, validation errors and `cb check`.

use serde_json::Value;

use crate::support::*;

const SIMULATED: &str =
    "set.data = { format = 'simulated', rows = 300, learners = 20, species = 8 }\n";

/// The line that `cb check` prints for a key.
fn setting(project: &Project, flags: &str, key: &str) -> String {
    let shown = project.cb(&format!("check e.toml {flags}")).expect(0).stdout;
    let line = shown.lines().find(|line| line.trim().starts_with(&format!("{key} =")));
    line.unwrap_or_else(|| panic!("no {key} in:\n{shown}"))
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn each_layer_overrides_earlier_ones_and_is_shown_as_the_origin() {
    let project = Project::new();
    project.write(
        "base.yaml",
        "data: {format: simulated}\nmodel: {kind: dkt}\ntrain:\n  epochs: 1 # base\n",
    );
    project.write("own.yaml", "train:\n  epochs: 2 # config\n");
    let layers = [
        "set.train.epochs = 3",
        "profile.p.set.train.epochs = 5",
        "set.train.epochs = 4",
        "profile.p.set.train.epochs = 6",
    ];
    let text = format!(
        "base = 'base.yaml'\n{}\n{}\n[[run]]\nconfig = 'own.yaml'\nprofiles = []\n{}\n{}\n",
        layers[0], layers[1], layers[2], layers[3]
    );
    project.write("e.toml", text + "[profile.q]\n");
    let epochs = |flags| setting(&project, flags, "train.epochs");

    assert_eq!(
        epochs("--profile p --set train.epochs=7"),
        "train.epochs = 7 # --set train.epochs=7"
    );
    for (flags, file, line, expected) in [
        ("--profile p", "e.toml", layers[3], "6 # e.toml:8"),
        ("--profile p", "e.toml", "\nprofile.p.set.train.epochs = 5", "5 # e.toml:3"),
        ("", "e.toml", layers[2], "4 # e.toml:6"),
        ("", "e.toml", layers[0], "3 # e.toml:2"),
        ("", "own.yaml", "epochs: 2", "2 # own.yaml:2"),
        ("", "base.yaml", "epochs: 1", "1 # base.yaml:4"),
    ] {
        assert_eq!(epochs(flags), format!("train.epochs = {expected}"));
        project.edit(file, line, "");
    }
    assert_eq!(epochs(""), "train.epochs = 30 # default");
}

#[test]
fn a_path_is_relative_to_the_file_that_sets_it() {
    let project = Project::new();
    project.write("a/b/base.yaml", "data:\n  format: sequences\n  path: ../answers.txt\n");
    project.write("a/answers.txt", "");
    project.write("e.toml", format!("base = 'a/b/base.yaml'\n{}", runs(&["random"])));
    assert_eq!(
        setting(&project, "", "data.path"),
        "data.path = \"a/answers.txt\" # a/b/base.yaml:3"
    );
}

#[test]
fn a_mistake_in_an_experiment_is_located_and_explained() {
    let project = Project::new();
    for (run, parts) in [
        (
            "set.model = { kind = 'dkt', widht = 3 }",
            &["e.toml:4", "`model.widht`", "did you mean `width`"][..],
        ),
        ("set.model.kind = 'dtk'", &["e.toml:4", "`model.kind`", "did you mean `dkt`"]),
        (
            "set.model.kind = 'dkt'\nset.train.lr = 'fast'",
            &["e.toml:5", "`train.lr`", "a number above 0"],
        ),
        ("set.model.kind = 'dkt'\nset.train.epochs = 0", &["e.toml:5", "`train.epochs`", "from 1"]),
        ("set.model.kind = 'dkt'\nset.train.lr = nan", &["e.toml:5", "out of range"]),
        ("set.model.kind = 'dkt'\nset.trian.lr = 1", &["e.toml:5", "did you mean `train`"]),
        ("set.model.kind = 'dkt'\nset.model.kind = 'mlp'", &["e.toml:5", "duplicate key `kind`"]),
        (
            "set.model = { kind = 'mlp', context = ['usr'] }",
            &["e.toml:4", "`model.context`", "did you mean `user`"],
        ),
        ("set.model = { kind = 'sakt', width = 30 }", &["e.toml:4", "`model.width`", "4 heads"]),
        ("confg = 'x.yaml'", &["e.toml:4", "did you mean `config`"]),
        ("config = 'e.tmol'", &["e.toml:4", "does not exist", "did you mean `e.toml`"]),
        ("set.model.kind = 'dkt'\n[[run]]\nname = 'A'", &["e.toml:6", "duplicate run name `A`"]),
        ("set.model.kind = 'dkt'\nset.data.fold = [0, 0]", &["e.toml:5", "listed twice"]),
        ("set.model.kind = 'dkt'\nset.data.train = 'e.toml'", &["e.toml:5", "does not apply"]),
        ("set.model.kind = 'dkt'\nsweep.params.'train.lr' = [1,\n-1]", &["e.toml:6", "`train.lr`"]),
        (
            "set.model.kind = 'forest'\nsweep.params.'train.lr' = [1, 2]",
            &["e.toml:5", "does not read"],
        ),
        ("", &["e.toml:2", "no model"]),
    ] {
        project.write("e.toml", format!("{SIMULATED}[[run]]\nname = 'A'\n{run}\n"));
        project.cb("run e.toml").refused(parts);
    }
    assert!(!project.path("cache").exists(), "nothing starts before every run is valid");
}

#[test]
fn a_mistake_in_yaml_is_located_in_that_file() {
    let project = Project::new();
    project.write(
        "e.toml",
        format!("{SIMULATED}[[run]]\nconfig = 'm.yaml'\nset.model.dropout = 0.1\n"),
    );
    for (text, parts) in [
        ("model:\n  kind: dkt\n  widht: 3\n", &["m.yaml:3", "did you mean `width`"][..]),
        ("model:\n  kind: dkt\n  width: 3\n  width: 4\n", &["m.yaml:4", "duplicate", "width"]),
        ("model:\n  kind: dkt\n  width: yes\n", &["m.yaml:3", "`model.width`"]),
        ("model:\n  kind: dkt\nmodel.kind: mlp\n", &["m.yaml:3", "duplicate key"]),
        ("- dkt\n", &["m.yaml:1", "expected keys"]),
    ] {
        project.write("m.yaml", text);
        project.cb("check e.toml").refused(parts);
    }
}

#[test]
fn yaml_may_have_a_byte_order_mark_merge_keys_and_any_spelling_of_a_number() {
    let project = Project::new();
    project.write("e.toml", format!("{SIMULATED}[[run]]\nconfig = 'm.yaml'\n"));
    for number in ["1e-3", "0.001", "1.0e-3"] {
        project.write(
            "m.yaml",
            format!("\u{feff}model: {{kind: dkt}}\r\ntrain:\r\n  <<: {{lr: {number}}}\r\n"),
        );
        assert_eq!(setting(&project, "", "train.lr"), "train.lr = 0.001 # m.yaml:3");
    }
}

#[test]
fn a_mistake_on_the_command_line_is_explained() {
    let project = Project::new();
    project.write("e.toml", format!("{SIMULATED}[profile.full]\n{}", runs(&["dkt"])));
    project.cb("run e.toml --profile ful").refused(&["did you mean `full`"]);
    project.cb("run e.toml --only DKT").refused(&["did you mean `dkt`"]);
    project.cb("run e.toml --set train.lr").refused(&["KEY=VALUE"]);
    project.cb("run e.toml --set train.epocs=1").refused(&["--set train.epocs=1", "`epochs`"]);
    project.cb("run missing.toml").refused(&["missing.toml"]);
    project.cb("run e.toml --jobs 0").refused(&["--jobs"]);
}

#[test]
fn a_run_is_skipped_without_its_profile() {
    let project = Project::new();
    project.write(
        "e.toml",
        format!("{SIMULATED}{}profiles = ['extra']\n", runs(&["random", "oracle"])),
    );
    let skipped = project.run("");
    assert_eq!(skipped.run("oracle")["status"], "skipped");
    assert_eq!(skipped.run("oracle")["reason"], "needs --profile extra");
    let chosen = project.run("--profile extra --only oracle");
    assert_eq!(chosen.run("oracle")["status"], "ok");
}

#[test]
fn a_dry_run_says_what_is_cached_and_runs_nothing() {
    let project = Project::with_quiz(&["random", "concept_mean"]);
    assert_contains(
        &project.cb("run e.toml --dry-run").expect(0).stdout,
        &["random: to run, from its prepare step"],
    );
    assert!(!project.path("reports").exists());
    assert_eq!(project.run("--only random").json["steps"]["cached"], 0);
    let shown = project.cb("check e.toml").expect(0).stdout;
    assert_contains(&shown, &["random: cached", "concept_mean: to run, from its fit step"]);
}

#[test]
fn the_schema_documents_each_kinds_keys_with_their_ranges() {
    let schema: Value =
        serde_json::from_str(&Project::new().cb("schema config").expect(0).stdout).unwrap();
    for case in schema["properties"]["model"]["allOf"].as_array().unwrap() {
        assert_eq!(case["then"]["additionalProperties"], false);
        let keys = case["then"]["properties"].as_object().unwrap();
        assert!(
            keys.iter().all(|(key, about)| key == "kind" || about["description"].is_string()),
            "{case}"
        );
    }
    assert_eq!(schema["$defs"]["Train"]["properties"]["lr"]["exclusiveMinimum"], 0);
}

#[test]
fn the_shipped_paper_experiment_is_valid_in_both_profiles() {
    let project = Project::new();
    let check = |flags: &[&str]| {
        let mut command = project.command("check");
        Outcome::from(
            command.arg(repo_path("experiments/paper.toml")).args(flags).output().unwrap(),
        )
        .expect(0)
        .stdout
    };
    assert_contains(&check(&[]), &["The data is simulated."]);
    let full = check(&["--profile", "full"]);
    assert!(full.contains("hf://datasets/bossemel/clever_birds") && !full.contains("simulated"));
}

#[test]
fn set_flags_act_as_one_layer_in_any_order() {
    let project = Project::with_quiz(&["dkt"]);
    let width = setting(&project, "--set model.width=8 --set model.kind=sakt", "model.width");
    assert_eq!(width, "model.width = 8 # --set model.width=8");
}

#[test]
fn check_finds_a_missing_column() {
    Project::with_quiz(&["dkt"])
        .cb("check e.toml --set data.columns.learner=woh")
        .refused(&["did you mean `who`"]);
}
