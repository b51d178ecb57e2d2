//! Sends one request, and says whether and when it is worth sending again.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::redirect::Policy;
use serde::Deserialize;
use serde_json::Value;

use super::reply::Completion;
use super::settings::{LlmSettings, RequestParams};
use crate::remote;

/// A server that asks for a longer wait is better come back to later.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
/// Words in an error's type or code that mean that the money has run out.
const SPENT: [&str; 4] = ["insufficient_quota", "credit_balance", "spend_limit", "usage_limit"];

pub struct Fault {
    pub message: String,
    pub retry: Retry,
    /// Whether the server may have done the work, and so charge for it.
    pub may_cost: bool,
    /// Whether the key or the balance is at fault, so that no other request would fare better.
    pub is_final: bool,
}

#[derive(Debug, PartialEq)]
pub enum Retry {
    Never,
    Soon,
    After(Duration),
}

pub struct Client<'a> {
    http: reqwest::blocking::Client,
    call: &'a RequestParams,
    key: String,
    variable: &'a str,
}

impl<'a> Client<'a> {
    pub fn new(settings: &'a LlmSettings, call: &'a RequestParams) -> Result<Self> {
        let builder = remote::builder(Duration::from_secs_f64(settings.timeout.0));
        let http = builder.redirect(Policy::none()).build()?;
        Ok(Self { http, call, key: settings.api_key()?, variable: settings.key_variable() })
    }

    /// The reply as it came, and as far as it is understood.
    pub fn send(&self, prompt: &str) -> Result<(Value, Completion), Fault> {
        let passing =
            |message, may_cost| Fault { message, retry: Retry::Soon, may_cost, is_final: false };
        let lost = |error: reqwest::Error| {
            let may_cost = !error.is_connect();
            passing(format!("{:#}", anyhow::Error::new(error)), may_cost)
        };
        let request = self.http.post(&self.call.endpoint).bearer_auth(&self.key);
        let request = request.header(CONTENT_TYPE, "application/json");
        let response = request.body(self.call.body(prompt).to_string()).send().map_err(lost)?;
        let (status, headers) = (response.status(), response.headers().clone());
        let text = self.redact(&String::from_utf8_lossy(&response.bytes().map_err(lost)?));
        let body: Value = serde_json::from_str(&text).unwrap_or_default();
        if !status.is_success() {
            return Err(self.refusal(status.as_u16(), &headers, &body, &text));
        }
        let completion = Completion::deserialize(&body).map_err(|_| {
            passing(format!("the reply is no completion: {:.200}", text.trim()), true)
        })?;
        match completion.choices[0].finish_reason.as_deref() {
            Some(reason @ ("insufficient_system_resource" | "aborted")) => {
                Err(passing(format!("the server gave up: {reason}"), true))
            }
            _ => Ok((body, completion)),
        }
    }

    /// Servers quote keys in their errors. One of a few letters is a stand-in, and may be in any word.
    fn redact(&self, text: &str) -> String {
        if self.key.len() < 8 { text.to_owned() } else { text.replace(&self.key, "[the key]") }
    }

    fn refusal(&self, status: u16, headers: &HeaderMap, body: &Value, text: &str) -> Fault {
        let error = &body["error"];
        let said = error["message"].as_str().unwrap_or(text).trim();
        let sort = format!("{} {}", error["type"], error["code"]);
        let is_spent = status == 402 || SPENT.iter().any(|word| sort.contains(word));
        let is_about = |words: &[&str]| words.iter().any(|word| said.contains(word));
        let detail = match status {
            // Even a part of the key must not be repeated.
            401 => format!("it does not accept the key in {}", self.variable),
            _ if is_spent => format!("the account's balance or quota is used up: {said:.300}"),
            400 | 422 if is_about(&["temperature", "logprobs", "reasoning_effort"]) => {
                format!("{said:.300} (see model.reasoning_effort and model.logprobs)")
            }
            _ => format!("{said:.300}"),
        };
        let is_passing = match headers.get("x-should-retry") {
            _ if is_spent || status == 401 => false,
            Some(verdict) => verdict == "true",
            None => matches!(status, 408 | 409 | 429 | 500..),
        };
        let (retry, wait) = match asked_wait(headers, Timestamp::now()) {
            _ if !is_passing => (Retry::Never, String::new()),
            Some(wait) if wait > LONGEST_WAIT => {
                (Retry::Never, format!("; it asks to wait {} s", wait.as_secs()))
            }
            wait => (wait.map_or(Retry::Soon, Retry::After), String::new()),
        };
        let message = format!("{} answered {status}: {detail}{wait}", self.call.endpoint);
        Fault { message, retry, may_cost: false, is_final: is_spent || status == 401 }
    }
}

fn asked_wait(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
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
    fn a_wait_is_read_from_milliseconds_seconds_or_a_date() {
        let wait = |name: &'static str, value: &str| {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
            asked_wait(&headers, Timestamp::UNIX_EPOCH).map(|wait| wait.as_secs_f64())
        };
        assert_eq!(wait("retry-after-ms", "250"), Some(0.25));
        assert_eq!(wait("retry-after", "2"), Some(2.0));
        assert_eq!(wait("retry-after", "Thu, 01 Jan 1970 00:01:00 GMT"), Some(60.0));
        assert_eq!(wait("retry-after", "soon"), None);
    }
}
