//! Computes what a model reads beside a split's rows: features, vectors and descriptions.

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
        let vectors = dataset.vector_stores(engine, needs)?.map(|_, it| it.split(SplitName::Train));
        let step = CountAnswers { train: dataset.split(SplitName::Train), vectors };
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
        let vectors = dataset.vector_stores(engine, needs)?.map(|_, store| store.split(name));
        let features = |target_stats: Input| {
            let (split, vectors) = (split.clone(), vectors.clone());
            let step = ComputeFeatures { split, target_stats, vectors, mode };
            engine.run(&step, &format!("{name} rows"))
        };
        Ok(SplitInputs {
            images: dataset.image_store(engine, needs)?.map(|store| store.split(name)),
            features: self.target_stats.clone().map(features).transpose()?,
            descriptions: needs.descriptions.then(|| dataset.splits.descriptions()),
            edges: (needs.python && name == SplitName::Train).then(|| dataset.splits.edges()),
            vectors,
            split,
        })
    }
}
