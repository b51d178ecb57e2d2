//! Experiments on several data sets, and their table of models by data sets.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

const DATASETS: &str = r#"
[set.data]
format = "table"
columns = { learner = "who", order = "step", concept = "bird", split = "part" }

[[dataset]]
name = "Quiz"
set.data = { path = "quiz.csv", columns = { options = "shown", answer = "picked" } }

[[dataset]]
name = "Right or wrong"
set.data = { path = "binary.csv", columns.correct = "right" }
"#;

/// A simulated quiz without its options.
fn binary_quiz(learners: usize) -> String {
    let line = |line: &str| {
        let [who, step, bird, _, picked, part] = Vec::from_iter(line.split(','))[..] else {
            panic!()
        };
        format!("{who},{step},{bird},{},{part}\n", u8::from(bird == picked))
    };
    let rows: String = quiz(learners, 12, true).lines().skip(1).map(line).collect();
    format!("who,step,bird,right,part\n{rows}")
}

fn project_with(kinds: &[&str]) -> Project {
    let project = Project::new();
    project.write("quiz.csv", quiz(100, 15, true));
    project.write("binary.csv", binary_quiz(150));
    project.write("e.toml", format!("{DATASETS}\n{}", runs(kinds)));
    project
}

fn prepend(project: &Project, text: &str) {
    project.write("e.toml", format!("{text}\n{}", project.read("e.toml")));
}

fn append(project: &Project, text: &str) {
    project.write("e.toml", format!("{}\n{text}\n", project.read("e.toml")));
}

fn read_json(project: &Project, file: &str) -> Value {
    serde_json::from_str(&project.read(file)).unwrap()
}

/// One field of each of the `datasets` or `runs` in `benchmark.json`.
fn listed(project: &Project, out: &str, list: &str, field: &str) -> Value {
    let manifest = read_json(project, &format!("{out}/benchmark.json"));
    manifest[list].as_array().unwrap().iter().map(|entry| entry[field].clone()).collect()
}

fn first_run(project: &Project, out: &str) -> Value {
    read_json(project, &format!("{out}/results.json"))["runs"][0].take()
}

#[test]
fn each_data_set_gets_the_results_that_it_has_alone_and_a_column_in_every_table() {
    let project = project_with(&["elo", "always_correct", "confusion_prior"]);
    let outcome = project.cb("run e.toml --out out").expect(0);
    assert_eq!(
        read_json(&project, "out/benchmark.json")["datasets"],
        json!([{ "name": "Quiz", "folder": "quiz" }, { "name": "Right or wrong", "folder": "right-or-wrong" }])
    );
    assert!(!project.path("out/results.json").exists());

    let elo = first_run(&project, "out/right-or-wrong");
    let best = format!("{:.4}", elo["test"]["auc"]["mean"].as_f64().unwrap());
    let skipped = "confusion_prior on Right or wrong skipped: it predicts the option picked";
    assert_contains(&outcome.stdout, &[&format!("{best}*"), "Mean rank", skipped]);
    assert_contains(&outcome.stderr, &["elo on Quiz", "elo on Right or wrong"]);
    assert_contains(
        &project.read("out/table.md"),
        &[
            "| Run | Quiz | Right or wrong | Mean rank |",
            &format!("**{best}**"),
            "| skipped | 2.00 (on 1 of 2) |",
        ],
    );
    assert_contains(&project.read("out/table.tex"), &[&format!(r"\textbf{{{best}}}"), "skipped"]);
    assert_contains(
        &project.read("out/index.html"),
        &["href=\"right-or-wrong/index.html\"", &best],
    );
    assert_contains(
        &project.read("out/results.csv"),
        &[
            "dataset,name,kind,",
            "\nQuiz,elo,elo,ok,",
            "\nRight or wrong,confusion_prior,confusion_prior,skipped,",
        ],
    );

    // With one data set left in the file, the output is that of any experiment.
    let quiz_entry = DATASETS.split("\n\n").nth(1).unwrap();
    project.edit("e.toml", quiz_entry, "");
    let alone = project.run("");
    assert_eq!((&alone.run("elo")["test"], alone.ran("fit")), (&elo["test"], vec![]));
    assert!(!project.path("out/benchmark.json").exists() && alone.json.get("dataset").is_none());
}

#[test]
fn a_data_sets_layers_come_between_those_of_the_file_and_the_run() {
    let project = project_with(&["elo"]);
    prepend(&project, "profile.p.set.model.k = 0.6");
    project.write("run.yaml", "model: { kind: elo }");
    project.edit("e.toml", "set.model.kind = \"elo\"", "config = 'run.yaml'");
    let values = |flags: &str| {
        project.cb(&format!("run e.toml --out out {flags}")).expect(0);
        ["out/quiz", "out/right-or-wrong"]
            .map(|out| first_run(&project, out)["config"]["model.k"].as_f64().unwrap())
    };
    project.edit("e.toml", "[set.data]", "[set]\nmodel.k = 0.1\n[set.data]");
    project.edit("e.toml", "name = \"Quiz\"", "name = \"Quiz\"\nset.model.k = 0.2");
    assert_eq!(values(""), [0.2, 0.1]);
    // The config overrides the data set's value, and `[set]` overrides the config's as it always does.
    project.write("run.yaml", "model: { kind: elo, k: 0.3 }");
    assert_eq!(values(""), [0.3, 0.1]);
    append(&project, "set.model.k = 0.4");
    assert_eq!(values(""), [0.4, 0.4]);
    append(&project, "dataset.'Right or wrong'.set.model.k = 0.5");
    assert_eq!(values(""), [0.4, 0.5]);
    assert_eq!(values("--profile p"), [0.6, 0.6]);
    assert_eq!(values("--profile p --set model.k=0.7"), [0.7, 0.7]);
}

#[test]
fn a_sweep_picks_a_winner_for_each_data_set() {
    let project = project_with(&["elo"]);
    project.write("quiz.csv", quiz(200, 15, false));
    append(&project, "sweep = { metric = 'log_loss', params.'model.k' = [0.001, 0.5] }");
    let outcome = project.cb("run e.toml --out out").expect(0);
    assert_contains(&outcome.stdout, &["Quiz: elo: selected on validation: model.k = 0.001"]);
    let winner = |out| first_run(&project, out)["selected"]["model.k"].take();
    assert_eq!(["out/quiz", "out/right-or-wrong"].map(winner), [0.001, 0.5]);
}

#[test]
fn a_data_set_that_fails_costs_only_its_own_column() {
    let project = project_with(&["elo", "always_correct"]);
    project.cb("run e.toml --out out").expect(0);
    let assert_fails = |reason: &str| {
        let outcome = project.cb("run e.toml --out out").expect(2);
        assert_contains(&outcome.stderr, &["data set Quiz: ", reason]);
        for text in [outcome.stdout, project.read("out/table.md"), project.read("out/index.html")] {
            assert_contains(&text, &["Data set Quiz", "failed", reason]);
        }
        assert_eq!(first_run(&project, "out/quiz")["status"], "failed");
        assert_eq!(first_run(&project, "out/right-or-wrong")["status"], "ok");
        assert_eq!(listed(&project, "out", "runs", "mean_rank"), json!([1.0, 2.0]));
        for command in ["check", "data prepare", "data describe"] {
            let outcome = project.cb(&format!("{command} e.toml")).expect(2);
            assert_contains(&outcome.stdout, &["e on Right or wrong"]);
            assert_contains(&outcome.stderr, &["data set Quiz: ", reason]);
        }
    };
    project.edit("quiz.csv", "picked", "chosen");
    assert_fails("picked");
    fs::remove_file(project.path("quiz.csv")).unwrap();
    assert_fails("quiz.csv does not exist");

    project.cb("data fetch e.toml").refused(&["data set Quiz: "]);
    project.cb("run e.toml --out none --fail-fast").refused(&["data set Quiz: "]);
    project.cb("run e.toml --out none --dataset Quiz").refused(&["data set Quiz: "]);
    project.cb("run e.toml --out none --set model.kk=1").refused(&["`model.kk`"]);
    assert!(!project.path("none").exists());
}

#[test]
fn unknown_and_repeated_names_are_refused() {
    let project = project_with(&["elo"]);
    for command in ["run", "check", "data prepare", "data describe", "data fetch"] {
        project.cb(&format!("{command} e.toml --dataset quizz")).refused(&["did you mean `Quiz`?"]);
    }
    project.cb("run e.toml --out out --dataset Quiz").expect(0);
    assert_eq!(listed(&project, "out", "datasets", "folder"), json!(["quiz"]));

    let valid = project.read("e.toml");
    for (before, after, message) in [
        ("", "dataset.Qiuz.set.model.k = 1", "did you mean `Quiz`?"),
        ("", "dataset.Quiz.model.k = 1", "unknown key"),
        ("", "[[dataset]]\nname = ' '", "the name is empty"),
        ("datasets = ['Quiz']", "", "duplicate data set name `Quiz`"),
        ("datasets = ['statiks']", "", "did you mean `statics`?"),
        ("report.metrics = ['rsme']", "", "did you mean `rmse`?"),
        ("report.metrics = ['auc', 'auc']", "", "listed twice"),
        ("report.metrics = []", "", "the list is empty"),
    ] {
        project.write("e.toml", format!("{before}\n{valid}\n{after}"));
        project.cb("check e.toml").refused(&["e.toml:", message]);
    }
    Project::with_quiz(&["elo"]).cb("check e.toml --dataset a").refused(&["has no `datasets`"]);
}

#[test]
fn mean_ranks_follow_the_first_metric_share_ties_and_leave_leaks_out() {
    let project = project_with(&["elo", "always_correct", "concept_mean"]);
    append(&project, "[[run]]\nname = 'twin'\nset.model.kind = 'elo'");
    prepend(&project, "report.metrics = ['rmse', 'auc']");
    project.cb("run e.toml --out out").expect(0);
    let ranks = || listed(&project, "out", "runs", "mean_rank");
    assert_eq!(ranks(), json!([1.5, 4.0, 3.0, 1.5]));
    assert!(project.read("out/table.md").starts_with("RMSE on the test set (lower is better)"));

    let mut results = read_json(&project, "out/quiz/results.json");
    results["runs"][3]["audit"] = json!("leaks");
    results["runs"][1]["test_set"] = json!("another");
    project.write("out/quiz/results.json", results.to_string());
    project.cb("report out").expect(0);
    assert_eq!(ranks(), json!([1.25, 4.0, 2.5, null]));
    assert_eq!(listed(&project, "out", "runs", "ranked_on"), json!([2, 1, 2, 0]));
    assert_contains(&project.read("out/table.md"), &["| twin | leaks |", "(other rows)"]);
}

#[test]
fn cb_report_builds_the_same_table_from_result_folders() {
    let project = project_with(&["elo", "concept_mean"]);
    project.cb("run e.toml --out out").expect(0);
    project.cb("run e.toml --out elo --only elo").expect(0);
    project.cb("run e.toml --out mean --only concept_mean").expect(0);
    fs::remove_dir_all(project.path("cache")).unwrap();
    let files = |out: &str| {
        ["index.html", "table.tex", "table.md", "benchmark.json"]
            .map(|name| project.read(&format!("{out}/{name}")))
    };
    let expected = files("out");
    for (folders, out) in [
        ("out", "out"),
        ("out/quiz out/right-or-wrong", "out"),
        ("out/quiz out/right-or-wrong", "joined"),
        ("joined/benchmark.json", "copy"),
        ("elo mean", "merged"),
    ] {
        project.cb(&format!("report {folders} --out {out}")).expect(0);
        assert_eq!(files(out), expected, "{folders}");
        assert!(project.path(out).join("quiz/index.html").is_file());
    }

    project.cb("report out --baseline concept_mean --metrics brier").expect(0);
    assert_eq!(
        first_run(&project, "out/quiz")["versus_baseline"]["auc"]["against"],
        "concept_mean"
    );
    assert_eq!(read_json(&project, "out/benchmark.json")["metrics"], json!(["brier"]));
    project.cb("report out --baseline ello").refused(&["did you mean `elo`?"]);
    project.cb("report out --metrics acu").refused(&["did you mean `auc`?"]);
    project.cb("report out --out out/quiz").refused(&["would replace"]);
    project.cb("report out elo --out out").refused(&["would replace"]);
}

#[test]
fn tracked_runs_name_their_data_set_even_where_the_data_is_the_same() {
    let project = Project::with_quiz(&["elo"]);
    append(&project, "[[dataset]]\nname = 'a'\n[[dataset]]\nname = 'b'");
    project.cb("run e.toml --out out").expect(0);
    let ids = ["a", "b"].map(|name| {
        let log = project.read(&format!("out/{name}/events.jsonl"));
        let tag = format!(r#""name":"cb.dataset","value":"{name}""#);
        assert_contains(&log, &[&format!("\"e on {name}\""), &format!("\"elo on {name}\""), &tag]);
        let declared = Vec::from_iter(log.lines().filter(|line| line.contains("\"declare\"")));
        assert_eq!(declared.len(), 2);
        serde_json::from_str::<Value>(declared[1]).unwrap()["run"].take()
    });
    assert_ne!(ids[0], ids[1]);
    project.cb("track sync out").refused(&["no server is named"]);
}

const NAMES: [&str; 5] = ["=<b>R&D_1|50%", "../quiz", "QUIZ", "..", r"\input{x} $^~# [1] é"];

fn project_with_names(names: &[&str], kinds: &[&str]) -> Project {
    let project = Project::with_quiz(kinds);
    for name in names {
        append(&project, &format!("[[dataset]]\nname = '{name}'"));
    }
    project
}

#[test]
fn the_names_of_data_sets_stay_text_and_get_safe_folders() {
    let project = project_with_names(&NAMES, &["elo"]);
    project.cb("run e.toml --out out").expect(0);
    assert_eq!(listed(&project, "out", "datasets", "name"), json!(NAMES));
    assert_eq!(
        listed(&project, "out", "datasets", "folder"),
        json!(["b-r-d-1-50", "quiz", "quiz-2", "dataset", "input-x-1-é"])
    );
    let page = project.read("out/index.html");
    assert_contains(&page, &["=&lt;b&gt;R&amp;D_1|50%", "input-x-1-%C3%A9/index.html"]);
    assert!(!page.contains("<b>") && !project.read("out/b-r-d-1-50/index.html").contains("<b>"));
    assert_contains(&project.read("out/table.md"), &[r"| =\<b\>R\&D\_1\|50% |"]);
    assert_contains(
        &project.read("out/table.tex"),
        &[r"R\&D\_1\textbar{}50\%", r"\textbackslash{}input"],
    );
    assert_contains(&project.read("out/results.csv"), &["\n'=<b>R&D_1|50%,elo,"]);
}

#[test]
#[ignore = "needs pdflatex"]
fn the_table_of_many_data_sets_fits_the_page() {
    let more = ["assist2009", "ASSISTments 2017, without the retries", "statics", "ednet", "eedi"];
    let project = project_with_names(&[NAMES, more].concat(), &["random", "elo", "oracle"]);
    project.edit("e.toml", "\"elo\"", "'Elo, with a name that is too long for one line'");
    project.cb("run e.toml --out out --set seeds=[0,1]").expect(0);
    for (options, table) in [("10pt", "table"), ("12pt,twocolumn", "table"), ("10pt", "quiz/table")]
    {
        let preamble = format!(r"\documentclass[{options}]{{article}}\usepackage{{booktabs}}");
        project.write(
            "out/paper.tex",
            format!(r"{preamble}\begin{{document}}\input{{{table}}}\end{{document}}"),
        );
        let mut latex = Command::new("pdflatex");
        latex.args(["-halt-on-error", "-interaction=nonstopmode", "paper.tex"]);
        let log = Outcome::from(latex.current_dir(project.path("out")).output().unwrap())
            .expect(0)
            .stdout;
        assert!(!log.contains("Overfull") && !log.contains("too large"), "{log}");
    }
}

#[test]
fn the_columns_and_the_words_suit_the_data_unless_metrics_are_chosen() {
    let project = project_with(&["elo", "confusion_prior"]);
    append(
        &project,
        "[[dataset]]\nname = 'sim'\nset.data = { format = 'simulated', rows = 900, learners = 30, species = 8 }",
    );
    let outcome = project.cb("run e.toml --out out").expect(0);
    assert_contains(&outcome.stdout, &["The data is simulated for sim."]);
    let table = |folder: &str| project.read(&format!("out/{folder}/table.md"));
    assert_contains(
        &table("right-or-wrong"),
        &["| Rank | AUC | Accuracy | RMSE | Log loss | Audit |"],
    );
    assert_contains(
        &table("quiz"),
        &["| Rank | AUC | Accuracy | Log loss | Choice accuracy | Audit |"],
    );
    assert_contains(
        &table("sim"),
        &["| AUC | Log loss | Error AP | Macro accuracy | Choice accuracy |"],
    );
    for word in ["Species", "First sight", "CleverBirds paper"] {
        let has_word = |folder| project.read(&format!("out/{folder}/index.html")).contains(word);
        assert_eq!(["sim", "quiz", "right-or-wrong"].map(has_word), [true, false, false], "{word}");
    }

    project.cb("run e.toml --out out --set report.metrics=['rmse','mc_log_loss']").expect(0);
    assert_contains(&table("sim"), &["| Rank | RMSE | Choice log loss | Audit |"]);
    assert_contains(&table("right-or-wrong"), &["| Rank | RMSE | Audit |"]);
    assert_contains(&project.read("out/right-or-wrong/index.html"), &["no run has a score for"]);
    let test = &first_run(&project, "out/quiz")["test"];
    assert_eq!(test["rmse"]["mean"], test["brier"]["mean"].as_f64().unwrap().sqrt());
}
