//! The models. To add one, write its file and name it here.

mod model;
mod registry;

mod sequential;
mod tabular;
mod trees;

mod always_correct;
mod concept_mean;
mod confusion_prior;
mod dkt;
mod forest;
mod logistic;
mod mlp;
mod oracle;
mod random;
mod xgboost;

pub use model::{Data, Fit, Learning, Needs, Saved, Task};
pub use registry::{Kind, ModelSpec};
