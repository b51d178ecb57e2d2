//! The built-in model kinds.

use std::fs;

use rand::RngExt;
use serde_json::Value;

use crate::support::*;

/// The kinds that do not learn from answers.
const UNTRAINED_KINDS: [&str; 4] = ["always_correct", "random", "oracle", "species_classifier"];
const SEQUENCE_KINDS: &str = "dkt dkt_plus dkt_forget dkvmn deep_irt sakt akt atkt kqn simplekt \
                              sparsekt dimkt lpkt qikt rekt dtransformer stablekt ukt saint_plus";
const CLASSICAL_KINDS: &str = "bkt elo pfa irt best_lr das3h fsrs";
/// Some kinds need items or times. This takes them from the columns `bird` and `step`.
const ITEMS_AND_TIMES: &str = "--set data.columns.item=bird --set data.columns.time=step";

pub fn trained_kinds() -> Vec<String> {
    let schema: Value = serde_json::from_str(&Project::new().cb("schema config").stdout).unwrap();
    let kinds = schema["properties"]["model"]["properties"]["kind"]["enum"].clone();
    let mut kinds: Vec<String> = serde_json::from_value(kinds).unwrap();
    kinds.retain(|kind| {
        !UNTRAINED_KINDS.contains(&kind.as_str())
            && !["command", "llm", "torch"].contains(&kind.as_str())
    });
    kinds
}

#[test]
fn every_kind_passes_the_audit_learns_signal_but_not_noise_and_reloads() {
    let kinds = trained_kinds();
    assert!(kinds.len() >= 30, "{kinds:?}");
    let short = |kind: &str| if kind.starts_with("lm_") { "set.model.history = 2\n" } else { "" };
    let runs: String = kinds.iter().map(|kind| runs(&[kind]) + short(kind)).collect();
    let project = Project::new();
    project.write("e.toml", format!("{QUIZ}\n[set.train]\nepochs = 3\nbatch_size = 16\n{runs}"));

    // With 1,200 test rows, an AUC of 0.5 has a standard error of 0.017.
    project.write("quiz.csv", quiz(200, 30, false));
    let noise = project.run(&format!("{ITEMS_AND_TIMES} --set train.max_rows=1200"));
    project.write("quiz.csv", quiz(200, 30, true));
    let signal = project.run(ITEMS_AND_TIMES);

    let text = project.read("quiz.csv");
    let held_out = text.lines().filter(|line| !line.ends_with("train") && !line.ends_with("val"));
    project.write("new.csv", held_out.collect::<Vec<_>>().join("\n"));
    fs::remove_dir_all(project.path("cache")).unwrap();
    for kind in &kinds {
        assert!(
            [&noise, &signal].iter().all(|report| report.run(kind)["audit"] == "causal"),
            "{kind}"
        );
        assert!(
            (noise.test(kind, "auc") - 0.5).abs() < 0.06,
            "{kind}: {}",
            noise.test(kind, "auc")
        );
        assert!(signal.test(kind, "auc") > 0.62, "{kind}: {}", signal.test(kind, "auc"));

        let model = signal.run(kind)["models"][0].as_str().unwrap();
        project
            .cb(&format!("predict --model out/{model} --input new.csv --output new.parquet"))
            .expect(0);
        assert_eq!(
            read_predictions(&project.path("new.parquet")),
            signal.predictions(kind),
            "{kind}"
        );
    }
}

/// A simulated test that every learner takes in one order, so that a split by time holds out only
/// new concepts. `year` is constant in training and `dose` nearly so, and both then jump.
fn fixed_order_test() -> String {
    let mut rng = rng(5);
    let mut text = String::from("who,step,bird,shown,picked,year,dose\n");
    for learner in 0..60 {
        let accuracy = rng.random_range(0.2..0.8);
        for bird in 0..20 {
            let (right, wrong) = (format!("b{bird}"), format!("b{}", (bird + 19) % 20));
            let picked = if rng.random_bool(accuracy) { &right } else { &wrong };
            let (year, dose) =
                if bird < 14 { (0, rng.random_range(1.0..1.001)) } else { (2024, 9.0) };
            text += &format!("u{learner},{bird},{right},{right}|{wrong},{picked},{year},{dose}\n");
        }
    }
    text
}

#[test]
fn no_kind_saturates_on_unseen_concepts_or_on_features_that_were_constant_in_training() {
    let kinds = trained_kinds();
    let short = |kind: &str| if kind.starts_with("lm_") { "set.model.history = 2\n" } else { "" };
    let runs: String = kinds.iter().map(|kind| runs(&[kind]) + short(kind)).collect();
    let columns = "learner = 'who', concept = 'bird', options = 'shown', answer = 'picked', extra = ['year', 'dose']";
    let data =
        format!("format = 'table', path = 't.csv', split = 'time', columns = {{ {columns} }}");
    let project = Project::new();
    project.write("t.csv", fixed_order_test());
    project.write("e.toml", format!("set.data = {{ {data} }}\nset.train.epochs = 3\n{runs}"));
    let report = project.run(ITEMS_AND_TIMES);
    let losses = kinds.iter().map(|kind| (kind, report.test(kind, "log_loss")));
    let saturated: Vec<_> = losses.filter(|&(_, loss)| loss >= 0.8).collect();
    assert!(saturated.is_empty(), "{saturated:?}");
}

#[test]
fn kt_models_handle_ten_thousand_concepts_and_a_history_of_twenty_thousand_answers() {
    // Every learner alternates between high and low accuracy, so only recent context predicts.
    let mut rng = rng(3);
    let mut text = String::from("l,t,c,i,r,s\n");
    let mut concepts = (0..10_779).cycle();
    let histories = (0..110).map(|_| (200, "train")).chain([(400, "val"), (20_000, "test")]);
    for (learner, (length, split)) in histories.enumerate() {
        let mut good = learner % 2 == 0;
        for time in 0..length {
            good ^= rng.random_bool(0.004);
            let (concept, right) =
                (concepts.next().unwrap(), rng.random_bool(if good { 0.9 } else { 0.1 }));
            let (item, right) = (concept % 50, u8::from(right));
            text += &format!("{learner},{time},{concept},{item},{right},{split}\n");
        }
    }
    let project = Project::new();
    project.write("t.csv", text);
    let data = "format = 'table', path = 't.csv', columns = { learner = 'l', time = 't', concept = 'c', item = 'i', correct = 'r', split = 's' }";
    let small = |kind| runs(&[kind]) + "set.model.width = 16\nset.model.history = 40\n";
    let runs = String::from_iter(SEQUENCE_KINDS.split(' ').map(small))
        + &runs(&Vec::from_iter(CLASSICAL_KINDS.split(' ')));
    project.write("e.toml", format!("set.data = {{ {data} }}\nset.train = {{ epochs = 1, batch_size = 8, lr = 0.01 }}\n{runs}"));

    let report = project.run("");
    for kind in SEQUENCE_KINDS.split(' ').chain(CLASSICAL_KINDS.split(' ')) {
        assert_eq!(
            (&report.run(kind)["audit"], &report.run(kind)["test"]["rows"]),
            (&"causal".into(), &20_000.into())
        );
    }
    for kind in SEQUENCE_KINDS.split(' ') {
        let late = &report.predictions(kind)[15_000..];
        let hits = late.iter().filter(|row| (row.p_correct >= 0.5) == row.correct).count();
        assert!(hits > 3500, "{kind} is right on {hits} of the last 5,000");
    }
}

#[test]
fn trained_models_lie_between_chance_and_the_oracle_and_photos_help() {
    let project = Project::new();
    let with_photos = "[[run]]\nname = 'photos'\nset.model = { kind = 'logistic', context = ['user', 'species', 'image'] }\n";
    let data = "set.data = { format = 'simulated', rows = 20000, learners = 150, species = 30 }\n";
    let kinds = ["concept_mean", "logistic", "oracle", "species_classifier"];
    project.write("e.toml", format!("{data}set.train.epochs = 8\n{}{with_photos}", runs(&kinds)));
    let report = project.run("");
    let aucs = ["concept_mean", "logistic", "photos", "oracle"].map(|run| report.test(run, "auc"));
    assert!(aucs[0] > 0.52 && aucs.is_sorted(), "{aucs:?}");
    assert_eq!(
        (&report.run("oracle")["audit"], &report.run("oracle")["rank"]),
        (&"not_applicable".into(), &Value::Null)
    );

    let [top1, top5, options] = ["top1_accuracy", "top5_accuracy", "option_accuracy"]
        .map(|metric| report.test("species_classifier", metric));
    assert!(0.5 < top1 && top1 <= top5 && top1 < options, "{top1} {top5} {options}");
    assert!(report.run("species_classifier")["test"]["auc"].is_null());
    assert_contains(&report.outcome.stdout, &["Species recognition", "Top-5"]);
}

#[test]
fn a_kind_that_does_not_fit_the_data_is_skipped_with_the_reason() {
    let project = Project::new();
    project.write("t.txt", "2\n1,2\n1,0\n".repeat(20));
    let kinds = runs(&[
        "confusion_prior",
        "lm_mcc",
        "oracle",
        "species_classifier",
        "always_correct",
        "best_lr",
        "das3h",
        "dimkt",
        "lpkt",
        "qikt",
        "dkt_forget",
        "mlp",
    ]);
    project.write("e.toml", format!("set.data = {{ format = 'sequences', path = 't.txt' }}\n{kinds}set.model.context = 'image'\n"));
    let report = project.run("");
    let reasons = [
        ("confusion_prior", "right or wrong"),
        ("lm_mcc", "right or wrong"),
        ("oracle", "simulated"),
        ("species_classifier", "image features"),
        ("mlp", "image features"),
        ("best_lr", "no `item` column"),
        ("das3h", "no `item` column"),
        ("dimkt", "no `item` column"),
        ("lpkt", "no `item` column"),
        ("qikt", "no `item` column"),
        ("dkt_forget", "no `time` column"),
    ];
    for (run, reason) in reasons {
        assert_eq!(report.run(run)["status"], "skipped");
        assert_contains(report.run(run)["reason"].as_str().unwrap(), &[reason]);
    }
    assert_eq!(report.test("always_correct", "accuracy"), 0.5);
    assert!(report.run("always_correct")["test"]["mc_accuracy"].is_null());
}

#[test]
fn the_weights_kept_are_those_of_the_best_epoch() {
    let project = Project::with_quiz(&["dkt"]);
    let report = project.run("--set train.epochs=60 --set train.lr=0.05 --set train.patience=3");
    let logs = project
        .path("cache/v1/logs")
        .read_dir()
        .unwrap()
        .map(|log| fs::read_to_string(log.unwrap().path()).unwrap());
    let text: String = logs.collect();
    let losses: Vec<f64> =
        text.lines().filter_map(|line| line.split_once("val loss ")?.1.parse().ok()).collect();
    let best = losses.iter().copied().fold(f64::INFINITY, f64::min);
    assert_eq!(losses[losses.len() - 4], best, "{losses:?}");
    assert!((report.run("dkt")["val"]["log_loss"]["mean"].as_f64().unwrap() - best).abs() < 1e-4);
}

#[test]
fn a_kinds_format_defaults_to_1_and_a_newer_one_is_refused() {
    let project = Project::with_quiz(&["bkt"]);
    let model = format!("out/{}", project.run("").run("bkt")["models"][0].as_str().unwrap());
    let file = format!("{model}/model.json");
    let mut manifest: Value = serde_json::from_str(&project.read(&file)).unwrap();
    let predict = |manifest: &Value| {
        fs::remove_file(project.path(&file)).unwrap();
        project.write(&file, manifest.to_string());
        project.cb(&format!("predict --model {model} --input quiz.csv --output p.parquet"))
    };

    assert_eq!(manifest.as_object_mut().unwrap().remove("kind_format").unwrap(), 1);
    predict(&manifest).expect(0);
    manifest["kind_format"] = 2.into();
    predict(&manifest).refused(&["`bkt` model of format 2", "needs a newer cb"]);
    manifest["model"]["future_setting"] = true.into();
    predict(&manifest).refused(&["`bkt` model of format 2", "needs a newer cb"]);
}

#[test]
fn a_missing_gpu_is_an_error_and_auto_logs_its_device() {
    let project = Project::with_quiz(&["dkt"]);
    let run = |device: &str| {
        let mut command = project.command(&format!("run e.toml --set train.device={device}"));
        Outcome::from(command.env("CUDA_VISIBLE_DEVICES", "").output().unwrap())
    };
    run("cuda").refused(&["`train.device`", "no usable GPU"]);
    assert_contains(&run("auto").expect(0).stderr, &["chose cpu"]);
    assert_contains(&run("cpu").expect(0).stderr, &["0 ran"]);
}
