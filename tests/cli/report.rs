use crate::support::*;

#[test]
fn every_output_says_that_data_is_simulated_and_keeps_names_as_text() {
    let project = Project::new();
    let data = "set.data = { format = 'simulated', rows = 600, learners = 20, species = 8 }\n";
    project.write(
        "e.toml",
        format!("{data}{}", runs(&["confusion_prior"]))
            .replace("name = \"confusion_prior\"", "name = '=<b>R&D_1|%'"),
    );
    let outcome = project.cb("run e.toml").expect(0);
    assert_holds(&outcome.stdout, &["The data is simulated.", "=<b>R&D_1|%"]);

    let file = |name: &str| project.read(&format!("reports/out/e/{name}"));
    assert_holds(&file("index.html"), &["The data is simulated.", "=&lt;b&gt;R&amp;D_1|%"]);
    assert_eq!(file("index.html").matches("<figure>").count(), 4);
    assert_holds(&file("table.md"), &["The data is simulated.", r"| =\<b\>R\&D\_1\|% |"]);
    assert_holds(
        &file("table.tex"),
        &["The data is simulated.", r"=\textless{}b\textgreater{}R\&D\_1\textbar{}\% &"],
    );
    assert_holds(
        &file("results.csv"),
        &["rank,simulated,", "\n'=<b>R&D_1|%,confusion_prior,ok,causal,1,true,"],
    );
    assert_holds(&file("results.json"), &["\"format\": 1", "\"simulated\": true"]);
    assert_holds(
        &file("models/b-r-d-1/fold-0-seed-0/model.json"),
        &["\"format\": 1", "\"simulated\": true"],
    );
}

#[test]
fn the_predictions_file_gives_the_scores_reported() {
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
fn runs_with_like_names_get_folders_of_their_own() {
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
