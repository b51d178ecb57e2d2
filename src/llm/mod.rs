//! The LLM baseline: prompts, chat completion requests, and parsing of replies.

mod batch;
mod budget;
mod client;
mod completion;
mod dispatcher;
mod parse;
mod prompt;
mod reply_set;
mod request;
mod response_cache;
mod settings;

pub use batch::{BatchCompletion, ReplyCounts, UsageEstimate};
pub use budget::Budget;
pub use prompt::{Prompt, PromptContext, PromptRenderer, built_in};
pub use request::RequestParams;
pub use response_cache::REPLIES;
pub use settings::LlmSettings;
