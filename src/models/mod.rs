//! The models. To add one, write its file and name it here.

mod model;
mod registry;
mod sources;

mod classical;
mod language;
mod sequential;
mod tabular;
mod tracer_inputs;
mod trees;

mod akt;
mod always_correct;
mod atkt;
mod bkt;
mod command;
mod concept_mean;
mod confusion_prior;
mod dkt;
mod dkt_plus;
mod dkvmn;
mod elo;
mod forest;
mod kqn;
pub mod llm;
mod lm_mcc;
mod lm_seq2seq;
mod logistic;
mod mlp;
mod oracle;
mod pfa;
mod random;
mod sakt;
mod simplekt;
mod species_classifier;
mod tracer;
mod xgboost;

#[cfg(test)]
mod leaky;

pub use language::TOKENS;
pub use model::{Data, Fit, Learning, Model, Needs, Saved, TRAINING, Task};
pub use registry::{Kind, ModelSpec};
pub use sources::Sources;
