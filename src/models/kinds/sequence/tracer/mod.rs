//! `tracer`, this project's own model. It predicts whether an answer is correct and, separately,
//! which distractor a wrong answer picks.
//!
//! Count features work even for rare concepts. An LSTM over those features and the answers, with a
//! state for each concept and item, adds what they miss. Each distractor is scored from its own
//! features, and the pooled scores also feed the prediction of correctness. Boosted trees on the same
//! features make other errors than the network, so the two are blended.

mod blend;
mod components;
mod export;
mod inputs;
mod model;
mod network;
mod simple;
mod states;
mod trees;
