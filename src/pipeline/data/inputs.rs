//! Computes what a model reads beside a split's rows: features, image features and common names.

use anyhow::Result;

use super::dataset::Dataset;
use crate::config::Fraction;
use crate::data::SplitName;
use crate::engine::{Engine, Input};
use crate::features::EncodingMode;
use crate::models::Needs;
use crate::steps::count::CountAnswers;
use crate::steps::features::ComputeFeatures;
use crate::steps::hide::HideAnswers;
use crate::steps::inputs::SplitInputs;

/// Builds one model's inputs from one data set.
pub struct InputBuilder<'a> {
    pub engine: &'a Engine,
    pub dataset: &'a Dataset,
    pub needs: Needs,
    /// The training statistics that features are computed from, if the model reads features.
    pub target_stats: Option<Input>,
}

impl<'a> InputBuilder<'a> {
    /// For a model that is yet to be fitted on the data set's training split.
    pub fn for_training(engine: &'a Engine, dataset: &'a Dataset, needs: Needs) -> Result<Self> {
        let step = CountAnswers { train: dataset.split(SplitName::Train) };
        let stats = needs.features.then(|| engine.run(&step, "training learners")).transpose()?;
        Ok(Self { engine, dataset, needs, target_stats: stats })
    }

    pub fn build(&self, name: SplitName) -> Result<SplitInputs> {
        self.build_observed(name, None)
    }

    /// The inputs of a split whose answers after the `observed` share of each history are hidden.
    pub fn build_observed(
        &self,
        name: SplitName,
        observed: Option<Fraction>,
    ) -> Result<SplitInputs> {
        let Self { engine, dataset, needs, .. } = *self;
        let mut split = dataset.split(name);
        if let Some(observed) = observed {
            split = engine.run(&HideAnswers { split, observed }, &format!("{name} rows"))?;
        }
        let mode = match name {
            SplitName::Train => EncodingMode::Training,
            SplitName::Val | SplitName::Test => EncodingMode::HeldOut,
        };
        let features = |target_stats: Input| {
            let step = ComputeFeatures { split: split.clone(), target_stats, mode };
            engine.run(&step, &format!("{name} rows"))
        };
        Ok(SplitInputs {
            images: dataset.image_store(engine, needs)?.map(|store| store.split(name)),
            features: self.target_stats.clone().map(features).transpose()?,
            common_names: needs.common_names.then(|| dataset.splits.common_names()),
            split,
        })
    }
}
