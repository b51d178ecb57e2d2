//! `tracer`'s settings, training and prediction.

use anyhow::Result;
use cb_runtime::kinds::Exported;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::Device;

use super::components::{Components, PLENTY_OF_ROWS, TracerComponent};
use super::export::export;
use super::inputs::{ITEMS_FILE, TracerEncoders};
use super::network::{TracerConfig, TracerNetwork};
use super::trees::{self, BlendedTrees};
use super::{blend, simple};
use crate::config::{Count, Fraction, Limit, NonNegative};
use crate::dataset::{Prediction, Sizes, Split};
use crate::features::sigmoid;
use crate::models::api::{Fit, FitMethod, Model, Needs, Predictor, Saved, predictor};
use crate::models::footprint::Footprint;
use crate::models::parameters::Parameters;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::embedding_tables::add_embeddings;
use crate::models::support::network::trainer;
use crate::models::support::sequence::{self, Candidates, ItemPenalty, SequenceData};
use crate::models::support::warm_start::{NamedParts, warm_start};
use crate::nn::batching::WindowShape;
use crate::nn::{Phase, Train, load_weights};

register!("tracer" => Tracer);

/// Scores each option from learner and population statistics, recurrent states and image features.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Tracer {
    /// The size of the embeddings and of the state.
    width: Count,
    /// The fraction of hidden units dropped in training.
    dropout: Fraction,
    /// The penalty on each item's squared embedding, relative to the loss summed over all answers.
    item_l2: NonNegative,
    /// The window length of the recurrent states, in answers. Count features cover the whole history.
    history: Count,
    /// What to leave out: `record`, `confusions`, `population`, `taxonomy`, `memory`, `photo`,
    /// `items`, `forgetting`, `states`, `trees`, `text` or `simple`.
    without: Vec<TracerComponent>,
}

impl Default for Tracer {
    fn default() -> Self {
        Self {
            width: Count(64),
            dropout: Fraction(0.1),
            item_l2: NonNegative(10.0),
            history: Count(200),
            without: Vec::new(),
        }
    }
}

impl Tracer {
    fn components(&self) -> Components {
        Components { without: self.without.clone() }
    }

    fn has(&self, component: TracerComponent) -> bool {
        self.components().has(component)
    }

    fn load_with<'a>(&'a self, blend: bool, saved: &'a Saved) -> Result<Box<dyn Predictor + 'a>> {
        let encoders = TracerEncoders::open(self.components(), saved.folder)?;
        let config = self.network_config(&encoders, saved.sizes()?);
        let (network, device) =
            load_weights(saved.folder, saved.runtime, |path| TracerNetwork::new(path, &config))?;
        let open_trees = || BlendedTrees::open(saved, &encoders.spec);
        let trees = (blend && config.components.has(TracerComponent::Trees))
            .then(open_trees)
            .transpose()?;
        let simple = if blend { simple::open(saved.folder)? } else { None };
        Ok(predictor(move |input| {
            let data = encoders.held_out_data(input, saved.folder, saved.scratch)?;
            let mut outputs = HeadOutputs::compute(&network, &data, self.history.0, device)?;
            if let Some(trees) = &trees {
                trees.blend_into(&mut outputs.correct_logits, input)?;
            }
            if let Some(simple) = &simple {
                let logits = simple::logits(simple, &encoders.spec, input)?;
                for (main, logits) in outputs.correct_logits.iter_mut().zip(logits) {
                    *main = simple.blend(*main, logits);
                }
            }
            Ok(outputs.into_prediction(&input.split))
        }))
    }

    fn network_config(&self, encoders: &TracerEncoders, vocabulary: Sizes) -> TracerConfig {
        TracerConfig {
            width: self.width.size(),
            dropout: self.dropout.0,
            item_l2: self.item_l2.0,
            components: encoders.components.clone(),
            sizes: encoders.sizes(vocabulary),
        }
    }
}

/// The outputs of the network's two heads for a split.
struct HeadOutputs {
    /// Each row's logit of a correct answer.
    correct_logits: Vec<f32>,
    /// [row, option]: each distractor's probability given a wrong answer.
    distractors: Vec<f32>,
}

impl HeadOutputs {
    fn compute(
        network: &TracerNetwork,
        data: &SequenceData,
        history: usize,
        device: Device,
    ) -> Result<Self> {
        let width = 1 + data.split.layout.width;
        let values =
            sequence::predict(data, history, Candidates::ShareWindow, width, device, |batch| {
                Ok(network.forward(batch, Phase::Evaluation).concatenated())
            })?;
        Ok(Self {
            correct_logits: values.chunks(width).map(|row| row[0]).collect(),
            distractors: values.chunks(width).flat_map(|row| &row[1..]).copied().collect(),
        })
    }

    fn into_prediction(self, split: &Split) -> Prediction {
        let Self { correct_logits, distractors: mut p_options } = self;
        if !split.has_options() {
            return Prediction::binary(correct_logits.into_iter().map(sigmoid).collect());
        }
        let rows = p_options.chunks_mut(split.layout.width).zip(correct_logits);
        for (row, (options, logit)) in rows.enumerate() {
            options.iter_mut().for_each(|p| *p *= sigmoid(-logit));
            options[split.question(row).key] = sigmoid(logit);
        }
        Prediction::choice(split, p_options)
    }
}

impl Model for Tracer {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::network(256).with_item_l2()
    }

    fn format(&self) -> u32 {
        4
    }

    fn needs(&self) -> Needs {
        Needs {
            features: true,
            images: self.has(TracerComponent::Photo),
            images_optional: true,
            vectors: self.has(TracerComponent::Text),
            vectors_optional: true,
            members: true,
            candidates: true,
            any_window: true,
            warm_start: true,
            xgboost: self.has(TracerComponent::Trees),
            ..FitMethod::Network.into()
        }
    }

    fn train_defaults(&self) -> Train {
        Train {
            batch_size: Count(16),
            shard_size: Limit::AtMost(800),
            weight_decay: NonNegative(0.1),
            ..Train::default()
        }
    }

    fn check(&self) -> Result<(), (&'static str, String)> {
        sequence::check_history(self.history.0)?;
        let has_counts = self.has(TracerComponent::Record) || self.has(TracerComponent::Population);
        has_counts.then_some(()).ok_or(("without", "keep `record` or `population`".into()))
    }

    fn memory(&self, rows: usize, inputs: usize) -> usize {
        if self.has(TracerComponent::Trees) { trees::memory(rows, inputs) } else { 0 }
    }

    fn footprint(&self) -> Option<Footprint> {
        Some(Footprint::new(self.width, 20.0, 40.0, self.history))
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let encoders = TracerEncoders::fit(self.components(), fit)?;
        let config = self.network_config(&encoders, fit.train().split.known);
        let train = encoders.training_data(fit)?;
        let val = encoders.held_out_data(fit.val(), fit.folder, fit.folder)?;
        let vars = trainer(fit).variables();
        let network = TracerNetwork::new(&vars.root(), &config);
        let parts =
            NamedParts { items_file: Some(ITEMS_FILE), feature_layers: &["features", "direct"] };
        warm_start(fit, &vars, parts)?;
        let penalty = ItemPenalty::new(train.split, train.items, vars.device());
        let shape = match train.split.rows() {
            ..=PLENTY_OF_ROWS => WindowShape::overlapping_by_half(self.history.0),
            _ => WindowShape::overlapping_by_an_eighth(self.history.0),
        };
        sequence::train(fit, &vars, shape, [&train, &val], |batch, phase| {
            network.loss(batch, &penalty, phase)
        })?;
        if self.has(TracerComponent::Trees) || encoders.components.has_simple_models() {
            let (best, device) = load_weights(fit.folder, fit.settings.runtime(), |path| {
                TracerNetwork::new(path, &config)
            })?;
            let outputs = HeadOutputs::compute(&best, &val, self.history.0, device)?;
            blend::fit(fit, &encoders.components, &encoders.spec, outputs.correct_logits)?;
        }
        Ok(())
    }

    fn load<'a>(&'a self, saved: &'a Saved) -> Result<Box<dyn Predictor + 'a>> {
        self.load_with(true, saved)
    }

    /// The trees and the simple models are fitted after it.
    fn load_network<'a>(&'a self, saved: &'a Saved) -> Result<Box<dyn Predictor + 'a>> {
        self.load_with(false, saved)
    }

    fn export(&self, saved: &Saved) -> Result<Exported> {
        export(self.components(), self.history.0, saved)
    }

    fn parameters(&self, saved: &Saved) -> Result<Parameters> {
        let encoders = TracerEncoders::open(self.components(), saved.folder)?;
        let has_trees = encoders.components.has(TracerComponent::Trees);
        let importances = has_trees.then(|| BlendedTrees::importances(saved, &encoders.spec));
        add_embeddings(importances.transpose()?.unwrap_or_default(), saved, &encoders.items)
    }
}
