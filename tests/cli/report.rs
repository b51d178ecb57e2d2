use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn every_output_labels_simulated_data_and_escapes_run_names() {
    let project = Project::new();
    let data = "set.data = { format = 'simulated', rows = 600, learners = 20, species = 8 }\n";
    project.write(
        "e.toml",
        format!("{data}{}", runs(&["confusion_prior"]))
            .replace("name = \"confusion_prior\"", "name = '=<b>R&D_1|%'"),
    );
    let outcome = project.cb("run e.toml").expect(0);
    assert_contains(&outcome.stdout, &["The data is simulated.", "=<b>R&D_1|%"]);

    let file = |name: &str| project.read(&format!("reports/out/e/{name}"));
    assert_contains(&file("index.html"), &["The data is simulated.", "=&lt;b&gt;R&amp;D_1|%"]);
    for panel in ["mc-accuracy", "mc-incorrect-accuracy", "macro-accuracy", "error-ap"] {
        assert_contains(
            &file(&format!("charts/{panel}.svg")),
            &["simulated data", "=&lt;b&gt;R&amp;D_1|%"],
        );
    }
    assert!(!file("index.html").contains("<b>") && !file("index.html").contains("Triangles"));
    assert_contains(&file("table.md"), &["The data is simulated.", r"| =\<b\>R\&D\_1\|% |"]);
    assert_contains(
        &file("table.tex"),
        &["The data is simulated.", r"=\textless{}b\textgreater{}R\&D\_1\textbar{}\% &"],
    );
    assert_contains(
        &file("results.csv"),
        &["rank,simulated,", "\n'=<b>R&D_1|%,confusion_prior,ok,causal,1,true,"],
    );
    assert_contains(&file("results.json"), &["\"format\": 1", "\"simulated\": true"]);
    assert_contains(
        &file("models/b-r-d-1/fold-0-seed-0/model.json"),
        &["\"format\": 2", "\"simulated\": true"],
    );
}

#[test]
fn the_predictions_file_reproduces_the_reported_scores() {
    let project = Project::with_quiz(&["confusion_prior"]);
    let report = project.run("--set eval.skip_first=2");
    let rows = report.predictions("confusion_prior");
    let squares =
        rows.iter().map(|row| (f64::from(row.p_correct) - f64::from(row.correct)).powi(2));
    let brier = &report.run("confusion_prior")["test"]["brier"];
    let [mean, low, high] =
        [&brier["mean"], &brier["ci95"][0], &brier["ci95"][1]].map(|x| x.as_f64().unwrap());
    assert!((squares.sum::<f64>() / 104.0 - mean).abs() < 1e-12 && low < mean && mean < high);
    assert!(rows.iter().all(|row| (row.p_options.iter().sum::<f32>() - 1.0).abs() < 1e-6));
    assert_eq!(report.json["data"]["simulated"], false);
}

#[test]
fn runs_with_similar_names_get_separate_folders() {
    let project = Project::with_quiz(&["random", "elo", "pfa"]);
    for (kind, name) in [("random", "DKT"), ("elo", "DKT+"), ("pfa", "../dkt")] {
        project.edit("e.toml", &format!("name = \"{kind}\""), &format!("name = '{name}'"));
    }
    let report = project.run("");
    let models: Vec<_> =
        report.runs().iter().map(|run| run["models"][0].as_str().unwrap()).collect();
    assert_eq!(
        models,
        ["dkt", "dkt-plus", "dkt-2"].map(|slug| format!("models/{slug}/fold-0-seed-0"))
    );
}

fn project_with_four_runs() -> Project {
    let project = Project::with_quiz(&["random", "elo", "confusion_prior"]);
    project.write("quiz.csv", quiz(300, 20, true));
    let twin = "[[run]]\nname = 'twin'\nset.model = { kind = 'elo', k = 0.41 }";
    project.write(
        "e.toml",
        format!("baseline = 'random'\nseeds = [0, 1, 2]\n{}{twin}", project.read("e.toml")),
    );
    project
}

#[test]
fn only_real_differences_are_significant_and_slices_add_up() {
    let project = project_with_four_runs();
    let report = project.run("");
    let significance = |run: &str| {
        ["versus_best", "versus_baseline"]
            .map(|versus| report.run(run)[versus]["auc"]["distinguishable"] == true)
    };
    assert_eq!(
        ["elo", "twin", "random"].map(significance),
        [[false, true], [false, true], [true, false]]
    );
    let difference = report.run("elo")["versus_baseline"]["auc"]["difference"].as_f64().unwrap();
    assert_eq!(difference, report.test("elo", "auc") - report.test("random", "auc"));
    assert!(!report.outcome.stdout.contains("one seed"));
    assert_contains(&project.run("--set seeds=0").outcome.stdout, &["one seed only", "~"]);

    let analysis: Value =
        serde_json::from_str(&project.read("out/analysis/elo/analysis.json")).unwrap();
    let slices = analysis["profile"]["slices"].as_array().unwrap();
    let sum = |groups: &Value, value: &dyn Fn(&Value) -> f64| {
        let weighted = |group: &Value| group["rows"].as_f64().unwrap() * value(group);
        groups.as_array().unwrap().iter().map(weighted).sum::<f64>() / 1200.0
    };
    for slice in slices {
        let loss = sum(&slice["groups"], &|group| group["metrics"]["log_loss"].as_f64().unwrap());
        assert!((loss - report.test("elo", "log_loss")).abs() < 1e-9, "{slice}");
    }
    let text = project.read("quiz.csv");
    let learner_concepts = text
        .lines()
        .filter(|line| line.ends_with("test"))
        .map(|line| line.split(',').step_by(2).take(2).collect());
    let first_attempts = learner_concepts.collect::<std::collections::HashSet<Vec<_>>>().len();
    let attempts = slices.iter().find(|slice| slice["name"] == "First sight or repeat").unwrap();
    assert_eq!(attempts["groups"][0]["rows"], first_attempts);
}

#[test]
fn a_report_is_rebuilt_without_the_cache_and_pairs_only_equal_test_sets() {
    let project = project_with_four_runs();
    let first = project.run("");
    let page = project.read("out/index.html");
    project.cb("run e.toml --out other --only twin --set model.k=5").expect(0);
    project.cb("run e.toml --out later --only twin --set eval.skip_first=3").expect(0);
    fs::remove_dir_all(project.path("cache")).unwrap();
    fs::remove_file(project.path("out/index.html")).unwrap();

    project.write(
        "mine.html.tera",
        "{% for run in results.runs %}{{ run.name }}<{{ run.rank }}>{% endfor %} \
         {{ tables[0].rows[0].audit }}, {{ tables[0].rows[0].fit_time }}",
    );
    project.cb("report out --baseline random --template mine.html.tera").expect(0);
    assert_eq!(project.read("out/index.html"), page);
    assert_contains(&project.read("out/mine.html"), &["random<4>", " causal, "]);

    let both =
        project.report("both", project.cb("report out other/results.json --out both").expect(0));
    assert_eq!(both.run("out: elo")["test"], first.run("elo")["test"]);
    assert_eq!(both.run("./other: twin")["versus_baseline"]["auc"]["against"], "out: random");
    project.cb("report both").expect(0);
    project.cb("report out later --out apart").expect(0);
    assert_contains(&project.read("apart/table.md"), &["| Run | out | later | Mean rank |"]);
    project.cb("report out other --out out").refused(&["would replace"]);
    project.cb("report out --baseline randm").refused(&["did you mean `random`?"]);
    project.cb("report nowhere").refused(&["nowhere has no results.json"]);
    project.write("mine.html.tera", "{{ nothing }}");
    project.cb("report out --template mine.html.tera").refused(&["mine.html", "nothing"]);
}

#[test]
fn published_scores_are_shown_only_for_cleverbirds() {
    let project = Project::with_quiz(&["confusion_prior"]);
    let mut results = project.run("").json;
    assert!(!project.read("out/index.html").contains("paper 0.535"));
    results["data"]["cleverbirds"] = json!(true);
    project.write("out/results.json", results.to_string());
    project.cb("report out").expect(0);
    assert_contains(&project.read("out/index.html"), &["paper 0.535", "as read from its figure"]);
}

const SPECIAL_CHARACTERS: &str = r"</script><img src=x>\input{x}$_^~#%&[1]é";

#[test]
#[ignore = "needs Chromium, Playwright and pdflatex"]
fn the_page_works_offline_in_a_browser_and_the_table_compiles() {
    let project = project_with_four_runs();
    project.edit("e.toml", "'twin'", &format!("'{SPECIAL_CHARACTERS}'"));
    project.write("e.toml", project.read("e.toml") + "\nsweep.params.'model.k' = [0.1, 0.4]");
    project.run("");
    let run = |program: &str, arguments: &[&str]| {
        let output =
            Command::new(program).args(arguments).current_dir(project.path("out")).output();
        Outcome::from(output.expect(program)).expect(0)
    };
    run("python3", &[&repo_path("tests/browse_report.py"), "index.html", SPECIAL_CHARACTERS]);
    project.write(
        "out/paper.tex",
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}",
    );
    run("pdflatex", &["-halt-on-error", "-interaction=batchmode", "paper.tex"]);
}

#[test]
fn runs_are_ranked_and_marked_best_only_within_their_test_set() {
    let project = Project::with_quiz(&["always_correct", "concept_mean"]);
    let later = |kind: &str| {
        format!(
            "\n[[run]]\nname = 'late {kind}'\nset.model.kind = '{kind}'\nset.eval.skip_first = 2"
        )
    };
    project.write(
        "e.toml",
        project.read("e.toml") + &later("always_correct") + &later("concept_mean"),
    );
    let report = project.run("");
    let ranks = Vec::from_iter(report.runs().iter().map(|run| run["rank"].as_u64().unwrap()));
    assert_eq!(ranks, [2, 1, 2, 1]);
    assert_contains(&report.warnings(), &["ranked only among"]);
    assert_contains(&report.outcome.stdout, &["on test set 1 (", "on test set 2 ("]);
    for name in ["concept_mean", "late concept_mean"] {
        let best = format!("**{:.4}**", report.test(name, "auc"));
        assert_contains(&project.read("out/table.md"), &[&best]);
    }
    let test_set = report.run("late concept_mean")["test_set"].as_str().unwrap();
    assert_eq!(project.read("out/results.csv").matches(test_set).count(), 2);
}
