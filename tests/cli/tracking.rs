//! The event log, and MLflow.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::{Value, json};

use crate::faults::slow_project;
use crate::mock::{Reply, Server};
use crate::support::*;

fn events(project: &Project, kind: &str) -> Vec<Value> {
    let log = project.read("out/events.jsonl");
    let events = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    events.filter(|event| event["event"] == kind).collect()
}

#[test]
fn a_rerun_logs_no_duplicate_events() {
    let project = Project::with_quiz(&["elo", "dkt"]);
    let report = project.run("--set seeds=[0,1]");
    let metrics = events(&project, "metric");
    assert_eq!(metrics.iter().filter(|metric| metric["name"] == "val_loss").count(), 4);
    assert!(metrics.iter().any(|metric| metric["value"] == report.test("dkt", "auc")));
    assert!(events(&project, "status").iter().any(|event| event["status"] == "FINISHED"));
    project.run("--set seeds=[0,1]");
    assert_eq!((events(&project, "declare").len(), events(&project, "metric")), (5, metrics));
    project.run("--set train.lr=0.1");
    assert_eq!(events(&project, "declare").len(), 6);
    project.cb("track sync").refused(&["no server is named"]);
}

#[test]
fn a_failing_server_fails_no_run_and_credentials_are_sent_but_not_stored() {
    let project = Project::with_quiz(&["elo"]);
    let hanging =
        Server::start(|_| Reply { delay: Duration::from_secs(600), ..Reply::new(200, "") });
    let report = project.run(&format!("--set tracking.mlflow.uri={}", hanging.url));
    assert_contains(&report.outcome.stderr, &["is behind", "cb track sync"]);

    let server = Server::start(|_| Reply::new(401, "who?"));
    let with_password = server.url.replace("//", "//ann:hunter2@");
    for (uri, variables, header) in [
        (&server.url, &[("TOKEN", "hunter2")][..], "Bearer hunter2"),
        (
            &server.url,
            &[("TOKEN", "x"), ("USERNAME", "ann"), ("PASSWORD", "hunter2")],
            "Basic YW5uOmh1bnRlcjI=",
        ),
        (&with_password, &[], "Basic YW5uOmh1bnRlcjI="),
    ] {
        let mut command = project.command("run e.toml");
        command
            .envs(variables.iter().map(|(name, value)| (format!("MLFLOW_TRACKING_{name}"), value)));
        let outcome =
            Outcome::from(command.env("MLFLOW_TRACKING_URI", uri).output().unwrap()).expect(0);
        assert!(
            outcome.stderr.contains("MLFLOW_TRACKING_TOKEN") && !outcome.stderr.contains("hunter2")
        );
        assert_eq!(server.take()[0].headers["authorization"], header);
    }
    assert!(!project.any_file_contains("hunter2"));
    assert_contains(&project.cb("track sync").expect(1).stderr, &["cannot send"]);
    project.cb("run e.toml --set tracking.mlflow.uri=./mlruns").refused(&["http or https"]);
}

/// A real `mlflow server`, with its files in a project.
struct Mlflow(Child);

impl Mlflow {
    fn start(home: &Project, port: u16) -> Self {
        let arguments = format!(
            "server --host 127.0.0.1 --port {port} --workers 1 --backend-store-uri sqlite:///m.db \
             --artifacts-destination ./artifacts"
        );
        let mut command = Command::new("mlflow");
        command.args(arguments.split_whitespace()).current_dir(home.path("")).process_group(0);
        let child = command.envs(NO_TELEMETRY).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let server = Self(child.expect("mlflow is installed"));
        eventually("MLflow", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        server
    }
}

impl Drop for Mlflow {
    fn drop(&mut self) {
        kill_process_group(Pid::from_child(&self.0), Signal::KILL).unwrap();
        self.0.wait().unwrap();
    }
}

/// These stop MLflow from making outbound requests.
const NO_TELEMETRY: [(&str, &str); 4] = [
    ("MLFLOW_DISABLE_TELEMETRY", "true"),
    ("DO_NOT_TRACK", "1"),
    ("MLFLOW_MODEL_CATALOG_URI", ""),
    ("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false"),
];

fn read_back(uri: &str, experiment: &str) -> Vec<Value> {
    let mut python = Command::new("python3");
    python.args([&repo_path("tests/read_mlflow.py"), uri, experiment]).envs(NO_TELEMETRY);
    let output = python.env("MLFLOW_TRACKING_URI", uri).output().unwrap();
    serde_json::from_str(&Outcome::from(output).expect(0).stdout).unwrap()
}

#[test]
#[ignore = "needs MLflow"]
fn mlflow_gets_every_event_once_despite_a_restart_during_the_run() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let (home, uri) = (Project::new(), format!("http://127.0.0.1:{port}"));
    let server = Mlflow::start(&home, port);
    let project = slow_project("sweep.params.'train.lr' = [0.01, 1e30]");
    let flags = format!("--set tracking.mlflow.uri={uri}");

    // Training is paused until the server has part of its curve, and then continues without a
    // server. A worker logs an epoch before it reports it, so the third log line guarantees two
    // points.
    let mut coordinator = project.start(&flags);
    eventually("an epoch", || project.logs().contains("epoch 3:"));
    let workers = project.processes("worker");
    // The diverging trial's worker may be gone by now.
    let signal = |signal| workers.iter().for_each(|&pid| kill_process(pid, signal).unwrap_or(()));
    signal(Signal::STOP);
    eventually("a live curve", || {
        let is_live = |run: &Value| run["status"] == "RUNNING" && run["curve"][1].is_array();
        read_back(&uri, "e").iter().any(is_live)
    });
    drop(server);
    signal(Signal::CONT);
    assert_eq!(coordinator.wait().unwrap().code(), Some(1));
    assert_contains(&project.read("stderr.txt"), &["`cb track sync` sends the rest"]);

    let _server = Mlflow::start(&home, port);
    assert_contains(&project.cb("track sync").expect(0).stdout, &["4 runs"]);
    let runs = read_back(&uri, "e");
    let [winner, trial, diverged, parent] = &runs[..] else { panic!("{runs:?}") };
    let results: Value = serde_json::from_str(&project.read("out/results.json")).unwrap();
    let curve: Value =
        serde_json::from_str(&project.read("out/models/dkt/fold-0-seed-0/curve.json")).unwrap();
    let points: Vec<_> = (1..).zip(curve["val_loss"].as_array().unwrap()).collect();
    assert_eq!([&winner["curve"], &trial["curve"]], [&json!(points); 2]);
    assert_eq!([&winner["params"]["train.lr"], &winner["params"]["model.kind"]], ["0.01", "dkt"]);
    assert_eq!(winner["metrics"]["test_auc"], results["runs"][0]["test"]["auc"]["mean"]);
    assert_eq!(
        [&winner["status"], &diverged["status"], &parent["status"]],
        ["FINISHED", "FAILED", "FAILED"]
    );
    assert!(
        [winner, trial].iter().all(|child| child["tags"]["mlflow.parentRunId"] == parent["id"])
    );
    assert_eq!(parent["tags"]["cb.data_hash"].as_str().unwrap().len(), 32);
    assert_eq!(parent["artifacts"]["index.html"], project.read("out/index.html"));

    assert_contains(&project.cb("track sync").expect(0).stdout, &["nothing to send"]);
    project.cb("track sync out").expect(0);
    fs::remove_dir_all(project.path("cache")).unwrap();
    assert_contains(&project.run_with_status(&flags, 1).outcome.stderr, &["Tracked at"]);
    let shape = |runs: &[Value]| {
        runs.iter().map(|run| json!([run["id"], run["curve"]])).collect::<Vec<_>>()
    };
    assert_eq!(shape(&read_back(&uri, "e")), shape(&runs));
}

#[test]
fn a_log_of_format_1_is_sent_completely() {
    let project = Project::new();
    project.write("old/events.jsonl", fs::read(repo_path("tests/stored/events-1.jsonl")).unwrap());
    ["index.html", "results.json"]
        .into_iter()
        .for_each(|name| project.write(&format!("old/{name}"), "{}"));
    let server = Server::start(|_| {
        let info = json!({ "run_id": "r", "artifact_uri": "mlflow-artifacts:/1/r" });
        let body = json!({ "experiment": { "experiment_id": "1" }, "run": { "info": info } });
        Reply::new(200, body.to_string())
    });
    assert_contains(
        &project.cb(&format!("track sync old --uri {}", server.url)).expect(0).stdout,
        &["2 runs"],
    );
    let sent: String =
        server.take().iter().map(|request| request.route.clone() + &request.body).collect();
    assert_contains(
        &sent,
        &["model.width", "val_loss", "test_auc", "cb.audit", "FINISHED", "r/index.html"],
    );
}
