//! Needs the data sets in `../shared/data`; `.ci/run` runs these.

use crate::support::*;

fn run_shipped(
    project: &Project,
    experiment: &str,
    flags: impl IntoIterator<Item = String>,
) -> Report {
    let mut command = project.command("run --out out");
    let output = command
        .arg(shipped(&format!("experiments/{experiment}.toml")))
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

/// A published model's floor is about 0.005 under its AUC. AKT and simpleKT are left out, since they
/// take as long as all the others together; `docs/performance.md` has their scores.
#[test]
#[ignore = "needs ../shared/data"]
fn the_defaults_near_the_published_scores_on_assist2015_in_a_few_epochs() {
    let project = Project::new();
    let check = |epochs: usize, floors: &[(&str, f64)]| {
        let epochs = format!("--set=train.epochs={epochs}");
        let only = floors.iter().map(|(run, _)| format!("--only={run}"));
        let report = run_shipped(&project, "assist2015", only.chain([epochs]));
        for &(run, floor) in floors {
            assert_eq!(report.run(run)["test"]["rows"], 134_640);
            assert!(report.test(run, "auc") >= floor, "{run}: {}", report.test(run, "auc"));
        }
        report
    };
    check(
        3,
        &[("DKT", 0.724), ("DKT+", 0.7235), ("SAKT", 0.7064), ("ATKT", 0.7195), ("KQN", 0.7204)],
    );
    let report = check(
        10,
        &[
            ("Concept mean", 0.64),
            ("XGBoost", 0.727),
            ("Forest", 0.720),
            ("DKVMN", 0.7177),
            ("Tracer", 0.7285),
        ],
    );
    assert!((report.test("Concept mean", "auc") - 0.6418).abs() < 5e-5);
    assert!(report.run("Tracer")["val"]["auc"]["mean"].as_f64() >= Some(0.738));
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_repeated_rows_of_assist2009_are_found_and_inflate_scores() {
    let project = Project::new();
    let file =
        |split: &str| shipped(&format!("../shared/data/assist2009/assist2009_pid_{split}1.csv"));
    let [train, val, test] = ["train", "valid", "test"].map(file);
    project.write("e.toml", format!("set.data = {{ format = 'sequences', train = '{train}', val = '{val}', test = '{test}' }}\n{}", runs(&["logistic"])));
    let repeated = project.run("");
    assert_eq!(repeated.rows(), [203_442, 61_280, 60_915]);
    assert_holds(&repeated.warnings(), &["rows repeat the item and answer of the row before"]);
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
        let taxonomy = shipped(&format!("../shared/data/taxonomy/{file}.csv"));
        project.write(
            "e.toml",
            format!("set.data = {{ {data}, taxonomy = '{taxonomy}' }}\n{}", runs(&["random"])),
        );
        assert_holds(&project.run("").warnings(), &["1 concepts are not in the taxonomy"]);
    }
}
