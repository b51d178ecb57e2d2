//! A split, with the features and photos that a model needs beside it.

use anyhow::Result;

use super::chain::Pipeline;
use super::dataset::Dataset;
use crate::data::SplitName;
use crate::engine::Input;
use crate::features::EncodingMode;
use crate::models::Needs;
use crate::steps::features::{Count, Features};
use crate::steps::inputs::SplitInputs;

impl Pipeline<'_> {
    /// Computes all that a model with these needs reads, short of fitting it.
    pub fn prepare_inputs(&self, dataset: &Dataset, needs: Needs) -> Result<()> {
        if dataset.misfit(needs).is_none() {
            let population = self.population(dataset, needs)?;
            for role in SplitName::ALL {
                self.rows(dataset, role, needs, population.as_ref())?;
            }
        }
        Ok(())
    }

    pub(super) fn population(&self, dataset: &Dataset, needs: Needs) -> Result<Option<Input>> {
        let count = || {
            self.engine.run(&Count { train: dataset.split(SplitName::Train) }, "training learners")
        };
        Ok(needs.features.then(count).transpose()?.map(|tallies| tallies.as_input()))
    }

    pub(super) fn rows(
        &self,
        dataset: &Dataset,
        role: SplitName,
        needs: Needs,
        population: Option<&Input>,
    ) -> Result<SplitInputs> {
        let split = dataset.split(role);
        let standpoint =
            if role == SplitName::Train { EncodingMode::Training } else { EncodingMode::HeldOut };
        let features = |population: &Input| {
            let step =
                Features { split: split.clone(), population: population.clone(), standpoint };
            self.engine.run(&step, &format!("{role} rows")).map(|features| features.as_input())
        };
        let photos = dataset.gives_photos(needs).then(|| self.photos(dataset)).transpose()?;
        Ok(SplitInputs {
            features: population.map(features).transpose()?,
            images: photos.map(|(store, _)| store.part(role.name())),
            common_names: needs.common_names.then(|| dataset.common_names()),
            split,
        })
    }
}
