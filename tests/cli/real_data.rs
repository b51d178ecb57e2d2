//! Needs the data sets in `../shared/data`; `.ci/run` runs these.

use crate::support::*;

fn run_shipped(
    project: &Project,
    experiment: &str,
    flags: impl IntoIterator<Item = String>,
) -> Report {
    let mut command = project.command("run --out out");
    let output = command
        .arg(repo_path(&format!("experiments/{experiment}.toml")))
        .args(flags)
        .output()
        .unwrap();
    let report = project.report("out", Outcome::from(output).expect(0));
    println!("{}", report.outcome.stdout);
    for run in report.runs() {
        println!("{}: validation AUC {}", run["name"], run["val"]["auc"]["mean"]);
    }
    report
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_heuristics_give_the_reference_values_on_butterflies() {
    let project = Project::new();
    let report = run_shipped(&project, "butterflies", []);
    assert_eq!(report.rows(), [3840, 1280, 1280]);
    assert_eq!(report.test("Always correct", "mc_accuracy"), 0.6);
    assert_eq!(report.test("Confusion prior Inc", "mc_incorrect_accuracy"), 276.0 / 512.0);
    assert!((report.test("Concept mean", "auc") - 0.7115).abs() < 5e-5);
    assert!((report.test("Confusion prior", "mc_log_loss") - 0.996).abs() < 5e-4);
    assert!(report.test("Tracer", "mc_log_loss") < 0.9 * 0.996);
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_defaults_reach_the_published_scores_on_assist2015_in_a_few_epochs() {
    let project = Project::new();
    let train = |epochs: usize, runs: &[&str]| {
        let only = runs.iter().map(|run| format!("--only={run}"));
        run_shipped(&project, "assist2015", only.chain([format!("--set=train.epochs={epochs}")]))
    };
    let quick = train(3, &["DKT", "DKT+", "SAKT", "ATKT", "KQN"]);
    let slow =
        train(10, &["Concept mean", "XGBoost", "Forest", "DKVMN", "AKT", "simpleKT", "Tracer"]);
    assert_eq!(quick.run("DKT")["test"]["rows"], 134_640);
    assert!((slow.test("Concept mean", "auc") - 0.6418).abs() < 5e-5);
    assert!(slow.run("Tracer")["val"]["auc"]["mean"].as_f64() >= Some(0.738));
    let published = [
        (&quick, "DKT", 0.7271),
        (&quick, "DKT+", 0.7285),
        (&slow, "DKVMN", 0.7227),
        (&quick, "SAKT", 0.7114),
        (&slow, "AKT", 0.7281),
        (&quick, "ATKT", 0.7245),
        (&quick, "KQN", 0.7254),
        (&slow, "simpleKT", 0.7248),
    ];
    let floors = published.map(|(report, run, auc)| (report, run, auc - 0.005));
    let own = [
        (&slow, "XGBoost", 0.727),
        (&slow, "Forest", 0.720),
        (&quick, "DKT", 0.724),
        (&slow, "Tracer", 0.7285),
    ];
    for (report, run, floor) in own.into_iter().chain(floors) {
        assert!(report.test(run, "auc") >= floor, "{run}: {}", report.test(run, "auc"));
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_repeated_rows_of_assist2009_are_found_and_inflate_scores() {
    let project = Project::new();
    let file =
        |split: &str| repo_path(&format!("../shared/data/assist2009/assist2009_pid_{split}1.csv"));
    let [train, val, test] = ["train", "valid", "test"].map(file);
    project.write("e.toml", format!("set.data = {{ format = 'sequences', train = '{train}', val = '{val}', test = '{test}' }}\n{}", runs(&["logistic"])));
    let repeated = project.run("");
    assert_eq!(repeated.rows(), [203_442, 61_280, 60_915]);
    assert_contains(&repeated.warnings(), &["rows repeat the item and answer of the row before"]);
    let collapsed = project.run("--set data.collapse_repeats=true");
    assert_eq!(collapsed.rows()[2], 60_915 - 8_915);
    assert!(repeated.test("logistic", "auc") > collapsed.test("logistic", "auc") + 0.03);
}

#[test]
#[ignore = "needs ../shared/data"]
fn both_spellings_of_the_ebird_taxonomy_are_read() {
    let project = Project::new();
    project.write("t.csv", "l,c,r\n1,ostric2,1\n2,amerob,0\n3,nobird,1\n");
    let data = "format = 'table', path = 't.csv', columns = { learner = 'l', concept = 'c', correct = 'r' }";
    for file in ["auk_v2024", "download_v2021"] {
        let taxonomy = repo_path(&format!("../shared/data/taxonomy/{file}.csv"));
        project.write(
            "e.toml",
            format!("set.data = {{ {data}, taxonomy = '{taxonomy}' }}\n{}", runs(&["random"])),
        );
        assert_contains(&project.run("").warnings(), &["1 concepts are not in the taxonomy"]);
    }
}
