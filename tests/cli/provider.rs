//! Mocks of OpenAI and DeepSeek that validate requests against each provider's documented rules.

use serde_json::{Value, json};

use crate::mock::{Reply, Request, Server};
use crate::support::KEY;

pub fn body(request: &Request) -> Value {
    serde_json::from_str(&request.body).unwrap()
}

pub fn prompt(request: &Request) -> String {
    body(request)["messages"][0]["content"].as_str().unwrap().to_owned()
}

pub fn error(status: u16, error_type: &str, message: &str) -> Reply {
    Reply::new(
        status,
        json!({ "error": { "type": error_type, "code": null, "message": message } }).to_string(),
    )
}

pub fn completion(text: &str, finish_reason: &str, logprobs: Value) -> Reply {
    let choice = json!({ "message": { "content": text }, "finish_reason": finish_reason, "logprobs": logprobs });
    let usage = json!({ "prompt_tokens": 100, "completion_tokens": 1 });
    // DeepSeek keeps a waiting connection alive with blank lines.
    Reply::new(
        200,
        format!("\n\n{}", json!({ "model": "served", "choices": [choice], "usage": usage })),
    )
}

/// Names the right option, and gives it 0.7 if probabilities are asked for.
pub fn answer(request: &Request) -> Reply {
    let prompt = prompt(request);
    let key = prompt.split_once("The right option is ").map_or("A", |(_, rest)| &rest[..1]);
    let token = |label: &str| json!({ "token": label, "logprob": f64::ln(if label == key { 0.7 } else { 0.15 }) });
    let top = ["A", "B", "C"].map(token);
    let logprobs = json!({ "content": [{ "token": key, "logprob": -0.36, "top_logprobs": top }] });
    completion(key, "stop", if body(request)["logprobs"] == true { logprobs } else { Value::Null })
}

fn openai(request: &Request) -> Reply {
    let body = body(request);
    let can_reason = body["model"].as_str().unwrap().contains("gpt-6");
    let reasons = can_reason && body["reasoning_effort"] != "none";
    let mut unsupported =
        vec!["thinking", if can_reason { "max_tokens" } else { "reasoning_effort" }];
    unsupported
        .extend(["temperature", "top_p", "logprobs", "top_logprobs"].iter().filter(|_| reasons));
    if let Some(name) = unsupported.into_iter().find(|&name| !body[name].is_null()) {
        return error(400, "invalid_request_error", &format!("Unsupported parameter: '{name}'"));
    }
    if can_reason && body["top_logprobs"].as_u64() > Some(5) {
        return error(
            400,
            "invalid_request_error",
            "Invalid value for 'top_logprobs': must be less than or equal to 5.",
        );
    }
    match body["max_completion_tokens"].as_u64().unwrap() {
        ..500 if reasons => completion("", "length", Value::Null),
        _ => answer(request),
    }
}

fn deepseek(request: &Request) -> Reply {
    let body = body(request);
    let thinks = body["thinking"]["type"] != "disabled";
    match body["max_tokens"].as_u64().expect("any other limit would be ignored") {
        _ if thinks && body["logprobs"] == true => {
            error(400, "invalid_request_error", "no logprobs")
        }
        ..500 if thinks => completion("", "length", Value::Null),
        _ => answer(request),
    }
}

/// Serves OpenAI under `/v1` and DeepSeek at the root. `intercept` gets each request and its
/// number, and may override the response.
pub fn start(
    mut intercept: impl FnMut(usize, &Request) -> Option<Reply> + Send + 'static,
) -> Server {
    let mut count = 0;
    Server::start(move |request| {
        count += 1;
        let authorization = &request.headers["authorization"];
        if *authorization != format!("Bearer {KEY}") {
            return error(
                401,
                "invalid_request_error",
                &format!("Incorrect API key: {authorization}"),
            );
        }
        assert!(body(request)["top_logprobs"].as_u64() <= Some(20));
        intercept(count, request).unwrap_or_else(|| match request.route.as_str() {
            "/v1/chat/completions" => openai(request),
            "/chat/completions" => deepseek(request),
            _ => Reply::new(404, "no such route"),
        })
    })
}
