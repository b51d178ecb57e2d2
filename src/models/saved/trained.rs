//! A trained model, as the steps get it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::engine::{Input, Unkeyed, Usage};
use crate::models::api::{FitMethod, ModelInput, Predictor, Saved, TRAINING_DIR};
use crate::models::candidates::predict_in_copies;
use crate::models::interpreter::Installation;
use crate::models::registry::ModelSpec;
use crate::models::sources::Sources;
use crate::nn::{Curve, Monitor, Runtime};

#[derive(Clone, Serialize, Deserialize)]
pub struct TrainedModel {
    pub spec: ModelSpec,
    /// What the kind's `fit` wrote.
    pub folder: Input,
    /// The part of `folder` that its features are computed from, if it reads any.
    pub target_stats: Option<Input>,
    pub runtime: Runtime,
    /// The user's Python, if the model runs in it.
    pub python: Option<Installation>,
    pub origin: Unkeyed<Origin>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Origin {
    /// By this command, or by an earlier one with this cache.
    Fitted {
        usage: Usage,
        /// The folder of the user's original source files, which the model has copies of.
        source_dir: Option<PathBuf>,
    },
    /// From a folder that the user gave.
    Supplied,
}

impl TrainedModel {
    pub fn training_dir(&self) -> PathBuf {
        self.folder.join(TRAINING_DIR)
    }

    pub fn source_dir(&self) -> Option<&Path> {
        match &self.origin.value {
            Origin::Fitted { source_dir, .. } => source_dir.as_deref(),
            Origin::Supplied => None,
        }
    }

    pub fn fit_usage(&self) -> Option<Usage> {
        match self.origin.value {
            Origin::Fitted { usage, .. } => Some(usage),
            Origin::Supplied => None,
        }
    }

    pub fn curve(&self) -> Option<Curve> {
        Curve::open(&self.folder)
    }

    /// Loads the model once, and calls `body` with a predictor whose outputs are validated.
    /// `scratch` is for temporary files.
    pub fn with_predictor<T>(
        &self,
        scratch: &Path,
        monitor: &dyn Monitor,
        body: impl FnOnce(&dyn Predictor) -> Result<T>,
    ) -> Result<T> {
        let model = self.spec.build()?;
        let needs = model.needs();
        needs.require_device(self.runtime)?;
        let (folder, source_dir) = (&*self.folder, self.source_dir());
        let saved = Saved { folder, runtime: self.runtime, source_dir, scratch, monitor };
        let predictor = model.load(&saved)?;
        let result = body(&|data: &ModelInput| {
            let prediction = if data.split.layout.candidates && !needs.candidates {
                predict_in_copies(&*predictor, data, needs.method == FitMethod::Program)?
            } else {
                predictor.predict(data)?
            };
            prediction.validate(&data.split)?;
            Ok(prediction)
        })?;
        if let (Some(observer), None) = (monitor.observer(), source_dir) {
            Sources::require_copies_match(folder, observer.reads().files.keys())?;
        }
        Ok(result)
    }
}
