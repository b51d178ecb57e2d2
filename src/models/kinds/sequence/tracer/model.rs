//! `tracer`'s settings, inputs, training and prediction.

use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::network::{TracerConfig, TracerNetwork};
use crate::config::{Count, Fraction, NonNegative, Positive};
use crate::dataset::{Prediction, Sizes};
use crate::features::{
    ConceptMetadata, EncodingMode, Feature, FeatureGroup, OptionFeatureGroup, OptionFeaturizer,
    TargetStats,
};
use crate::json;
use crate::models::api::{
    Fit, FitMethod, Model, ModelInput, Needs, Predictor, Saved, TRAINING_DIR, predictor,
};
use crate::models::registry::register;
use crate::models::support::network::trainer;
use crate::models::support::ranges::InputRanges;
use crate::models::support::sequence::{self, SequenceData};
use crate::models::support::tabular::FeatureSpec;
use crate::nn::{Phase, Train, load_weights};

register!("tracer" => Tracer);

const OPTION_RANGES_FILE: &str = "option_ranges.json";

/// Scores each option from learner and population statistics, an LSTM and image features.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Tracer {
    /// The size of the embeddings and of the state.
    width: Count,
    /// The fraction of hidden units dropped in training.
    dropout: Fraction,
    /// The LSTM's window length, in answers. Count features cover the whole history.
    history: Count,
    /// What to leave out: `record`, `confusions`, `population`, `taxonomy`, `memory` or `photo`.
    without: Vec<TracerComponent>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Part")]
enum TracerComponent {
    /// The learner's counts, trends and time gaps.
    Record,
    /// The learner's own wrong picks.
    Confusions,
    /// The training learners' statistics.
    Population,
    /// Genus and family.
    Taxonomy,
    /// The LSTM.
    Memory,
    /// The photo's features, and which options it resembles.
    Photo,
}

impl Default for Tracer {
    fn default() -> Self {
        Self { width: Count(64), dropout: Fraction(0.1), history: Count(200), without: Vec::new() }
    }
}

impl Tracer {
    fn has(&self, component: TracerComponent) -> bool {
        !self.without.contains(&component)
    }

    fn reads_feature(&self, Feature { name, group }: &Feature) -> bool {
        let components = match group {
            FeatureGroup::Question => &[][..],
            FeatureGroup::User if name.contains("confusion") => &[TracerComponent::Confusions],
            FeatureGroup::User => &[TracerComponent::Record],
            FeatureGroup::Species => &[TracerComponent::Population],
            FeatureGroup::Both => &[TracerComponent::Record, TracerComponent::Population],
        };
        let is_taxonomic = name.contains("genus") || name.contains("family");
        components.iter().all(|&component| self.has(component))
            && (self.has(TracerComponent::Taxonomy) || !is_taxonomic)
    }

    fn reads_option_group(&self, group: OptionFeatureGroup) -> bool {
        match group {
            OptionFeatureGroup::Question => true,
            OptionFeatureGroup::TargetStats => self.has(TracerComponent::Population),
            OptionFeatureGroup::History => self.has(TracerComponent::Record),
            OptionFeatureGroup::Confusions => self.has(TracerComponent::Confusions),
            OptionFeatureGroup::Taxonomy => self.has(TracerComponent::Taxonomy),
            OptionFeatureGroup::Photo => self.has(TracerComponent::Photo),
        }
    }

    fn config(&self, encoders: &TracerEncoders, vocabulary: Sizes) -> TracerConfig {
        TracerConfig {
            width: self.width.size(),
            dropout: self.dropout.0,
            has_lstm: self.has(TracerComponent::Memory),
            features: encoders.spec.width() as i64,
            option_features: encoders.metadata.feature_groups().len() as i64,
            taxa: sequence::taxon_count(&encoders.metadata.lineages),
            vocabulary,
        }
    }

    fn sequence_data<'a>(
        &self,
        TracerEncoders { spec, stats, metadata }: &'a TracerEncoders,
        option_ranges: Option<&InputRanges>,
        input: &'a ModelInput,
        mode: EncodingMode,
        scratch: &Path,
    ) -> Result<SequenceData<'a>> {
        let split = &input.split;
        let option_features = || {
            let featurizer =
                OptionFeaturizer { split, images: input.images.as_ref(), stats, mode, metadata };
            let is_enabled = |group| self.reads_option_group(group);
            sequence::option_features(&featurizer, is_enabled, option_ranges, scratch)
        };
        Ok(SequenceData {
            lineages: &metadata.lineages,
            features: Some(spec.table(input)?),
            option_features: split.has_options().then(option_features).transpose()?,
            ..SequenceData::new(split)
        })
    }
}

/// The fitted state that turns a split into the network's inputs.
struct TracerEncoders {
    spec: FeatureSpec,
    stats: TargetStats,
    metadata: ConceptMetadata,
}

impl Model for Tracer {
    /// Format 1 has no input ranges, and is not clipped.
    fn format(&self) -> u32 {
        2
    }

    fn needs(&self) -> Needs {
        let images = self.has(TracerComponent::Photo);
        Needs {
            features: true,
            images,
            images_optional: true,
            members: true,
            ..FitMethod::Network.into()
        }
    }

    fn train_defaults(&self) -> Train {
        Train {
            batch_size: Count(16),
            lr: Positive(3e-3),
            weight_decay: NonNegative(0.1),
            ..Train::default()
        }
    }

    fn check(&self) -> Result<(), (&'static str, String)> {
        sequence::check_history(self.history.0)?;
        let has_counts = self.has(TracerComponent::Record) || self.has(TracerComponent::Population);
        has_counts.then_some(()).ok_or(("without", "keep `record` or `population`".into()))
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let train = fit.train();
        // A tag is spelled `column=value`, and an empty value is no taxon.
        let is_taxon = |tag: u32| {
            self.has(TracerComponent::Taxonomy)
                && !fit.vocabulary().tags.get(tag as usize).ends_with('=')
        };
        let encoders = TracerEncoders {
            spec: FeatureSpec::standardised_with(&|feature| self.reads_feature(feature), fit)?,
            stats: TargetStats::open(&fit.folder.join(TRAINING_DIR))?,
            metadata: ConceptMetadata::fit(&train.split, train.images.as_ref(), is_taxon),
        };
        encoders.metadata.save(fit.folder)?;
        let train_data =
            self.sequence_data(&encoders, None, train, EncodingMode::Training, fit.folder)?;
        let mut ranges = InputRanges::new(encoders.metadata.feature_groups().len());
        ranges.include(train_data.option_features.as_deref().unwrap_or_default());
        json::write(&fit.folder.join(OPTION_RANGES_FILE), &ranges)?;
        let val_data = self.sequence_data(
            &encoders,
            Some(&ranges),
            fit.val(),
            EncodingMode::HeldOut,
            fit.folder,
        )?;
        let vars = trainer(fit).variables();
        let network = TracerNetwork::new(&vars.root(), &self.config(&encoders, train.split.known));
        sequence::train(fit, &vars, self.history.0, [train_data, val_data], |batch, phase| {
            network.forward(batch, phase).loss(batch)
        })
    }

    fn load<'a>(&'a self, saved: &'a Saved) -> Result<Box<dyn Predictor + 'a>> {
        let encoders = TracerEncoders {
            spec: FeatureSpec::load(saved.folder)?,
            stats: TargetStats::open(&saved.folder.join(TRAINING_DIR))?,
            metadata: ConceptMetadata::open(saved.folder)?,
        };
        let ranges_file = saved.folder.join(OPTION_RANGES_FILE);
        let ranges = ranges_file.exists().then(|| json::read(&ranges_file)).transpose()?;
        let config = self.config(&encoders, saved.sizes()?);
        let (network, device) =
            load_weights(saved.folder, saved.runtime, |path| TracerNetwork::new(path, &config))?;
        Ok(predictor(move |input| {
            encoders.spec.require_same_answer_type(input)?;
            let data = self.sequence_data(
                &encoders,
                ranges.as_ref(),
                input,
                EncodingMode::HeldOut,
                saved.scratch,
            )?;
            let width = input.split.layout.width.max(1);
            let values = sequence::predict(&data, self.history.0, width, device, |batch| {
                Ok(network.forward(batch, Phase::Evaluation).probabilities(batch))
            })?;
            Ok(if input.split.has_options() {
                Prediction::choice(&input.split, values)
            } else {
                Prediction::binary(values)
            })
        }))
    }
}
