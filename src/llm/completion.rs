//! The fields of a chat completion response that `cb` uses. Servers differ in which they omit.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// Reads a malformed optional field as `None`, so that a paid reply is not discarded.
fn if_well_formed<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    from: D,
) -> Result<Option<T>, D::Error> {
    Ok(serde_json::from_value(Value::deserialize(from)?).ok())
}

#[derive(Debug, Deserialize)]
pub struct Completion {
    /// The model that answered, which need not be the one named.
    pub model: Option<String>,
    pub choices: [CompletionChoice; 1],
    #[serde(default, deserialize_with = "if_well_formed")]
    pub usage: Option<Usage>,
}

impl Completion {
    /// Stands for a prompt that the server refused with an error.
    pub fn refusal(reason: String) -> Self {
        let message = ChatMessage { content: None, refusal: Some(reason) };
        Self {
            model: None,
            choices: [CompletionChoice { message, finish_reason: None, logprobs: None }],
            usage: None,
        }
    }
}

#[derive(Debug, Deserialize)]
pub struct CompletionChoice {
    pub message: ChatMessage,
    pub finish_reason: Option<String>,
    #[serde(default, deserialize_with = "if_well_formed")]
    pub logprobs: Option<Logprobs>,
}

#[derive(Debug, Deserialize)]
pub struct ChatMessage {
    pub content: Option<String>,
    pub refusal: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct Logprobs {
    pub content: Option<Vec<TokenLogprob>>,
}

#[derive(Debug, Deserialize)]
pub struct TokenLogprob {
    pub token: String,
    pub logprob: Option<f64>,
    /// The most likely tokens at this position.
    pub top_logprobs: Option<Vec<TokenLogprob>>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Usage {
    pub prompt_tokens: usize,
    pub completion_tokens: usize,
}
