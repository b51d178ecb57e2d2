//! `cb serve`

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::thread;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::runtime_stored::stored_samples;
use crate::support::*;

struct Server {
    process: Child,
    address: String,
}

impl Server {
    fn start(project: &Project, name: &str) -> Self {
        let mut command = project.command(&format!("serve --model {name}.cbm --port 0"));
        let (mut process, mut line) =
            (command.stdout(Stdio::piped()).spawn().unwrap(), String::new());
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        assert!(line.starts_with("http://127.0.0.1:"), "{line}");
        Self { process, address: line.trim().trim_start_matches("http://").into() }
    }

    /// Sends the head of a request.
    fn begin(&self, route: &str, length: usize, headers: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let head =
            format!("Host: test\r\nConnection: close\r\nContent-Length: {length}\r\n{headers}");
        write!(stream, "{route} HTTP/1.1\r\n{head}\r\n").unwrap();
        stream
    }

    fn send(&self, route: &str, body: impl ToString) -> (u16, Value) {
        let body = body.to_string();
        finish(self.begin(route, body.len(), ""), &body)
    }

    #[track_caller]
    fn predict(&self, request: Value) -> Value {
        let (status, reply) = self.send("POST /predict", request);
        assert_eq!(status, 200, "{reply}");
        reply
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn finish(mut stream: TcpStream, body: &str) -> (u16, Value) {
    let mut response = String::new();
    stream.write_all(body.as_bytes()).unwrap();
    stream.read_to_string(&mut response).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    (head.split(' ').nth(1).unwrap().parse().unwrap(), serde_json::from_str(body).unwrap())
}

fn rows(project: &Project, name: &str) -> Value {
    serde_json::from_str(&project.read(&format!("{name}.json"))).unwrap()
}

#[test]
fn many_clients_each_carry_their_own_state() {
    let project = stored_samples();
    let (server, sample) =
        (Server::start(&project, "tracer-images"), rows(&project, "tracer-images"));
    let client = || {
        let answers = sample["answers"].as_array().unwrap().iter();
        let state = answers.fold(Value::Null, |state, answer| {
            server.predict(json!({ "state": state, "answers": [answer] }))["state"].take()
        });
        let reply = server.predict(json!({ "state": state, "candidates": sample["questions"] }));
        for (index, stored) in sample["p_correct"].as_array().unwrap().iter().enumerate() {
            let p_correct = reply["p_correct"][index].as_f64().unwrap();
            assert!((p_correct - stored.as_f64().unwrap()).abs() < 1e-4, "{reply}");
            assert_eq!(reply["p_options"][index].as_array().unwrap().len(), 3);
            assert!(reply["unseen_item"][index].is_boolean());
        }
    };
    thread::scope(|scope| (0..16).for_each(|_| _ = scope.spawn(client)));
}

#[test]
fn a_bad_request_gets_its_cause_and_the_server_goes_on() {
    let project = stored_samples();
    let (server, other) = (Server::start(&project, "elo"), Server::start(&project, "irt"));
    let foreign = other.predict(json!({}))["state"].take();
    let good = json!({ "concept": "k1", "item": 1, "correct": 1 });
    for (body, status, problem) in [
        ("{".into(), 400, "EOF"),
        (format!(r#"{{"answers": [{{"concept": {}"#, "[".repeat(100_000)), 400, "recursion limit"),
        (json!({ "candidate": [] }).to_string(), 400, "unknown field `candidate`"),
        (json!({ "state": "?" }).to_string(), 400, "Base64"),
        (json!({ "state": "AAAA" }).to_string(), 400, "not a learner's saved state"),
        (json!({ "state": foreign }).to_string(), 409, "replay their history"),
        (
            json!({ "answers": [good, { "concept": "k1", "item": 1 }] }).to_string(),
            400,
            "answers[1]: `correct`",
        ),
        (json!({ "candidates": [{}] }).to_string(), 400, "candidates[0]: `concept`"),
        (json!({ "candidates": vec![json!({}); 100_001] }).to_string(), 400, "up to 100000 rows"),
    ] {
        let (actual, reply) = server.send("POST /predict", body);
        assert_eq!(actual, status, "{reply}");
        assert_contains(reply["error"].as_str().unwrap(), &[problem]);
    }
    assert_eq!(finish(server.begin("POST /predict", 1 << 30, ""), "").0, 413);
    assert_eq!(["GET /predict", "GET /"].map(|route| server.send(route, "").0), [405, 404]);
    assert_eq!(server.send("GET /health", "").1["question_columns"], json!(["concept", "item"]));
    assert!(server.predict(json!({ "candidates": [good] }))["p_options"].is_null());
}

#[test]
fn a_request_that_never_ends_is_cut_off() {
    let server = Server::start(&stored_samples(), "elo");
    let mut silent = TcpStream::connect(&server.address).unwrap();
    assert_eq!(finish(server.begin("POST /predict", 100, ""), "{").0, 408);
    silent.read_to_end(&mut Vec::new()).unwrap();
}

#[test]
fn a_signal_lets_the_request_in_progress_finish() {
    let mut server = Server::start(&stored_samples(), "elo");
    let mut stream = server.begin("POST /predict", 2, "Expect: 100-continue\r\n");
    stream.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
    kill_process(Pid::from_child(&server.process), Signal::TERM).unwrap();
    eventually("the port to close", || TcpStream::connect(&server.address).is_err());
    assert_eq!(finish(stream, "{}").0, 200);
    assert!(server.process.wait().unwrap().success());
}

#[test]
fn what_cannot_be_served_is_refused() {
    let project = stored_samples();
    project
        .cb("serve --model elo.json")
        .refused(&["elo.json", "not a file that `cb export` wrote"]);
    project.cb("serve --model missing.cbm").refused(&["missing.cbm", "No such file"]);
    project.cb("serve --model .").refused(&["is a folder", "`cb export`"]);
    let server = Server::start(&project, "elo");
    let port = server.address.rsplit(':').next().unwrap();
    project
        .cb(&format!("serve --model elo.cbm --port {port}"))
        .refused(&["cannot listen", "in use"]);
}
