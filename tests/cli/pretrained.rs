//! Language models that start from a pretrained checkpoint.

use std::fs;

use serde_json::json;

use crate::download::Hub;
use crate::support::*;

/// Trains a tiny BERT, and lays it out in `bert/` as a checkpoint.
fn with_checkpoint() -> Project {
    let project = Project::with_quiz(&["lm_mcc"]);
    project.edit("e.toml", "kind = \"lm_mcc\"", "kind = \"lm_mcc\"\nset.model.history = 1");
    project.run("--set model.width=8");
    let model = project.path("out/models/lm-mcc/fold-0-seed-0");
    project.write("bert/config.json", fs::read(model.join("shape.json")).unwrap());
    project.write("bert/model.safetensors", fs::read(model.join("weights.safetensors")).unwrap());
    project
}

fn width(project: &Project) -> serde_json::Value {
    let architecture: serde_json::Value =
        serde_json::from_str(&project.read("out/models/lm-mcc/fold-0-seed-0/shape.json")).unwrap();
    architecture["hidden_size"].clone()
}

#[test]
fn a_checkpoint_folder_gives_the_sizes_and_is_keyed_by_content() {
    let project = with_checkpoint();
    let report = project.run("--set model.checkpoint=bert --set model.width=32");
    assert_contains(&report.outcome.stderr, &["the checkpoint's sizes replace"]);
    assert_eq!(width(&project), json!(8));
    fs::rename(project.path("bert"), project.path("moved")).unwrap();
    assert_eq!(project.run("--set model.checkpoint=moved").json["steps"]["ran"], 0);

    project.edit("moved/config.json", "{", "{\"model_type\": \"roberta\",");
    project
        .cb("run e.toml --set model.checkpoint=moved")
        .refused(&["\"roberta\"", "requires \"bert\""]);
    project.cb("run e.toml --set model.checkpoint=./nowhere").refused(&["does not exist"]);
}

#[test]
fn a_hub_checkpoint_is_downloaded_once() {
    let project = with_checkpoint();
    let read = |file: &str| (file.to_owned(), fs::read(project.path("bert").join(file)).unwrap());
    let hub = Hub::start("models", ["config.json", "model.safetensors"].map(read).into());
    let run = |name: &str| {
        hub.cb(&project, &format!("run e.toml --out out --set model.checkpoint={name}"), &[])
    };
    run("lab/quip").refused(&["lab/quip", "404"]);
    run("lab/quiz").expect(0);
    hub.hub.take();
    assert_contains(&run("lab/quiz").expect(0).stderr, &["0 ran"]);
    assert!(hub.hub.take().is_empty());
    assert_eq!(width(&project), json!(8));
}

#[test]
fn the_token_mapping_is_exported() {
    let project = with_checkpoint();
    project.cb("data tokens --model out/models/lm-mcc").expect(0);
    let tokens = project.read("mappings/species_tokens.csv");
    assert_contains(
        &tokens,
        &["token,sort,name\n0,marker,[padding]\n", "5,concept,b0\n", "10,concept,b5\n"],
    );
}

#[test]
#[ignore = "downloads checkpoints"]
fn both_language_models_train_from_the_hubs_checkpoints() {
    let project = Project::new();
    project.write("quiz.csv", quiz(10, 6, true));
    let runs =
        [("lm_mcc", "google/bert_uncased_L-2_H-128_A-2"), ("lm_seq2seq", "google-t5/t5-small")]
            .map(|(kind, name)| {
                format!("{}set.model.history = 1\nset.model.checkpoint = '{name}'\n", runs(&[kind]))
            });
    project.write("e.toml", format!("{QUIZ}\n[set.train]\nepochs = 1\n{}", runs.concat()));
    assert!(project.run("").runs().iter().all(|run| run["audit"] == "causal"));
    assert_eq!(width(&project), json!(128));
}
