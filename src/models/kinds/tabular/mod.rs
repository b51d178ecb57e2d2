//! Models that read one row of features for each question.

mod forest;
pub mod logistic;
mod mlp;
mod species_classifier;
mod xgboost;
