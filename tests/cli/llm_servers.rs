//! `kind = "llm"` with servers that refuse parameters or prompts.

use serde_json::{Value, json};

use crate::llm::{ROWS, llm_project, mock_project};
use crate::mock::Reply;
use crate::provider::{self, answer, body, completion, error, prompt};
use crate::support::*;

fn bad_request(message: &str) -> Reply {
    error(400, "invalid_request_error", message)
}

#[test]
fn the_shipped_openai_config_works_through_the_sdks_variables() {
    let (server, project) = (provider::start(|_, _| None), Project::with_quiz(&[]));
    let config = repo_path("configs/incontext_openai_readable_stats.yaml");
    let run = format!("[[run]]\nname = 'llm'\nconfig = '{config}'\nset.eval.max_rows = {ROWS}");
    project.write("e.toml", project.read("e.toml") + &run);
    let url = format!("{}/v1", server.url);
    let variables = [
        ("OPENAI_BASE_URL", &*url),
        ("OPENAI_API_KEY", KEY),
        ("OPENAI_ORG_ID", "org-1"),
        ("OPENAI_PROJECT_ID", "proj-1"),
    ];
    // The address is checked before anything is sent.
    assert_contains(&project.cb_with("check e.toml", &variables).expect(0).stdout, &[&url]);

    let stderr = project.cb_with("run e.toml", &variables).expect(0).stderr;
    assert_contains(stderr.lines().next().unwrap(), &[&url, "OPENAI_API_KEY"]);
    assert_contains(&stderr, &["refuses a larger `top_logprobs`, so it is 5"]);
    let requests = server.take();
    assert_eq!((requests.len(), &body(&requests[0])["model"]), (ROWS + 1, &json!("gpt-6-luna")));
    assert_eq!(
        ["openai-organization", "openai-project"].map(|name| &requests[0].headers[name]),
        ["org-1", "proj-1"]
    );
}

#[test]
fn a_refused_parameter_is_adjusted_once_and_remembered() {
    type Refuses = fn(&Value) -> bool;
    let cases: [(Refuses, &str, &str); 5] = [
        (
            |body| !body["temperature"].is_null(),
            "'temperature' does not support 0",
            "`temperature`, so it is not sent",
        ),
        (
            |body| !body["logprobs"].is_null(),
            "logprobs is not supported",
            "`logprobs`, so it is not sent",
        ),
        (
            |body| !body["max_tokens"].is_null(),
            "'max_tokens' is not supported. Use 'max_completion_tokens'",
            "only `max_completion_tokens`",
        ),
        (
            |body| !body["max_completion_tokens"].is_null(),
            "Unrecognized argument: max_completion_tokens",
            "only `max_tokens`",
        ),
        (
            |body| body["max_tokens"] == 32,
            "max_tokens is too large: 32. At most 24 are supported",
            "so it is 24",
        ),
    ];
    for (refuses, message, warning) in cases {
        let (server, project) = mock_project(move |_, request| {
            Some(if refuses(&body(request)) { bad_request(message) } else { answer(request) })
        });
        let report = project.run("");
        assert_contains(&report.outcome.stderr, &[warning]);
        assert_contains(&report.run("llm")["replies"]["adjustments"].to_string(), &[warning]);
        assert_eq!(server.take().len(), ROWS + 1);

        project.cb("cache gc --all").expect(0);
        project.run("");
        assert!(server.take().is_empty());
        project.run("--set model.template=readable_stats");
        assert_eq!(server.take().len(), ROWS);
    }
}

#[test]
fn a_prompt_that_is_refused_counts_as_a_guess() {
    let (_server, project) = mock_project(|count, _| match count {
        1 => Some(bad_request(
            "This model's maximum context length is 8192 tokens. Lower max_tokens.",
        )),
        5 => Some(error(400, "content_filter", "The response was filtered")),
        _ => None,
    });
    let replies = project.run("").run("llm")["replies"].clone();
    assert_eq!(json!([replies["refused"], replies["from_logprobs"]]), json!([2, ROWS - 2]));
}

#[test]
fn a_run_of_unusable_replies_stops_early_and_names_the_setting() {
    type Respond = fn() -> Reply;
    let cases: [(Respond, &str); 3] = [
        (|| completion("<think>The answer is B, or", "length", Value::Null), "model.max_tokens"),
        (|| bad_request("the request exceeds the available context size"), "model.history"),
        (|| completion("Birds!", "stop", Value::Null), "model.template"),
    ];
    for (respond, setting) in cases {
        let (server, project) = mock_project(move |_, _| Some(respond()));
        let report = project.run_with_status("--set eval.max_rows=100", 1);
        assert_contains(&report.outcome.stderr, &["have no answer", setting]);
        assert!(server.take().len() < 30);
    }
}

#[test]
fn open_reasoning_models_get_room_to_reason_and_their_earlier_replies_are_kept() {
    let (server, project) = mock_project(|_, request| {
        // As Ollama does, it reads only the older name of the limit.
        let has_room = body(request)["max_tokens"].as_u64() > Some(500);
        Some(completion(if has_room { "<think>A?</think> B" } else { "" }, "stop", Value::Null))
    });
    for name in ["gpt-oss-20b", "Qwen/Qwen3-8B"] {
        assert_eq!(
            project.run(&format!("--set model.name={name}")).run("llm")["replies"]["from_text"],
            ROWS
        );
    }
    assert!(server.take().iter().all(|request| body(request)["temperature"] == 0.0));

    let endpoint = format!("{}/v1/chat/completions", server.url);
    let earlier = json!({
        "logprobs": true, "max_completion_tokens": 32, "messages": [{ "content": "?", "role": "user" }],
        "model": "qwen3", "temperature": 0.0, "top_logprobs": 20,
    });
    let key = blake3::hash(json!([endpoint, earlier]).to_string().as_bytes()).to_string();
    let file = blake3::hash(format!("{endpoint}\nqwen3").as_bytes()).to_hex();
    let line = json!({ "key": key, "reply": { "choices": [{ "message": { "content": "A" } }] } });
    project.write(&format!("cache/replies-v1/{}.jsonl", &file[..16]), line.to_string());
    project.write("same.tera", "?");
    project.run("--set model.name=qwen3 --set model.template=same.tera");
    assert!(server.take().iter().map(prompt).next().is_none());
}

#[test]
fn azures_classic_route_keeps_its_query_and_a_reply_may_take_ten_minutes() {
    let server = provider::start(|_, request| Some(answer(request)));
    let project =
        llm_project(&format!("{}/openai/deployments/d?api-version=2024-10-21", server.url));
    project.run("");
    let request = &server.take()[0];
    assert_eq!(request.route, "/openai/deployments/d/chat/completions?api-version=2024-10-21");
    assert_eq!(request.headers["api-key"], KEY);
    assert_contains(&project.cb("check e.toml").expect(0).stdout, &["model.timeout = 600"]);
    llm_project("http://127.0.0.1:1/v1?key=secret")
        .cb("check e.toml")
        .refused(&["no password or key"]);
}
