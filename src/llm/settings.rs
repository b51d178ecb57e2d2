//! The settings of `kind = "llm"`, and the request parameters that they give for each provider.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use url::Url;

use super::request::RequestParams;
use crate::config::{Count, NonNegative, Positive};
use crate::error::{bad_input, require};
use crate::remote::env_var;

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
    /// The URL before `/chat/completions`. Unless set, it is `OPENAI_BASE_URL` for `openai`, or else the provider's own.
    pub base_url: Option<String>,
    /// The sampling temperature. It is not sent to the providers' reasoning models, which reject or ignore it.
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
            timeout: Positive(600.0),
            retries: 5,
        }
    }
}

impl LlmSettings {
    /// The settings that only control how requests are sent, and cannot change a reply.
    pub const LIMITS: &[&str] =
        &["api_key_env", "concurrency", "max_requests", "price", "max_cost", "timeout", "retries"];

    pub fn check(&self) -> Result<(), (&'static str, String)> {
        let is_valid_url = |url: Url| {
            let is_secret = |name: &str| {
                ["key", "token", "secret", "sig"].iter().any(|word| name.contains(word))
            };
            let has_secret = !url.username().is_empty()
                || url.password().is_some()
                || url.query_pairs().any(|(name, _)| is_secret(&name.to_lowercase()));
            matches!(url.scheme(), "http" | "https") && !has_secret
        };
        let is_variable = |name: &String| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let (key, problem) = if self.name.trim().is_empty() {
            ("name", "expected the name of the provider's model")
        } else if !Url::parse(&self.endpoint()).is_ok_and(is_valid_url) {
            match self.base_url {
                Some(_) => {
                    ("base_url", "expected an http or https address, with no password or key in it")
                }
                None => (
                    "base_url",
                    "OPENAI_BASE_URL must be an http or https address, with no password or key in it",
                ),
            }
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

    /// Where the prompts and the API key are sent.
    pub fn endpoint(&self) -> String {
        let default = || match self.provider {
            Provider::Openai => {
                env_var("OPENAI_BASE_URL").unwrap_or("https://api.openai.com/v1".into())
            }
            Provider::Deepseek => "https://api.deepseek.com".into(),
        };
        let base = self.base_url.clone().unwrap_or_else(default);
        let (base, query) = base.split_at(base.find('?').unwrap_or(base.len()));
        let base = base.trim_end_matches('/').trim_end_matches("/chat/completions");
        format!("{base}/chat/completions{query}")
    }

    /// The name without a gateway's prefix, such as `openai/`.
    fn bare_name(&self) -> String {
        self.name.rsplit('/').next().unwrap_or_default().to_lowercase()
    }

    /// Without `reasoning_effort`, this is inferred from the name.
    fn is_reasoning_model(&self) -> bool {
        let name = self.bare_name();
        self.reasons_if_named(&name) || (self.reasoning_effort.is_none() && is_open_reasoner(&name))
    }

    fn reasons_if_named(&self, name: &str) -> bool {
        match (&self.reasoning_effort, self.provider) {
            (Some(effort), _) => effort != "none",
            (None, Provider::Openai) => is_openai_reasoner(name),
            (None, Provider::Deepseek) => name.contains("reasoner"),
        }
    }

    /// Whether the server may be one that ignores `max_completion_tokens`, as Ollama does.
    pub fn may_need_max_tokens(&self) -> bool {
        let is_hosted = |url: Url| {
            url.domain()
                .is_some_and(|host| host == "api.openai.com" || host.ends_with(".azure.com"))
        };
        !Url::parse(&self.endpoint()).is_ok_and(is_hosted) && !is_openai_reasoner(&self.bare_name())
    }

    pub fn token_limit(&self) -> usize {
        self.token_limit_if(self.is_reasoning_model())
    }

    fn token_limit_if(&self, reasons: bool) -> usize {
        self.max_tokens.map_or(if reasons { 4096 } else { 32 }, |count| count.0)
    }

    pub fn request_params(&self) -> RequestParams {
        let reasons = self.is_reasoning_model();
        let is_open = self.reasoning_effort.is_none() && is_open_reasoner(&self.bare_name());
        self.params_for(reasons, !reasons || is_open)
    }

    /// The parameters under which replies were stored by releases that knew only the providers' own
    /// names for reasoning models, if they differ.
    pub fn earlier_params(&self) -> Option<RequestParams> {
        let reasons = self.reasons_if_named(&self.name);
        (reasons != self.is_reasoning_model()).then(|| self.params_for(reasons, !reasons))
    }

    fn params_for(&self, reasons: bool, takes_temperature: bool) -> RequestParams {
        let mut parameters = Map::new();
        let mut set = |key: &str, value: Value| drop(parameters.insert(key.into(), value));
        set("model", json!(self.name));
        let (effort, limit) = (self.reasoning_effort.as_ref(), json!(self.token_limit_if(reasons)));
        let effort = match self.provider {
            Provider::Openai => {
                set("max_completion_tokens", limit);
                effort
            }
            Provider::Deepseek => {
                set("max_tokens", limit);
                set("thinking", json!({ "type": if reasons { "enabled" } else { "disabled" } }));
                effort.filter(|_| reasons)
            }
        };
        effort.into_iter().for_each(|effort| set("reasoning_effort", json!(effort)));
        if takes_temperature {
            set("temperature", json!(self.temperature));
        }
        if self.logprobs && !reasons {
            set("logprobs", json!(true));
            set("top_logprobs", json!(20));
        }
        RequestParams::new(self.endpoint(), parameters)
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

/// OpenAI's `o` series, and GPT-5 and later.
fn is_openai_reasoner(name: &str) -> bool {
    let series = |prefix| name.strip_prefix(prefix)?.chars().next()?.to_digit(10);
    series("o").is_some() || series("gpt-") >= Some(5)
}

/// Models with open weights that reason unless told not to.
fn is_open_reasoner(name: &str) -> bool {
    let has_any = |words: &[&str]| words.iter().any(|word| name.contains(word));
    has_any(&["gpt-oss", "qwq", "deepseek-r1", "thinking"])
        || (name.contains("qwen3") && !has_any(&["instruct", "coder"]))
}
