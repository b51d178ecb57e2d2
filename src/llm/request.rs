//! A request's parameters, and the adjustments that a server's refusals lead to.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// The two names of the token limit.
pub const TOKEN_LIMITS: [&str; 2] = ["max_completion_tokens", "max_tokens"];
/// The most alternatives that OpenAI's current models and Azure give for a token.
const FEW_LOGPROBS: u64 = 5;

/// A request's endpoint and body, except for the prompt.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RequestParams {
    pub endpoint: String,
    parameters: Map<String, Value>,
}

impl RequestParams {
    pub fn new(endpoint: String, parameters: Map<String, Value>) -> Self {
        Self { endpoint, parameters }
    }

    pub fn body(&self, prompt: &str) -> Value {
        let mut body = Value::from(self.parameters.clone());
        body["messages"] = json!([{ "role": "user", "content": prompt }]);
        body.sort_all_objects();
        body
    }

    /// The key of this prompt's reply in the response cache. Replies are stored under the
    /// parameters as configured, whatever was adjusted to get them.
    pub fn key(&self, prompt: &str) -> String {
        blake3::hash(json!([self.endpoint, self.body(prompt)]).to_string().as_bytes()).to_string()
    }

    pub fn model(&self) -> &str {
        self.parameters["model"].as_str().unwrap_or_default()
    }

    pub fn reasoning_effort(&self) -> Option<&str> {
        self.parameters.get("reasoning_effort")?.as_str()
    }

    /// Gives the token limit under its older name too.
    pub fn with_max_tokens(mut self) -> Self {
        if let Some(limit) = self.parameters.get(TOKEN_LIMITS[0]).cloned() {
            self.parameters.insert(TOKEN_LIMITS[1].into(), limit);
        }
        self
    }

    pub fn adjusted(&self, adjustments: &[Adjustment]) -> Self {
        let mut adjusted = self.clone();
        adjustments.iter().for_each(|adjustment| adjustment.apply(&mut adjusted.parameters));
        adjusted
    }

    /// The change that may get these parameters past a refusal. `named` is the error's `param`.
    pub fn adjustment_for(&self, named: Option<&str>, message: &str) -> Option<Adjustment> {
        let words = || message.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let is_adjustable = |name: &&str| {
            let is_optional = ["temperature", "logprobs", "top_logprobs"].contains(name);
            (is_optional || TOKEN_LIMITS.contains(name)) && self.parameters.contains_key(*name)
        };
        // Some servers call the limit by one name, whichever was sent.
        let limit = || {
            TOKEN_LIMITS
                .into_iter()
                .find(is_adjustable)
                .filter(|_| words().any(|word| TOKEN_LIMITS.contains(&word)))
        };
        let name = named.into_iter().chain(words()).find(is_adjustable).or_else(limit)?;
        let value = self.parameters[name].as_u64().unwrap_or_default();
        let (name, other_limit) =
            (name.to_owned(), TOKEN_LIMITS[usize::from(name == TOKEN_LIMITS[0])]);
        Some(match name.as_str() {
            "top_logprobs" if value > FEW_LOGPROBS => Adjustment::Lower { name, to: FEW_LOGPROBS },
            "top_logprobs" | "logprobs" => Adjustment::Omit("logprobs".into()),
            "temperature" => Adjustment::Omit(name),
            // The limit is never left out, since it bounds the cost.
            _ => match words()
                .filter_map(|word| word.parse().ok())
                .filter(|bound| (16..value).contains(bound))
                .max()
            {
                Some(to) => Adjustment::Lower { name, to },
                None => Adjustment::Rename { name, to: other_limit.into() },
            },
        })
    }
}

/// A change to a parameter that a server refuses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Adjustment {
    Omit(String),
    Lower { name: String, to: u64 },
    Rename { name: String, to: String },
}

impl Adjustment {
    fn apply(&self, parameters: &mut Map<String, Value>) {
        match self {
            // `top_logprobs` goes with `logprobs`.
            Self::Omit(name) => parameters.retain(|key, _| !key.ends_with(name)),
            Self::Lower { name, to } => {
                if let Some(value) = parameters.get_mut(name) {
                    *value = json!(value.as_u64().min(Some(*to)));
                }
            }
            Self::Rename { name, to } => {
                if let Some(value) = parameters.remove(name) {
                    parameters.insert(to.clone(), value);
                }
            }
        }
    }
}

impl fmt::Display for Adjustment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Omit(name) => write!(formatter, "`{name}`, so it is not sent"),
            Self::Lower { name, to } => write!(formatter, "a larger `{name}`, so it is {to}"),
            Self::Rename { name, to } => write!(formatter, "`{name}`, so only `{to}` is sent"),
        }
    }
}
