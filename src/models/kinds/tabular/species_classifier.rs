//! Tells the species from a photo's features. It shows what the features hold, and predicts no learner.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Device, Tensor, nn};

use crate::config::{Count, Fraction};
use crate::dataset::{ABSENT, Prediction, Question, Sizes};
use crate::error::require;
use crate::models::api::{Fit, FitMethod, Model, ModelInput, Needs, PredictionTarget, Saved};
use crate::models::registry::register;
use crate::models::support::tabular::{Context, Inputs, Table};
use crate::nn::layers::{self, linear};
use crate::nn::{Phase, Train, batching, load_weights};

register!("species_classifier" => SpeciesClassifier);

/// One hidden layer from a photo's features to its species.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct SpeciesClassifier {
    /// The size of the hidden layer.
    width: Count,
    /// The share of hidden units dropped in training.
    dropout: Fraction,
}

impl Default for SpeciesClassifier {
    fn default() -> Self {
        Self { width: Count(256), dropout: Fraction(0.1) }
    }
}

struct Network {
    hidden: nn::Linear,
    output: nn::Linear,
    dropout: f64,
}

impl Network {
    fn new(config: &SpeciesClassifier, path: &nn::Path, known: Sizes, inputs: usize) -> Self {
        Self {
            hidden: linear(path / "hidden", inputs as i64, config.width.size()),
            output: linear(path / "output", config.width.size(), known.concepts as i64),
            dropout: config.dropout.0,
        }
    }

    /// [rows, concepts]
    fn logits(&self, table: &Table, rows: &[usize], device: Device, phase: Phase) -> Tensor {
        let hidden = table.tensor(rows).to(device).apply(&self.hidden).relu();
        layers::dropout(&hidden, self.dropout, phase).apply(&self.output)
    }
}

fn has_photo(data: &ModelInput, row: usize) -> bool {
    data.images.as_ref().is_some_and(|images| images.has(row))
}

/// Each listed species' own probability, and for "None of the Above" the rest.
fn weigh_options(question: &Question, species: &[f32], known: Sizes, weights: &mut [f32]) {
    let own = |option: &_| {
        if Some(*option) == known.nota {
            None
        } else {
            Some(species.get(option.0 as usize).unwrap_or(&0.0))
        }
    };
    let rest = 1.0 - question.options.iter().filter_map(own).sum::<f32>();
    for (weight, option) in weights.iter_mut().zip(question.options) {
        *weight = own(option).unwrap_or(&rest).max(1e-30);
    }
    let total: f32 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= total);
}

impl Model for SpeciesClassifier {
    fn needs(&self) -> Needs {
        Needs { target: PredictionTarget::Recognition, images: true, ..FitMethod::Network.into() }
    }

    fn training(&self) -> Train {
        Train { batch_size: Count(512), ..Train::default() }
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let inputs = Inputs::standardised(&Context::default(), fit)?;
        let (train, val) = (inputs.of(fit.train())?, inputs.of(fit.val())?);
        let known = fit.train().split.known;
        let usable = |data: &ModelInput| -> Vec<usize> {
            let is_known = |row: usize| (data.split.columns.concept[row] as usize) < known.concepts;
            data.split.targets().filter(|&row| has_photo(data, row) && is_known(row)).collect()
        };
        require!(
            !usable(fit.val()).is_empty(),
            "no validation row has photo features and a known species"
        );
        let vars = fit.trainer.variables();
        let network = Network::new(self, &vars.root(), known, inputs.width());
        fit.trainer.train(
            &vars,
            |phase, rng| batching::rows(usable(fit.data(phase)), fit.trainer.settings, rng),
            |phase, rows| {
                let table = if phase.is_training() { &train } else { &val };
                let species: Vec<i64> =
                    rows.iter().map(|&row| table.data.split.columns.concept[row].into()).collect();
                let logits = network.logits(table, rows, vars.device(), phase);
                layers::choice_loss(&logits, &Tensor::from_slice(&species).to(vars.device()))
            },
        )
    }

    fn predict(
        &self,
        saved: &Saved,
        data @ ModelInput { split, .. }: &ModelInput,
    ) -> Result<Prediction> {
        let inputs = Inputs::load(saved.folder)?;
        let table = inputs.of(data)?;
        let build = |path: &nn::Path| Network::new(self, path, split.known, inputs.width());
        let (network, device) = load_weights(saved.folder, saved.runtime, build)?;
        let (width, mut ranks) = (split.layout.width, Vec::with_capacity(split.rows()));
        let mut p_options = vec![0.0; split.rows() * width];
        for rows in (0..split.rows()).collect::<Vec<_>>().chunks(512) {
            let values = layers::to_vec(
                &network.logits(&table, rows, device, Phase::Evaluation).softmax(1, None),
            );
            for (&row, species) in rows.iter().zip(values.chunks(split.known.concepts)) {
                let question = split.question(row);
                weigh_options(
                    &question,
                    species,
                    split.known,
                    &mut p_options[row * width..][..width],
                );
                ranks.push(match species.get(question.concept.0 as usize) {
                    _ if !has_photo(data, row) => ABSENT,
                    Some(own) => species.iter().filter(|&other| other > own).count() as u32,
                    None => ABSENT - 1,
                });
            }
        }
        Ok(Prediction { concept_rank: ranks.into(), ..Prediction::choice(split, p_options) })
    }
}
