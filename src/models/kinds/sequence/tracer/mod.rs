//! `tracer`, this project's own model. It predicts whether an answer is correct and, separately,
//! which distractor a wrong answer picks.
//!
//! Count features work even for rare concepts, and an LSTM over those features and the answers adds
//! what they miss. Each distractor is scored from its own features, and the pooled scores also feed
//! the prediction of correctness.

mod model;
mod network;
