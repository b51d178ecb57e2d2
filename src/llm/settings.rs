//! The settings of `kind = "llm"`, and the request parameters that they give for each provider.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use url::Url;

use crate::config::{Count, NonNegative, Positive};
use crate::error::{bad_input, require};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum Provider {
    /// OpenAI, or with `base_url` any server that is compatible with it.
    #[default]
    Openai,
    Deepseek,
}

/// The price per million tokens.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Price {
    input: NonNegative,
    output: NonNegative,
}

impl Price {
    pub fn of(self, input_tokens: usize, output_tokens: usize) -> f64 {
        (self.input.0 * input_tokens as f64 + self.output.0 * output_tokens as f64) / 1e6
    }
}

/// A chat model that is prompted once for each scored row.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LlmSettings {
    /// The provider whose request format is used.
    pub provider: Provider,
    /// The model's name at the provider. It has no default.
    pub name: String,
    /// The URL before `/chat/completions`; the provider's own unless set.
    pub base_url: Option<String>,
    /// The sampling temperature. It is not sent to reasoning models, which reject or ignore it.
    pub temperature: NonNegative,
    /// The reasoning effort, as the provider names it; `"none"` disables reasoning where possible.
    pub reasoning_effort: Option<String>,
    /// The token limit of a reply, including reasoning; 32 unless set, or 4096 for a reasoning
    /// model.
    pub max_tokens: Option<Count>,
    /// Whether to request token probabilities. They are never requested from reasoning models.
    pub logprobs: bool,
    /// How many of the learner's last answers a prompt shows.
    pub history: u32,
    /// `readable`, `readable_stats`, or the path of a tera template.
    pub template: String,
    /// The environment variable with the API key; `OPENAI_API_KEY` or `DEEPSEEK_API_KEY` unless
    /// set.
    pub api_key_env: Option<String>,
    /// The maximum number of concurrent requests.
    pub concurrency: Count,
    /// The maximum number of requests that one command sends for this run, including retries.
    pub max_requests: Option<u32>,
    /// The price per million tokens, as `{ input, output }`.
    pub price: Option<Price>,
    /// The maximum that one command spends on this run, according to `price`.
    pub max_cost: Option<NonNegative>,
    /// The seconds to wait for a reply.
    pub timeout: Positive,
    /// How many times a request is retried after a transient error.
    pub retries: u32,
}

impl Default for LlmSettings {
    fn default() -> Self {
        Self {
            provider: Provider::default(),
            name: String::new(),
            base_url: None,
            temperature: NonNegative(0.0),
            reasoning_effort: None,
            max_tokens: None,
            logprobs: true,
            history: 20,
            template: "readable".into(),
            api_key_env: None,
            concurrency: Count(4),
            max_requests: None,
            price: None,
            max_cost: None,
            timeout: Positive(120.0),
            retries: 5,
        }
    }
}

/// A request's endpoint and body, except for the prompt.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RequestParams {
    pub endpoint: String,
    parameters: Map<String, Value>,
}

impl RequestParams {
    pub fn body(&self, prompt: &str) -> Value {
        let mut body = Value::from(self.parameters.clone());
        body["messages"] = json!([{ "role": "user", "content": prompt }]);
        body.sort_all_objects();
        body
    }

    /// The key of this prompt's reply in the response cache.
    pub fn key(&self, prompt: &str) -> String {
        blake3::hash(json!([self.endpoint, self.body(prompt)]).to_string().as_bytes()).to_string()
    }

    pub fn model(&self) -> &str {
        self.parameters["model"].as_str().unwrap_or_default()
    }
}

impl LlmSettings {
    /// The settings that only control how requests are sent, and cannot change a reply.
    pub const LIMITS: &[&str] =
        &["api_key_env", "concurrency", "max_requests", "price", "max_cost", "timeout", "retries"];

    pub fn check(&self) -> Result<(), (&'static str, String)> {
        let is_valid_url = |url: Url| {
            let has_no_credentials = url.username().is_empty() && url.password().is_none();
            matches!(url.scheme(), "http" | "https") && has_no_credentials && url.query().is_none()
        };
        let is_variable = |name: &String| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let (key, problem) = if self.name.trim().is_empty() {
            ("name", "expected the name of the provider's model")
        } else if !Url::parse(&self.endpoint()).is_ok_and(is_valid_url) {
            ("base_url", "expected an http or https address, with no password or query in it")
        } else if !self.api_key_env.iter().all(is_variable) {
            ("api_key_env", "expected the name of a variable, not the key itself")
        } else if self.temperature.0 > 2.0 {
            ("temperature", "expected a number from 0 to 2")
        } else if self.max_cost.is_some() && self.price.is_none() {
            ("max_cost", "requires `price = { input, output }`, per million tokens")
        } else if self.timeout.0 > 86_400.0 {
            ("timeout", "expected at most 86400 seconds")
        } else {
            return Ok(());
        };
        Err((key, problem.into()))
    }

    fn endpoint(&self) -> String {
        let base = self.base_url.as_deref().unwrap_or(match self.provider {
            Provider::Openai => "https://api.openai.com/v1",
            Provider::Deepseek => "https://api.deepseek.com",
        });
        let base = base.trim_end_matches('/').trim_end_matches("/chat/completions");
        format!("{base}/chat/completions")
    }

    /// Without `reasoning_effort`, this is inferred from the name: OpenAI's `o` series, GPT-5 and
    /// later, and DeepSeek's `reasoner`.
    fn is_reasoning_model(&self) -> bool {
        let series = |prefix| self.name.strip_prefix(prefix)?.chars().next()?.to_digit(10);
        match (&self.reasoning_effort, self.provider) {
            (Some(effort), _) => effort != "none",
            (None, Provider::Openai) => series("o").is_some() || series("gpt-") >= Some(5),
            (None, Provider::Deepseek) => self.name.contains("reasoner"),
        }
    }

    pub fn token_limit(&self) -> usize {
        self.max_tokens.map_or(if self.is_reasoning_model() { 4096 } else { 32 }, |count| count.0)
    }

    pub fn request_params(&self) -> RequestParams {
        let mut parameters = Map::new();
        let mut set = |key: &str, value: Value| drop(parameters.insert(key.into(), value));
        set("model", json!(self.name));
        let effort = self.reasoning_effort.as_ref();
        let effort = match self.provider {
            Provider::Openai => {
                set("max_completion_tokens", json!(self.token_limit()));
                effort
            }
            Provider::Deepseek => {
                set("max_tokens", json!(self.token_limit()));
                set(
                    "thinking",
                    json!({ "type": if self.is_reasoning_model() { "enabled" } else { "disabled" } }),
                );
                effort.filter(|_| self.is_reasoning_model())
            }
        };
        effort.into_iter().for_each(|effort| set("reasoning_effort", json!(effort)));
        if !self.is_reasoning_model() {
            set("temperature", json!(self.temperature));
            if self.logprobs {
                set("logprobs", json!(true));
                set("top_logprobs", json!(20));
            }
        }
        RequestParams { endpoint: self.endpoint(), parameters }
    }

    pub fn api_key_variable(&self) -> &str {
        self.api_key_env.as_deref().unwrap_or(match self.provider {
            Provider::Openai => "OPENAI_API_KEY",
            Provider::Deepseek => "DEEPSEEK_API_KEY",
        })
    }

    pub fn api_key(&self) -> Result<String> {
        let variable = self.api_key_variable();
        let key = std::env::var(variable).ok().map(|key| key.trim().to_owned());
        let key = key.filter(|key| !key.is_empty()).ok_or_else(|| {
            bad_input!("{variable} is not set; it must hold the API key for {}", self.endpoint())
        })?;
        require!(
            key.bytes().all(|byte| byte.is_ascii_graphic()),
            "{variable} does not hold a valid API key"
        );
        Ok(key)
    }
}
