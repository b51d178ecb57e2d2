//! Language models, fine-tuned or prompted.

pub mod llm;
mod lm_mcc;
mod lm_seq2seq;
