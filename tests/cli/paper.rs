//! The tables and figures for print.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::support::*;

#[test]
fn the_table_has_the_marks_that_papers_print_and_cost_can_be_a_column() {
    let project = Project::with_quiz(&["random", "elo", "concept_mean", "dkt"]);
    project.write("quiz.csv", quiz(200, 20, true));
    let name = "A name that is much too long to have fitted beside a bar, with Ωμέγα";
    project.edit("e.toml", "name = \"concept_mean\"", &format!("name = '{name}'"));
    project.write(
        "e.toml",
        format!(
            "baseline = 'random'\nreport.metrics = ['auc', 'parameters']\n{}",
            project.read("e.toml")
        ),
    );
    let report = project.run("");
    let mut scores =
        Vec::from_iter(["random", "elo", name, "dkt"].map(|run| report.test(run, "auc")));
    let baseline = scores[0];
    scores.sort_by(|a, b| b.total_cmp(a));
    assert_contains(
        &project.read("out/table.tex"),
        &[
            &format!(r"\textbf{{{:.4}}}$^{{***}}$", scores[0]),
            &format!(r"\underline{{{:.4}}}", scores[1]),
            &format!(r"Improvement & +{:.2}\%", 100.0 * (scores[0] / baseline - 1.0)),
            r"Adjusted p & \textless{}0.001",
            r"\label{tab:e}",
            "paired bootstrap over learners",
            "Parameters",
        ],
    );
    assert!(report.run("elo")["versus_baseline"]["auc"]["p"].as_f64().unwrap() < 0.001);
    assert_contains(&project.read("out/tables/data.tex"), &["e & 200 & 4,000 & 6 & -- & 20 &"]);
    assert_contains(&project.read("out/tables/differences.tex"), &["minus that of random"]);
    assert_contains(&project.read("out/charts/auc.svg"), &[name, "<circle"]);
    assert!(fs::read(project.path("out/charts/auc.pdf")).unwrap().starts_with(b"%PDF"));

    let cost = |run: &str, key: &str| report.run(run)["cost"][key].as_f64().unwrap();
    assert_eq!(cost("elo", "parameters"), 6.0);
    // Most are the 8 matrices of 64 by 64 in its LSTM.
    assert!((33_000.0..36_000.0).contains(&cost("dkt", "parameters")));
    for key in ["fit_cpu_seconds", "predict_microseconds", "peak_memory_bytes"] {
        assert!(cost("elo", key) > 0.0 && cost("dkt", key) > 0.0, "{key}");
    }
    assert_eq!(project.run("").run("dkt")["cost"], report.run("dkt")["cost"]);
}

#[test]
#[ignore = "needs ../shared/data, PyTorch, DuckDB and pdflatex"]
fn the_example_paper_compiles_with_every_table_and_figure() {
    let (project, shared) = (Project::new(), repo_path("../shared"));
    for file in fs::read_dir(repo_path("examples/paper"))
        .unwrap()
        .flatten()
        .filter(|it| it.path().is_file())
    {
        let text = fs::read_to_string(file.path()).unwrap().replace("../../../shared", &shared);
        project.write(file.file_name().to_str().unwrap(), text);
    }
    let folder = Path::new(env!("CARGO_BIN_EXE_cb")).parent().unwrap();
    let mut shell = Command::new("bash");
    shell.arg(project.path("make.sh")).args(["--profile", "quick"]);
    shell.env("PATH", format!("{}:{}", folder.display(), env::var("PATH").unwrap()));
    shell.env("CB_CACHE_DIR", project.path("cache")).env("CB_DATA_DIR", format!("{shared}/data"));
    Outcome::from(shell.env_remove("MLFLOW_TRACKING_URI").output().unwrap()).expect(0);

    let log =
        String::from_utf8_lossy(&fs::read(project.path("out/paper.log")).unwrap()).into_owned();
    for fault in ["Overfull", "too large", "undefined", "multiply"] {
        assert!(!log.contains(fault), "{log}");
    }
}
