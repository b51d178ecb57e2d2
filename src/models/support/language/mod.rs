//! What the fine-tuned language models share.

mod model;
mod tokeniser;

pub use model::{HEAD, LanguageModel, OptionScorer, fit, load, needs, train_defaults};
pub use tokeniser::{PADDING, TOKENS_FILE, TokenBatch};
