//! Asks a language model what a learner will answer: prompts, requests, and the reading of replies.

mod budget;
mod client;
mod desk;
mod interview;
mod ledger;
mod prompt;
mod reading;
mod reply;
mod settings;

pub use budget::Budget;
pub use interview::{BatchCompletion, ReplyCounts, UsageEstimate};
pub use ledger::REPLIES;
pub use prompt::{Prompt, PromptContext, PromptRenderer, built_in};
pub use settings::{LlmSettings, RequestParams};
