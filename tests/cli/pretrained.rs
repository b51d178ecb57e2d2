use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::{fs, thread};

use serde_json::json;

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
    let shape: serde_json::Value =
        serde_json::from_str(&project.read("out/models/lm-mcc/fold-0-seed-0/shape.json")).unwrap();
    shape["hidden_size"].clone()
}

#[test]
fn a_checkpoint_folder_gives_the_sizes_and_is_keyed_by_content() {
    let project = with_checkpoint();
    let report = project.run("--set model.checkpoint=bert --set model.width=32");
    assert_holds(&report.outcome.stderr, &["the checkpoint's sizes replace"]);
    assert_eq!(width(&project), json!(8));
    fs::rename(project.path("bert"), project.path("moved")).unwrap();
    assert_eq!(project.run("--set model.checkpoint=moved").json["steps"]["ran"], 0);

    project.edit("moved/config.json", "{", "{\"model_type\": \"roberta\",");
    project
        .cb("run e.toml --set model.checkpoint=moved")
        .refused(&["\"roberta\"", "takes \"bert\""]);
    project.cb("run e.toml --set model.checkpoint=./nowhere").refused(&["does not exist"]);
}

#[test]
fn a_checkpoint_is_fetched_once_from_the_commit_that_its_name_leads_to() {
    let project = with_checkpoint();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (endpoint, folder) =
        (format!("http://{}", listener.local_addr().unwrap()), project.path("bert"));
    let server = thread::spawn(move || {
        for stream in listener.incoming().take(4).map(Result::unwrap) {
            let request: Vec<String> = BufReader::new(&stream)
                .lines()
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty())
                .collect();
            assert!(request.contains(&"authorization: Bearer secret".to_owned()));
            let route = request[0].split(' ').nth(1).unwrap();
            let (status, body) = match route.strip_prefix("/lab/tiny/resolve/abc/") {
                Some(file) => (200, fs::read(folder.join(file)).unwrap()),
                None if route == "/api/models/lab/tiny/revision/main" => {
                    (200, br#"{"sha": "abc"}"#.into())
                }
                None => (404, Vec::new()),
            };
            write!(
                &stream,
                "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
                body.len()
            )
            .unwrap();
            (&stream).write_all(&body).unwrap();
        }
    });
    let run = |name: &str| {
        let mut command =
            project.command(&format!("run e.toml --out out --set model.checkpoint={name}"));
        Outcome::from(
            command.env("HF_ENDPOINT", &endpoint).env("HF_TOKEN", "secret").output().unwrap(),
        )
    };
    run("lab/tin").refused(&["`lab/tin`", "404"]);
    run("lab/tiny").expect(0);
    server.join().unwrap();
    assert_holds(&run("lab/tiny").expect(0).stderr, &["0 ran"]);
    assert_eq!(width(&project), json!(8));
}

#[test]
fn the_token_mapping_is_exported() {
    let project = with_checkpoint();
    project.cb("data tokens --model out/models/lm-mcc").expect(0);
    let tokens = project.read("mappings/species_tokens.csv");
    assert_holds(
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
