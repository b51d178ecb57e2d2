//! Tests on the real data sets in `../shared/data`, which `.ci/run` runs.
//!
//! Trained models are checked on validation scores only, so that test scores never become a tuning
//! target. Test scores appear only as fixed reference values of the counting baselines.

use std::collections::BTreeSet;

use crate::support::*;

fn run_experiment(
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
fn baselines_match_their_reference_values_and_tracer_beats_them_on_butterflies() {
    let project = Project::new();
    let report = run_experiment(&project, "butterflies", []);
    assert_eq!(report.rows(), [3840, 1280, 1280]);
    assert_eq!(report.test("Always correct", "mc_accuracy"), 0.6);
    assert_eq!(report.test("Confusion prior Inc", "mc_incorrect_accuracy"), 276.0 / 512.0);
    assert!((report.test("Concept mean", "auc") - 0.7115).abs() < 5e-5);
    assert!((report.test("Confusion prior", "mc_log_loss") - 0.996).abs() < 5e-4);
    // Measured: 0.921 and 1.037.
    let [tracer, prior] = ["Tracer", "Confusion prior"].map(|run| report.val(run, "mc_log_loss"));
    assert!(tracer < 0.9 * prior, "{tracer} against {prior}");
}

/// `benches/accuracy.py` trains to convergence.
#[test]
#[ignore = "needs ../shared/data"]
fn models_reach_their_validation_auc_on_assist2015_after_one_epoch() {
    /// Allows for other processors.
    const MARGIN: f64 = 0.003;
    let measured = [
        ("Concept mean", 0.6432),
        ("BKT", 0.7061),
        ("Logistic", 0.7309),
        ("DKT", 0.7266),
        ("DKT+", 0.7275),
        ("DKVMN", 0.7076),
        ("SAKT", 0.7014),
        ("AKT", 0.7137),
        ("ATKT", 0.7301),
        ("KQN", 0.7208),
        ("simpleKT", 0.7007),
        ("Tracer", 0.7351),
    ];
    let only = measured.iter().map(|(run, _)| format!("--only={run}"));
    let flags = only.chain(["--set=train.epochs=1".into()]);
    let report = run_experiment(&Project::new(), "assist2015", flags);
    assert_eq!(report.run("DKT")["test"]["rows"], 134_640);
    assert!((report.test("Concept mean", "auc") - 0.6418).abs() < 5e-5);
    for (run, expected) in measured {
        let auc = report.val(run, "auc");
        assert!(auc >= expected - MARGIN, "{run}: validation AUC {auc}, expected {expected}");
    }
}

fn assist2009(kinds: &[&str]) -> Project {
    let project = Project::new();
    let file =
        |split: &str| repo_path(&format!("../shared/data/assist2009/assist2009_pid_{split}1.csv"));
    let [train, val, test] = ["train", "valid", "test"].map(file);
    project.write("e.toml", format!("set.data = {{ format = 'sequences', train = '{train}', val = '{val}', test = '{test}' }}\n{}", runs(kinds)));
    project
}

#[test]
#[ignore = "needs ../shared/data"]
fn sparse_linear_models_reach_their_validation_auc_on_assist2009() {
    let project = assist2009(&["irt", "best_lr"]);
    let report = project.run("--set data.collapse_repeats=true --set eval.skip_first=1");
    for (run, expected) in [("irt", 0.7631), ("best_lr", 0.7721)] {
        let auc = report.val(run, "auc");
        assert!((auc - expected).abs() < 5e-4, "{run}: validation AUC {auc}, expected {expected}");
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn repeated_rows_in_assist2009_are_merged_and_would_inflate_scores() {
    let project = assist2009(&["logistic"]);
    let collapsed = project.run("");
    assert_eq!(collapsed.rows(), [170_851, 51_736, 52_003]);
    let repeated = project.run("--set data.collapse_repeats=false");
    assert_eq!(repeated.rows(), [203_442, 61_280, 60_915]);
    assert_eq!(repeated.run("logistic")["audit"], "leak_kept");
    assert!(repeated.val("logistic", "auc") > collapsed.val("logistic", "auc") + 0.03);
}

#[test]
#[ignore = "needs ../shared/data"]
fn both_ebird_taxonomy_formats_are_read() {
    let project = Project::new();
    project.write("t.csv", "l,c,r\n1,ostric2,1\n2,amerob,0\n3,nobird,1\n");
    let data = "format = 'table', path = 't.csv', columns = { learner = 'l', concept = 'c', correct = 'r' }";
    for file in ["auk_v2024", "download_v2021"] {
        let taxonomy = repo_path(&format!("../shared/data/taxonomy/{file}.csv"));
        project.write(
            "e.toml",
            format!("set.data = {{ {data}, taxonomy = '{taxonomy}' }}\n{}", runs(&["random"])),
        );
        assert_contains(&project.run("").warnings(), &["1 concept is not in the taxonomy"]);
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn tracer_is_not_behind_the_simple_kinds_with_five_training_learners() {
    let simple = ["elo", "irt", "best_lr", "logistic"];
    let project = assist2009(&[&simple[..], &["tracer"]].concat());
    let report = project.run("--set data.max_learners=600 --set data.train_learners=5");
    for kind in simple {
        assert!(report.val("tracer", "auc") > report.val(kind, "auc") - 0.002, "{kind}");
    }
}

/// Kinds that learn nothing from answers, or that are the user's own.
const WITHOUT_FLOOR: [&str; 7] =
    ["always_correct", "random", "oracle", "species_classifier", "llm", "torch", "command"];

/// Validation AUCs after three epochs, on `cloze`, which has items and times.
const BINARY_AUCS: [(&str, f64); 32] = [
    ("concept_mean", 0.608),
    ("bkt", 0.737),
    ("elo", 0.761),
    ("pfa", 0.712),
    ("irt", 0.763),
    ("best_lr", 0.830),
    ("das3h", 0.773),
    ("fsrs", 0.745),
    ("logistic", 0.854),
    ("xgboost", 0.861),
    ("forest", 0.857),
    ("mlp", 0.859),
    ("dkt", 0.724),
    ("dkt_plus", 0.725),
    ("dkt_forget", 0.766),
    ("dkvmn", 0.731),
    ("deep_irt", 0.730),
    ("sakt", 0.734),
    ("akt", 0.748),
    ("atkt", 0.724),
    ("kqn", 0.723),
    ("simplekt", 0.749),
    ("sparsekt", 0.747),
    ("dimkt", 0.772),
    ("lpkt", 0.802),
    ("qikt", 0.770),
    ("rekt", 0.811),
    ("dtransformer", 0.727),
    ("saint_plus", 0.724),
    ("stablekt", 0.736),
    ("ukt", 0.746),
    ("tracer", 0.866),
];
/// The same on the butterflies, for the kinds that need options.
const CHOICE_AUCS: [(&str, f64); 3] =
    [("confusion_prior", 0.698), ("lm_mcc", 0.772), ("lm_seq2seq", 0.718)];

/// The margin allows for other processors.
fn assert_floors(data: &str, measured: &[(&str, f64)], margin: f64) {
    let (project, kinds) = (Project::new(), Vec::from_iter(measured.iter().map(|it| it.0)));
    project.write(
        "e.toml",
        format!("set.data = {{ {data} }}\nset.train.epochs = 3\n{}", runs(&kinds)),
    );
    let report = project.run("");
    for &(kind, expected) in measured {
        let auc = report.val(kind, "auc");
        assert!(auc >= expected - margin, "{kind}: validation AUC {auc}, expected {expected}");
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn every_kind_reaches_its_floor() {
    let table = |name| {
        format!(
            "format = 'table', path = '{}'",
            repo_path(&format!("../shared/data/{name}/answers.csv"))
        )
    };
    let columns = "learner = 'learner', item = 'item', concept = 'concept', correct = 'correct', time = 'time'";
    assert_floors(&format!("{}, columns = {{ {columns} }}", table("cloze")), &BINARY_AUCS, 0.01);
    let mapping = repo_path("mappings/butterflies.yaml");
    assert_floors(&format!("{}, mapping = '{mapping}'", table("butterflies")), &CHOICE_AUCS, 0.03);
}

#[test]
fn every_kind_has_a_floor() {
    let reference = Project::new().cb("schema reference").expect(0).stdout;
    let kinds = reference
        .lines()
        .filter_map(|line| line.strip_prefix("### `kind = \"")?.strip_suffix("\"`"));
    let floors = BINARY_AUCS.iter().chain(&CHOICE_AUCS).map(|(kind, _)| *kind);
    assert_eq!(BTreeSet::from_iter(kinds), floors.chain(WITHOUT_FLOOR).collect());
}
