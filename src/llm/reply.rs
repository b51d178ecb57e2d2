//! The parts of a chat completion that matter here. Servers differ in what they leave out.

use serde::Deserialize;

#[derive(Debug, Deserialize)]
pub struct Completion {
    /// The model that answered, which need not be the one named.
    pub model: Option<String>,
    pub choices: [Choice; 1],
    pub usage: Option<Usage>,
}

#[derive(Debug, Deserialize)]
pub struct Choice {
    pub message: Message,
    pub finish_reason: Option<String>,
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
