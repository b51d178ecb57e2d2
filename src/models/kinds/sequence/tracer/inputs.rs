//! The fitted state that turns a split into the inputs of `tracer`'s network.

use std::path::Path;

use anyhow::Result;
use cb_runtime::scaling::InputRanges;

use super::components::{Components, TracerComponent};
use super::network::TracerSizes;
use crate::dataset::{Column, Sizes};
use crate::features::{ConceptMetadata, EncodingMode, OptionFeaturizer, TargetStats, metadata};
use crate::json;
use crate::models::api::{Fit, ModelInput, TRAINING_DIR};
use crate::models::support::sequence::{self, SequenceData};
use crate::models::support::tabular::FeatureSpec;

const OPTION_RANGES_FILE: &str = "option_ranges.json";
pub const ITEMS_FILE: &str = "embedded_items";
/// An item with fewer training rows has no embedding: its count features say all that is known.
const MIN_ITEM_ROWS: u32 = 10;
/// Every training step updates every embedding, so their number is bounded.
const MAX_ITEMS: usize = 20_000;

pub fn option_ranges(folder: &Path) -> Result<Option<InputRanges>> {
    let file = folder.join(OPTION_RANGES_FILE);
    file.exists().then(|| json::read(&file)).transpose()
}

pub struct TracerEncoders {
    pub components: Components,
    pub spec: FeatureSpec,
    stats: TargetStats,
    pub metadata: ConceptMetadata,
    /// The items that have an embedding.
    pub items: Column<u32>,
}

impl TracerEncoders {
    /// Fits the encoders, and saves them in the model's folder.
    pub fn fit(components: Components, fit: &Fit) -> Result<Self> {
        let ModelInput { split, images, .. } = fit.train();
        // A tag is spelled `column=value`, and an empty value is no taxon.
        let is_taxon = |tag: u32| {
            components.has(TracerComponent::Taxonomy)
                && !fit.vocabulary().tags.get(tag as usize).ends_with('=')
        };
        FeatureSpec::standardised_with(&|feature| components.reads_feature(feature.kind), fit)?;
        metadata::save(split, images.as_ref(), is_taxon, fit.folder)?;
        if components.has(TracerComponent::Items) {
            let items = sequence::frequent_items(split, MIN_ITEM_ROWS, MAX_ITEMS);
            Column::save(&items, &fit.folder.join(ITEMS_FILE))?;
        }
        Self::open(components, fit.folder)
    }

    pub fn open(components: Components, folder: &Path) -> Result<Self> {
        Ok(Self {
            components,
            spec: FeatureSpec::load(folder)?,
            stats: TargetStats::open(&folder.join(TRAINING_DIR))?,
            metadata: metadata::open(folder)?,
            items: Column::open_or_empty(&folder.join(ITEMS_FILE))?,
        })
    }

    pub fn sizes(&self, vocabulary: Sizes) -> TracerSizes {
        TracerSizes {
            features: self.spec.width() as i64,
            option_features: self.metadata.feature_groups().len() as i64,
            taxa: sequence::taxon_count(&self.metadata.lineages),
            embedded_items: self.items.len(),
            vocabulary,
        }
    }

    /// The inputs of the training rows. It saves their options' ranges for [`Self::held_out_data`].
    pub fn training_data<'a>(&'a self, fit: &'a Fit) -> Result<SequenceData<'a>> {
        let data = self.data(fit.train(), EncodingMode::Training, None, fit.folder)?;
        let mut ranges = InputRanges::new(self.metadata.feature_groups().len());
        ranges.include(data.option_features.as_deref().unwrap_or_default());
        json::write(&fit.folder.join(OPTION_RANGES_FILE), &ranges)?;
        Ok(data)
    }

    /// The inputs of other rows, for the model in `folder`.
    pub fn held_out_data<'a>(
        &'a self,
        input: &'a ModelInput,
        folder: &Path,
        scratch: &Path,
    ) -> Result<SequenceData<'a>> {
        self.spec.require_same_answer_type(input)?;
        self.data(input, EncodingMode::HeldOut, option_ranges(folder)?.as_ref(), scratch)
    }

    /// 1 for each of an option's features that the model reads, and otherwise 0.
    pub fn option_mask(&self) -> Vec<f32> {
        let groups = self.metadata.feature_groups().into_iter();
        groups.map(|group| self.components.reads_option_group(group).into()).collect()
    }

    fn data<'a>(
        &'a self,
        input: &'a ModelInput,
        mode: EncodingMode,
        option_ranges: Option<&InputRanges>,
        scratch: &Path,
    ) -> Result<SequenceData<'a>> {
        let (Self { spec, stats, metadata, items, .. }, split) = (self, &input.split);
        let option_features = || {
            let featurizer =
                OptionFeaturizer { split, images: input.images.as_ref(), stats, mode, metadata };
            sequence::option_features(&featurizer, &self.option_mask(), option_ranges, scratch)
        };
        Ok(SequenceData {
            items,
            lineages: &metadata.lineages,
            features: Some(spec.table(input)?),
            option_features: split.has_options().then(option_features).transpose()?,
            ..SequenceData::new(split)
        })
    }
}
