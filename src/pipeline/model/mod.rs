//! One model on one fold with one seed.
//!
//! `models` takes it through `fit` and `evaluate`, `export` writes its folder, and `apply` uses such
//! a folder on other data. `ship` turns it into one file for the runtime.

mod apply;
mod evaluate;
mod export;
mod fit;
mod foreground;
mod models;
mod overlap;
mod prompts;
mod ship;
mod task;

pub use apply::{ModelRequest, parameters};
pub use evaluate::{Predicted, score};
pub use export::export;
pub use foreground::run_in_foreground;
pub use models::{Evaluation, ModelSource, Models};
pub use overlap::{knows_later_dates, overlap};
pub use prompts::CostEstimate;
pub use ship::Shipment;
pub use task::{Task, TrainingStage};
