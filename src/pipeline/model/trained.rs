//! A model after fitting, and after validation.

use std::sync::Arc;

use crate::engine::{Engine, Input};
use crate::eval::audit::AuditOutcome;
use crate::models::{FitMethod, Needs};
use crate::nn::Curve;
use crate::pipeline::data::{Dataset, InputBuilder};
use crate::steps::fit::ResumePoint;
use crate::steps::inputs::FittedModel;
use crate::steps::score::Scores;

pub struct TrainedModel {
    pub model: FittedModel,
    /// The training statistics that its features are computed from, if it reads any.
    pub target_stats: Option<Input>,
    pub needs: Needs,
    /// `None` for a saved model, which was not fitted by this command.
    pub fit_seconds: Option<f64>,
}

impl TrainedModel {
    pub fn inputs<'a>(&self, engine: &'a Engine, dataset: &'a Dataset) -> InputBuilder<'a> {
        InputBuilder { engine, dataset, needs: self.needs, target_stats: self.target_stats.clone() }
    }

    pub fn curve(&self) -> Option<Curve> {
        Curve::open(&self.model.folder)
    }

    /// How many epochs a network trained for.
    pub fn epochs(&self) -> Option<usize> {
        (self.needs.method == FitMethod::Network).then_some(self.curve()?.val_loss.len())
    }

    /// Where a longer training can resume from this one.
    pub fn resume_point(&self) -> Option<ResumePoint> {
        Some(ResumePoint { model: self.model.folder.to_path_buf(), seconds: self.fit_seconds? })
    }
}

/// A model that has been scored and audited on the validation rows.
pub struct ValidatedModel {
    pub dataset: Arc<Dataset>,
    pub trained: TrainedModel,
    /// `None` for an LLM outside a sweep, where the scores would be paid for and not used.
    pub val: Option<Scores>,
    /// Covers the test rows too once they are scored. `None` for a model that does not predict from
    /// answers, or whose training is paused.
    pub audit: Option<AuditOutcome>,
}
