//! MLflow's variables, and servers that are slow or refuse a value.

use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::mock::{Reply, Request, Server};
use crate::support::*;

/// A server that takes everything but what `intercept` answers.
fn mlflow(intercept: fn(&Request) -> Option<Reply>) -> Server {
    Server::start(move |request| {
        let info = json!({ "run_id": "r", "artifact_uri": "mlflow-artifacts:/1/r" });
        let body = json!({ "experiment": { "experiment_id": "1" }, "run": { "info": info } });
        intercept(request).unwrap_or(Reply::new(200, body.to_string()))
    })
}

fn bodies(requests: &[Request], route: &str) -> Vec<Value> {
    let matching = requests.iter().filter(|request| request.route.ends_with(route));
    matching.map(|request| serde_json::from_str(&request.body).unwrap()).collect()
}

#[test]
fn the_workspace_the_experiment_id_and_the_certificates_come_from_the_environment() {
    let (server, project) = (mlflow(|_| None), Project::with_quiz(&["elo"]));
    let variables = [
        ("MLFLOW_TRACKING_URI", &*server.url),
        ("MLFLOW_WORKSPACE", "lab"),
        ("MLFLOW_EXPERIMENT_ID", "42"),
    ];
    project.cb_with("run e.toml --out out", &variables).expect(0);
    let requests = server.take();
    assert!(requests.iter().all(|request| request.headers["x-mlflow-workspace"] == "lab"));
    assert_eq!(
        Vec::from_iter(bodies(&requests, "runs/create").iter().map(|run| &run["experiment_id"])),
        ["42"; 2]
    );
    for variable in ["MLFLOW_TRACKING_SERVER_CERT_PATH", "MLFLOW_TRACKING_CLIENT_CERT_PATH"] {
        assert_contains(
            &project.cb_with("track sync out", &[(variable, "absent.pem")]).expect(1).stderr,
            &[variable],
        );
    }
}

#[test]
#[ignore = "needs OpenSSL"]
fn a_tls_server_is_verified_and_gets_the_clients_certificate() {
    let project = Project::with_quiz(&["elo"]);
    project.run("");
    let openssl = |arguments: &str| {
        let mut command = Command::new("openssl");
        command.args(arguments.split_whitespace()).current_dir(project.path(""));
        command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("openssl is installed")
    };
    for (name, is_ca) in [("server", "FALSE"), ("client", "FALSE"), ("ca", "TRUE")] {
        let request = format!(
            "req -x509 -newkey rsa:2048 -nodes -keyout {name}.pem -out {name}.pem -subj /CN={name} \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:{is_ca}"
        );
        assert!(openssl(&request).wait().unwrap().success());
    }
    let sync = |certificate: &str, variables: &[(&str, &str)]| {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut server = openssl(&format!(
            "s_server -www -accept {address} -cert {certificate} -Verify 1 -CAfile client.pem"
        ));
        eventually("the server", || TcpStream::connect(address).is_ok());
        let outcome =
            project.cb_with(&format!("track sync out --uri https://{address}"), variables);
        server.kill().unwrap();
        server.wait().unwrap();
        outcome.expect(1).stderr
    };
    let trusts = |file| ("MLFLOW_TRACKING_SERVER_CERT_PATH", file);
    let client = ("MLFLOW_TRACKING_CLIENT_CERT_PATH", "client.pem");
    let insecure = ("MLFLOW_TRACKING_INSECURE_TLS", "true");

    // It answers with a web page, which shows that the handshake succeeded.
    let connected = "the server answered 200";
    assert_contains(&sync("server.pem", &[trusts("server.pem"), client]), &[connected]);
    assert_contains(&sync("server.pem", &[insecure, client]), &[connected]);
    assert_contains(&sync("server.pem", &[client]), &["invalid peer certificate"]);
    assert!(!sync("server.pem", &[trusts("server.pem")]).contains(connected));
    assert_contains(&sync("ca.pem", &[trusts("ca.pem"), client]), &["basicConstraints=CA:FALSE"]);
}

#[test]
fn a_store_in_place_of_a_server_gets_the_command_that_serves_it() {
    let project = Project::new();
    for store in ["sqlite:///mlflow.db", "file:./mlruns"] {
        let outcome = project.cb_with("track sync", &[("MLFLOW_TRACKING_URI", store)]);
        outcome.refused(&[&format!("mlflow server --backend-store-uri {store}")]);
    }
    assert!(
        !project
            .cb("track sync --uri postgresql://ann:hunter2@db/x")
            .expect(2)
            .stderr
            .contains("hunter2")
    );
}

#[test]
fn a_refused_value_and_a_slow_upload_block_nothing() {
    let server = mlflow(|request| match request {
        _ if request.body.contains(r#""key":"model.kind""#) => {
            Some(Reply::new(400, r#"{"message": "too long"}"#))
        }
        _ if request.route.ends_with("index.html") => {
            Some(Reply { delay: Duration::from_secs(7), ..Reply::new(200, "") })
        }
        _ => None,
    });
    let project = Project::with_quiz(&["elo", "pfa"]);
    let report = project.run(&format!("--set tracking.mlflow.uri={}", server.url));
    assert_contains(
        &report.outcome.stderr,
        &[r#""model.kind" is left out"#, "too long", "Tracked at"],
    );
    let updates = bodies(&server.take(), "runs/update");
    assert_eq!(updates.iter().filter(|update| update["status"] == "FINISHED").count(), 3);
}

#[test]
fn a_benchmarks_runs_carry_their_data_set() {
    let (server, project) = (mlflow(|_| None), Project::new());
    let dataset = |name, seed| {
        format!(
            "[[dataset]]\nname = '{name}'\nset.data = {{ format = 'simulated', rows = 600, learners = 20, species = 8, seed = {seed} }}\n"
        )
    };
    project.write("e.toml", dataset("north", 1) + &dataset("south", 2) + &runs(&["elo"]));
    project.cb_with("run e.toml", &[("MLFLOW_TRACKING_URI", &server.url)]).expect(0);
    let requests = server.take();
    let inputs = bodies(&requests, "runs/log-inputs");
    assert_eq!(
        inputs.iter().filter(|input| input["datasets"][0]["dataset"]["name"] == "south").count(),
        2
    );
    assert_contains(
        &json!(bodies(&requests, "runs/log-batch")).to_string(),
        &[r#"{"key":"dataset","value":"north"}"#],
    );
}
