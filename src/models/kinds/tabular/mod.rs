//! Models that read one row of features for each question.

mod forest;
mod logistic;
mod mlp;
mod species_classifier;
mod xgboost;
