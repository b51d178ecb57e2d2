//! Sends one chat completion request, and classifies errors for retrying.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::redirect::Policy;
use serde::Deserialize;
use serde_json::Value;

use super::completion::Completion;
use super::request::{Adjustment, RequestParams};
use super::settings::{LlmSettings, Provider};
use crate::remote::{client_builder, env_var};

/// A longer `Retry-After` fails the run, which can be resumed later.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(120);
/// Substrings of an error's type or code that mean that the quota or balance is exhausted.
const QUOTA_ERRORS: [&str; 4] =
    ["insufficient_quota", "credit_balance", "spend_limit", "usage_limit"];

/// Parts of an error's type, code or message that mean that the prompt itself is the cause.
const PROMPT_ERRORS: [&str; 12] = [
    "context_length",
    "context length",
    "context size",
    "context window",
    "too long",
    "string_above_max_length",
    "content_filter",
    "content_policy",
    "content management policy",
    "content exists risk",
    "invalid_prompt",
    "input length",
];

pub struct RequestError {
    pub message: String,
    pub retry: Retry,
    /// Whether the server may have done the work, and so charge for it.
    pub may_be_billed: bool,
    /// Whether the API key or the balance is the cause, so that every other request would fail too.
    pub is_fatal: bool,
}

#[derive(Debug, PartialEq)]
pub enum Retry {
    Never,
    /// This prompt is refused for its content or length, and others may succeed.
    NextPrompt,
    Adjusted(Adjustment),
    Backoff,
    After(Duration),
}

pub struct ChatClient<'a> {
    http: reqwest::blocking::Client,
    /// The headers that are sent besides `Authorization`.
    headers: Vec<(&'static str, String)>,
    api_key: String,
    api_key_variable: &'a str,
}

impl<'a> ChatClient<'a> {
    pub fn new(settings: &'a LlmSettings) -> Result<Self> {
        let builder = client_builder(Duration::from_secs_f64(settings.timeout.0));
        let http = builder.redirect(Policy::none()).build()?;
        let api_key = settings.api_key()?;
        let headers = [
            ("OpenAI-Organization", env_var("OPENAI_ORG_ID")),
            ("OpenAI-Project", env_var("OPENAI_PROJECT_ID")),
            // Azure's classic route.
            ("api-key", settings.endpoint().contains("api-version=").then(|| api_key.clone())),
        ];
        let headers = headers.into_iter().filter(|_| settings.provider == Provider::Openai);
        Ok(Self {
            http,
            headers: headers.filter_map(|(name, value)| Some((name, value?))).collect(),
            api_key,
            api_key_variable: settings.api_key_variable(),
        })
    }

    /// Returns the raw response body and its parsed form.
    pub fn send(
        &self,
        params: &RequestParams,
        prompt: &str,
    ) -> Result<(Value, Completion), RequestError> {
        let transient = |message, may_be_billed| RequestError {
            message,
            retry: Retry::Backoff,
            may_be_billed,
            is_fatal: false,
        };
        let network_error = |error: reqwest::Error| {
            let may_be_billed = !error.is_connect();
            transient(format!("{:#}", anyhow::Error::new(error)), may_be_billed)
        };
        let request = self.http.post(&params.endpoint).bearer_auth(&self.api_key);
        let request = request.header(CONTENT_TYPE, "application/json");
        let request = self
            .headers
            .iter()
            .fold(request, |request, (name, value)| request.header(*name, value));
        let response =
            request.body(params.body(prompt).to_string()).send().map_err(network_error)?;
        let (status, headers) = (response.status(), response.headers().clone());
        let text = self.redact(&String::from_utf8_lossy(&response.bytes().map_err(network_error)?));
        let body: Value = serde_json::from_str(&text).unwrap_or_default();
        if !status.is_success() {
            return Err(self.http_error(params, status.as_u16(), &headers, &body, &text));
        }
        let completion = Completion::deserialize(&body).map_err(|_| {
            transient(format!("the reply is not a chat completion: {:.200}", text.trim()), true)
        })?;
        match completion.choices[0].finish_reason.as_deref() {
            Some(reason @ ("insufficient_system_resource" | "aborted")) => {
                Err(transient(format!("the server aborted the request: {reason}"), true))
            }
            _ => Ok((body, completion)),
        }
    }

    /// Removes the API key, which servers quote in errors. A very short key is a placeholder that
    /// could match any word, so it is left.
    fn redact(&self, text: &str) -> String {
        if self.api_key.len() < 8 {
            text.to_owned()
        } else {
            text.replace(&self.api_key, "[the key]")
        }
    }

    fn http_error(
        &self,
        params: &RequestParams,
        status: u16,
        headers: &HeaderMap,
        body: &Value,
        text: &str,
    ) -> RequestError {
        let error = &body["error"];
        let reason = error["message"].as_str().unwrap_or(text).trim();
        let error_kind = format!("{} {}", error["type"], error["code"]);
        let is_out_of_quota =
            status == 402 || QUOTA_ERRORS.iter().any(|word| error_kind.contains(word));
        let mentions = |words: &[&str]| words.iter().any(|word| reason.contains(word));
        let detail = match status {
            // The server's message may quote part of the key, so it is not shown.
            401 => format!("the server does not accept the key in {}", self.api_key_variable),
            _ if is_out_of_quota => {
                format!("the account's balance or quota is used up: {reason:.300}")
            }
            400 | 422 if mentions(&["temperature", "logprobs", "reasoning_effort"]) => {
                format!("{reason:.300} (see model.reasoning_effort and model.logprobs)")
            }
            _ => format!("{reason:.300}"),
        };
        let is_transient = match headers.get("x-should-retry") {
            _ if is_out_of_quota || status == 401 => false,
            Some(should_retry) => should_retry == "true",
            None => matches!(status, 408 | 409 | 429 | 500..),
        };
        let (retry, wait) = match retry_after(headers, Timestamp::now()) {
            _ if !is_transient && !is_out_of_quota && matches!(status, 400 | 413 | 422) => {
                let description = format!("{error_kind} {reason}").to_lowercase();
                let retry = match status == 413
                    || PROMPT_ERRORS.iter().any(|words| description.contains(words))
                {
                    true => Retry::NextPrompt,
                    false => params
                        .adjustment_for(error["param"].as_str(), reason)
                        .map_or(Retry::Never, Retry::Adjusted),
                };
                (retry, String::new())
            }
            _ if !is_transient => (Retry::Never, String::new()),
            Some(wait) if wait > MAX_RETRY_AFTER => {
                (Retry::Never, format!("; the server asks to wait {} s", wait.as_secs()))
            }
            wait => (wait.map_or(Retry::Backoff, Retry::After), String::new()),
        };
        let message = format!("{} answered {status}: {detail}{wait}", params.endpoint);
        RequestError {
            message,
            retry,
            may_be_billed: false,
            is_fatal: is_out_of_quota || status == 401,
        }
    }
}

fn retry_after(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let text = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let number = |name| text(name)?.parse::<f64>().ok();
    let until_date = || {
        let date = jiff::fmt::rfc2822::parse(text("retry-after")?).ok()?;
        Some(date.timestamp().duration_since(now).as_secs_f64())
    };
    let seconds = number("retry-after-ms")
        .map(|ms| ms / 1e3)
        .or(number("retry-after"))
        .or_else(until_date)?;
    Some(Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_parsed_from_milliseconds_seconds_or_a_date() {
        let wait = |name: &'static str, value: &str| {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
            retry_after(&headers, Timestamp::UNIX_EPOCH).map(|wait| wait.as_secs_f64())
        };
        assert_eq!(wait("retry-after-ms", "250"), Some(0.25));
        assert_eq!(wait("retry-after", "2"), Some(2.0));
        assert_eq!(wait("retry-after", "Thu, 01 Jan 1970 00:01:00 GMT"), Some(60.0));
        assert_eq!(wait("retry-after", "soon"), None);
    }
}
