//! Classifies the species from image features, as a probe of those features. It models no learner.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Device, Tensor, nn};

use crate::config::{Count, Fraction};
use crate::dataset::{ABSENT, Prediction, Question, Sizes};
use crate::error::require;
use crate::models::api::{
    Fit, FitMethod, Model, ModelInput, Needs, PredictionTarget, Predictor, Saved, predictor,
};
use crate::models::footprint::Footprint;
use crate::models::kept_loss::LossRange;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::network::{self, trainer};
use crate::models::support::tabular::{FeatureContext, FeatureSpec, FeatureTable};
use crate::nn::Upload;
use crate::nn::layers::{self, linear};
use crate::nn::{Phase, Train, batching, load_weights};

register!("species_classifier" => SpeciesClassifier);

/// The number of rows that are predicted at once.
const BATCH_ROWS: usize = 512;

/// One hidden layer from an image's features to its species.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct SpeciesClassifier {
    /// The size of the hidden layer.
    width: Count,
    /// The fraction of hidden units dropped in training.
    dropout: Fraction,
}

impl Default for SpeciesClassifier {
    fn default() -> Self {
        Self { width: Count(256), dropout: Fraction(0.1) }
    }
}

struct ClassifierNetwork {
    hidden: nn::Linear,
    output: nn::Linear,
    dropout: f64,
}

impl ClassifierNetwork {
    fn new(config: &SpeciesClassifier, path: &nn::Path, known: Sizes, inputs: usize) -> Self {
        Self {
            hidden: linear(path / "hidden", inputs as i64, config.width.size()),
            output: linear(path / "output", config.width.size(), known.concepts as i64),
            dropout: config.dropout.0,
        }
    }

    /// [rows, concepts]
    fn logits(&self, table: &FeatureTable, rows: &[usize], device: Device, phase: Phase) -> Tensor {
        let hidden = table.tensor(rows).upload(device).apply(&self.hidden).relu();
        layers::dropout(&hidden, self.dropout, phase).apply(&self.output)
    }

    /// The loss of recognising each row's species, summed.
    fn loss(&self, table: &FeatureTable, rows: &[usize], device: Device, phase: Phase) -> Tensor {
        let species: Vec<i64> =
            rows.iter().map(|&row| table.data.split.columns.concept[row].into()).collect();
        let logits = self.logits(table, rows, device, phase);
        layers::choice_loss(&logits, &Tensor::from_slice(&species).upload(device))
    }

    fn predict(&self, table: &FeatureTable, device: Device) -> Result<Prediction> {
        let (data, split) = (table.data, &table.data.split);
        let (width, mut ranks) = (split.layout.width, Vec::with_capacity(split.rows()));
        let mut p_options = vec![0.0; split.rows() * width];
        for rows in (0..split.rows()).collect::<Vec<_>>().chunks(BATCH_ROWS) {
            let values = layers::to_vec(
                &self.logits(table, rows, device, Phase::Evaluation).softmax(1, None),
            );
            for (&row, species) in rows.iter().zip(values.chunks(split.known.concepts)) {
                let question = split.question(row);
                option_probabilities(
                    &question,
                    species,
                    split.known,
                    &mut p_options[row * width..][..width],
                );
                ranks.push(match species.get(question.concept.0 as usize) {
                    _ if !has_image(data, row) => ABSENT,
                    Some(p_true) => species.iter().filter(|&p| p > p_true).count() as u32,
                    // A species not seen in training ranks last.
                    None => ABSENT - 1,
                });
            }
        }
        Ok(Prediction { concept_rank: ranks.into(), ..Prediction::choice(split, p_options) })
    }
}

fn has_image(data: &ModelInput, row: usize) -> bool {
    data.images.as_ref().is_some_and(|images| images.has(data.split.item_id(row)))
}

/// Gives each listed species its probability, and "None of the Above" the remainder.
fn option_probabilities(question: &Question, species: &[f32], known: Sizes, weights: &mut [f32]) {
    let listed = |option: &_| {
        if Some(*option) == known.nota {
            None
        } else {
            Some(species.get(option.0 as usize).unwrap_or(&0.0))
        }
    };
    let rest = 1.0 - question.options.iter().filter_map(listed).sum::<f32>();
    for (weight, option) in weights.iter_mut().zip(question.options) {
        *weight = listed(option).unwrap_or(&rest).max(1e-30);
    }
    let total: f32 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= total);
}

impl SpeciesClassifier {
    fn open(&self, saved: &Saved) -> Result<(FeatureSpec, ClassifierNetwork, Device)> {
        let (spec, sizes) = (FeatureSpec::load(saved.folder)?, saved.sizes()?);
        let build = |path: &nn::Path| ClassifierNetwork::new(self, path, sizes, spec.width());
        let (network, device) = load_weights(saved.folder, saved.runtime, build)?;
        Ok((spec, network, device))
    }
}

impl Model for SpeciesClassifier {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::network(1024)
    }

    fn format(&self) -> u32 {
        2
    }

    fn needs(&self) -> Needs {
        Needs {
            target: PredictionTarget::Recognition,
            candidates: true,
            images: true,
            ..FitMethod::Network.into()
        }
    }

    fn train_defaults(&self) -> Train {
        Train { batch_size: Count(512), ..Train::default() }
    }

    fn footprint(&self) -> Option<Footprint> {
        let footprint = Footprint::new(self.width, 0.0, 4.0, Count(1));
        // An image has hundreds of features.
        Some(Footprint { weights: 256.0 * self.width.0 as f64, ..footprint })
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let spec = FeatureSpec::standardised(&FeatureContext::default(), fit)?;
        let (train, val) = (spec.table(fit.train())?, spec.table(fit.val())?);
        let known = fit.train().split.known;
        let usable = |data: &ModelInput| -> Vec<usize> {
            let is_known = |row: usize| (data.split.columns.concept[row] as usize) < known.concepts;
            data.split.targets().filter(|&row| has_image(data, row) && is_known(row)).collect()
        };
        require!(
            !usable(fit.val()).is_empty(),
            "no validation row has photo features and a known species"
        );
        let vars = trainer(fit).variables();
        let network = ClassifierNetwork::new(self, &vars.root(), known, spec.width());
        network::train(
            fit,
            &vars,
            |phase, rng| batching::rows(usable(fit.data(phase)), fit.settings, rng),
            |phase, rows| {
                let table = if phase.is_training() { &train } else { &val };
                network.loss(table, rows, vars.device(), phase)
            },
        )
    }

    fn load(&self, saved: &Saved) -> Result<Box<dyn Predictor + '_>> {
        let (spec, network, device) = self.open(saved)?;
        Ok(predictor(move |data| network.predict(&spec.table(data)?, device)))
    }

    fn reloaded_loss(&self, fit: &Fit, saved: &Saved, rows: &[usize]) -> Result<LossRange> {
        let (spec, network, device) = self.open(saved)?;
        let table = spec.table(fit.val())?;
        let loss = |rows| network.loss(&table, rows, device, Phase::Evaluation).double_value(&[]);
        let total: f64 = rows.chunks(BATCH_ROWS).map(loss).sum();
        Ok(LossRange::exactly(total / rows.len() as f64))
    }
}
