//! One model on one fold with one seed: fit, predict, audit and score.

mod evaluate;
mod fit;
mod foreground;
mod llm_eval;
mod models;
mod predict_file;
mod saved;
mod saved_encoder;
mod saved_query;
mod smoke_test;
mod task;
mod terminal;
mod trained;
mod training_record;

pub use evaluate::score;
pub use foreground::run_in_foreground;
pub use llm_eval::CostEstimate;
pub use models::{ModelSource, Models};
pub use predict_file::ModelRequest;
pub use saved::SavedModel;
pub use task::{Task, TrainingStage};
pub use trained::ValidatedModel;
