//! `cb train`, `cb eval` and `cb predict`.

use std::fs;

use crate::support::*;

const CONFIGS: &str = "--base_config base.yaml --experiment_config own.yaml";

fn with_configs(kind: &str) -> Project {
    let project = Project::with_quiz(&[kind]);
    let columns =
        "{learner: who, order: step, concept: bird, options: shown, answer: picked, split: part}";
    project.write(
        "base.yaml",
        format!(
            "data:\n  format: table\n  path: quiz.csv\n  columns: {columns}\ntrain:\n  epochs: 2\n"
        ),
    );
    project.write("own.yaml", format!("model:\n  kind: {kind}\n"));
    project
}

#[test]
fn eval_never_trains_a_network() {
    let project = with_configs("mlp");
    project.cb(&format!("eval {CONFIGS}")).refused(&["cb train", "--model"]);
    let trained =
        project.report("reports/out/own", project.cb(&format!("train {CONFIGS}")).expect(0));
    let expected = trained.test("own", "log_loss");
    assert_eq!(project.run("").json["steps"]["ran"], 0, "`cb run` is the same pipeline");

    let hyphenated = CONFIGS.replace('_', "-");
    let cached =
        project.report("cached", project.cb(&format!("eval {hyphenated} --out cached")).expect(0));
    assert_eq!(
        (cached.test("own", "log_loss"), &cached.json["steps"]["ran"]),
        (expected, &0.into())
    );

    fs::remove_dir_all(project.path("cache")).unwrap();
    let given = project.report(
        "given",
        project.cb(&format!("eval {CONFIGS} --out given --model reports/out/own/models")).expect(0),
    );
    assert!(given.ran("fit").is_empty());
    assert_eq!(given.test("own", "log_loss"), expected);
    project
        .cb(&format!("eval {CONFIGS} --model out/models --set model.kind=dkt"))
        .refused(&["of kind `mlp`"]);
}

#[test]
fn eval_fits_a_baseline_that_is_not_cached() {
    let project = with_configs("confusion_prior");
    assert_contains(&project.cb(&format!("eval {CONFIGS}")).expect(0).stdout, &["No leak found"]);
}

#[test]
fn predict_accepts_unseen_learners_and_concepts() {
    let kinds = ["confusion_prior", "xgboost", "mlp", "akt", "bkt", "lm_seq2seq"];
    let project = Project::with_quiz(&kinds);
    let report = project.run("--set train.epochs=1");
    project.write(
        "new.csv",
        "who,step,bird,shown,picked\nzoe,2,b1,b1|dodo,dodo\nzoe,1,dodo,moa|dodo|b2|b3,dodo\n",
    );
    for kind in kinds {
        let model = report.run(kind)["models"][0].as_str().unwrap();
        project
            .cb(&format!("predict --model out/{model} --input new.csv --output p.parquet"))
            .expect(0);
        let rows = read_predictions(&project.path("p.parquet"));
        assert_eq!(
            rows.iter()
                .map(|row| (row.learner.as_str(), row.position, row.correct))
                .collect::<Vec<_>>(),
            [("zoe", 0, true), ("zoe", 1, false)]
        );
        assert!(
            rows.iter().all(|row| 0.0 < row.p_correct && row.p_correct < 1.0),
            "{kind}: {rows:?}"
        );
    }
    project
        .cb("predict --model out/models/confusion-prior --input new.csv --output p.csv")
        .expect(0);
    assert_contains(
        &project.read("p.csv"),
        &[
            "learner,position,p_correct,correct,p_options,label,key,concept,item,row\nzoe,0,0.25,1,0.25|0.25|0.25|0.25,1,1,dodo,,1\n",
        ],
    );

    project
        .cb("predict --model out/models --input new.csv --output p.csv")
        .refused(&["several models"]);
    project
        .cb("predict --model out/models/mlp --input new.csv --output new.csv")
        .refused(&["overwrite the input"]);
    project.edit("out/models/mlp/fold-0-seed-0/model.json", "\"format\": 2", "\"format\": 99");
    project
        .cb("predict --model out/models/mlp --input new.csv --output p.csv")
        .refused(&["needs a newer cb"]);
}

#[test]
fn predict_finds_the_image_features_and_taxonomy_that_a_model_needs() {
    let project = Project::new();
    project.cb("data simulate --out quiz --rows 1000 --learners 20 --species 12").expect(0);
    let run = "[[run]]\nname = 'm'\nset.model = { kind = 'logistic', context = ['user', 'image'] }";
    project
        .write("e.toml", format!("set.data = {{ format = 'cleverbirds', path = 'quiz' }}\n{run}"));
    let expected = project.run("").predictions("m");
    fs::copy(project.path("quiz/participant_data/test.parquet"), project.path("alone.parquet"))
        .unwrap();

    let predict = |input: &str| {
        project.cb(&format!("predict --model out/models/m --output p.parquet --input {input}"))
    };
    for input in
        ["quiz/participant_data/test.parquet", "alone.parquet --image-features quiz/image_features"]
    {
        assert_contains(&predict(input).expect(0).stdout, &["simulated"]);
        assert_eq!(read_predictions(&project.path("p.parquet")), expected);
    }
    predict("alone.parquet").refused(&["--image-features"]);
}

#[test]
fn predict_uses_the_training_options_when_the_input_lists_none() {
    let project = Project::with_quiz(&["confusion_prior"]);
    project.edit("e.toml", "options = \"shown\", ", "");
    project.run("");
    let predict = |picked: &str| {
        project.write("new.csv", format!("who,step,bird,picked\nzoe,0,b1,{picked}\n"));
        project.cb("predict --model out/models --input new.csv --output p.parquet")
    };
    let [right, wrong] = ["b1", "b4"].map(|picked| {
        predict(picked).expect(0);
        read_predictions(&project.path("p.parquet")).remove(0).p_options
    });
    assert!(right.len() == 6 && right == wrong);
    predict("dodo").refused(&["line 2", "`dodo`"]);
}

#[test]
fn a_saved_model_is_checked_against_its_files_its_config_and_the_test_learners() {
    let project = with_configs("elo");
    project.cb(&format!("train {CONFIGS}")).expect(0);
    let eval = |flags: &str| {
        project.cb(&format!("eval {CONFIGS} --model reports/out/own/models --out out {flags}"))
    };
    assert_eq!(project.report("out", eval("").expect(0)).warnings(), "[]");
    eval("--set model.k=2").refused(&["`model.k`", "has 0.4"]);

    let swapped = project
        .read("quiz.csv")
        .replace(",test", ",held")
        .replace(",train", ",test")
        .replace(",held", ",train");
    project.write("quiz.csv", swapped);
    let report = project.report("out", eval("").expect(0));
    assert_eq!(report.leaks(), ["splits_overlap kept"]);
    assert_contains(&report.outcome.stdout, &["24 test learners have the names"]);

    project.write("reports/out/own/models/own/fold-0-seed-0/parameters", [0; 8]);
    eval("").refused(&["parameters is missing or damaged"]);
}
