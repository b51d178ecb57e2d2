//! The parts of a chat completion that matter here. Servers differ in what they leave out.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// A reply that was paid for is not thrown away over a part that can be done without.
fn if_well_formed<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    from: D,
) -> Result<Option<T>, D::Error> {
    Ok(serde_json::from_value(Value::deserialize(from)?).ok())
}

#[derive(Debug, Deserialize)]
pub struct Completion {
    /// The model that answered, which need not be the one named.
    pub model: Option<String>,
    pub choices: [Choice; 1],
    #[serde(default, deserialize_with = "if_well_formed")]
    pub usage: Option<Usage>,
}

#[derive(Debug, Deserialize)]
pub struct Choice {
    pub message: Message,
    pub finish_reason: Option<String>,
    #[serde(default, deserialize_with = "if_well_formed")]
    pub logprobs: Option<Logprobs>,
}

#[derive(Debug, Deserialize)]
pub struct Message {
    pub content: Option<String>,
    pub refusal: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct Logprobs {
    pub content: Option<Vec<Token>>,
}

#[derive(Debug, Deserialize)]
pub struct Token {
    pub token: String,
    pub logprob: Option<f64>,
    /// The likeliest tokens in its place.
    pub top_logprobs: Option<Vec<Token>>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Usage {
    pub prompt_tokens: usize,
    pub completion_tokens: usize,
}
