//! The paper's MLP (Bossemeyer et al., 2025): one hidden layer over the true species and a context.
//!
//! It scores species, masked to the options shown. An extra output is added to the correct
//! option's score. It generalises to rare species, and is the only output on binary data.

use anyhow::Result;
use cb_runtime::kinds::{Exported, OnlineModel, mlp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Device, Tensor, nn};

use crate::config::{Count, Fraction, NonNegative};
use crate::dataset::{ABSENT, Prediction, Sizes};
use crate::models::api::{Fit, FitMethod, Model, Needs, Predictor, Saved, predictor};
use crate::models::footprint::Footprint;
use crate::models::parameters::Parameters;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::embedding_tables::add_embeddings;
use crate::models::support::network::{self, trainer};
use crate::models::support::tabular::{FeatureContext, FeatureSpec, FeatureTable};
use crate::models::support::warm_start::{NamedParts, warm_start};
use crate::models::support::weights::Weights;
use crate::nn::Upload;
use crate::nn::layers::{self, Bags, Embedding, IndexedSequence, Readout, linear};
use crate::nn::{Phase, Train, batching, load_weights};

register!("mlp" => Mlp);

/// A network with one hidden layer that scores each option shown.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Mlp {
    /// Which features to read.
    context: FeatureContext,
    /// The size of the hidden layer.
    width: Count,
    /// The size of the true species' embedding.
    embedding: Count,
    /// The fraction of hidden units dropped in training.
    dropout: Fraction,
}

impl Default for Mlp {
    fn default() -> Self {
        Self {
            context: FeatureContext::default(),
            width: Count(256),
            embedding: Count(250),
            dropout: Fraction(0.2),
        }
    }
}

struct MlpNetwork {
    concept: Embedding,
    hidden: nn::Linear,
    correct: nn::Linear,
    options: Readout,
    dropout: f64,
}

impl MlpNetwork {
    fn new(config: &Mlp, path: &nn::Path, sizes: Sizes, inputs: usize) -> Self {
        let (width, embedding) = (config.width.size(), config.embedding.size());
        Self {
            concept: Embedding::new(path / "concept", sizes.concepts, embedding, 0.1),
            hidden: linear(path / "hidden", embedding + inputs as i64, width),
            correct: linear(path / "right", width, 1),
            options: Readout::new(path / "options", sizes.options, width),
            dropout: config.dropout.0,
        }
    }

    /// [rows, options], or [rows] for binary data.
    fn logits(&self, table: &FeatureTable, rows: &[usize], device: Device, phase: Phase) -> Tensor {
        let split = &table.data.split;
        let (batch_size, width) = (rows.len() as i64, split.layout.width);
        let matrix =
            |values: Vec<i64>| Tensor::from_slice(&values).view([batch_size, -1]).upload(device);
        let questions = || rows.iter().map(|&row| split.question(row));

        let members = Bags::new(
            &Vec::from_iter(questions().map(|question| question.members)),
            |member| Embedding::row(member.0, split.known.concepts),
            &[batch_size],
            device,
        );
        // The concept's part of the hidden layer is applied once to each distinct concept.
        let (inputs, bias) = (table.width() as i64, self.hidden.bs.as_ref());
        let parts = self.hidden.ws.split_with_sizes([self.hidden.ws.size()[1] - inputs, inputs], 1);
        let project = |rows: &Tensor| self.concept.get(rows).linear(&parts[0], bias);
        let of_concept = members.mean(|rows| IndexedSequence::distinct(rows).map(project).gather());
        let hidden = of_concept.addmm(&table.tensor(rows).upload(device), &parts[1].tr()).relu();
        let hidden = layers::dropout(&hidden, self.dropout, phase);
        let correct = hidden.apply(&self.correct);
        if !split.has_options() {
            return correct.squeeze_dim(1);
        }

        let ids = || rows.iter().flat_map(|&row| &split.columns.options[row * width..][..width]);
        let options = matrix(ids().map(|&id| Embedding::row(id, split.known.options)).collect());
        let padding = matrix(ids().map(|&id| (id == ABSENT).into()).collect()).eq(1);
        let key = matrix(questions().map(|question| question.key as i64).collect());
        let scores =
            self.options.forward(&hidden.unsqueeze(1), &options).scatter_add(1, &key, &correct);
        scores.masked_fill(&padding, f64::NEG_INFINITY)
    }
}

impl Model for Mlp {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::network(1024).choices("model.embedding", [16, 64, 250, 512])
    }

    fn format(&self) -> u32 {
        2
    }

    fn needs(&self) -> Needs {
        Needs { warm_start: true, ..self.context.needs(FitMethod::Network) }
    }

    fn train_defaults(&self) -> Train {
        Train { batch_size: Count(1024), weight_decay: NonNegative(0.3), ..Train::default() }
    }

    fn footprint(&self) -> Option<Footprint> {
        let (width, embedding) = (self.width.0 as f64, self.embedding.0 as f64);
        let both = width + embedding;
        Some(Footprint {
            weights: width * embedding,
            per_concept: both,
            activations: 6.0 * both,
            steps: 1,
            per_item: 0.0,
        })
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let spec = FeatureSpec::standardised(&self.context, fit)?;
        let (train, val) = (spec.table(fit.train())?, spec.table(fit.val())?);
        let vars = trainer(fit).variables();
        let network = MlpNetwork::new(self, &vars.root(), fit.train().split.known, spec.width());
        warm_start(fit, &vars, NamedParts { items_file: None, feature_layers: &["hidden"] })?;
        network::train(
            fit,
            &vars,
            |phase, rng| {
                batching::rows(fit.data(phase).split.targets().collect(), fit.settings, rng)
            },
            |phase, rows| {
                let table = if phase.is_training() { &train } else { &val };
                let logits = network.logits(table, rows, vars.device(), phase);
                let answers = rows.iter().map(|&row| table.data.split.answer(row));
                let labels =
                    answers.map(|answer| answer.pick.unwrap_or(answer.correct.into()) as i64);
                let labels = Tensor::from_slice(&labels.collect::<Vec<_>>()).upload(vars.device());
                if table.data.split.has_options() {
                    layers::choice_loss(&logits, &labels)
                } else {
                    layers::binary_losses(&logits, &labels).sum(None)
                }
            },
        )
    }

    fn load(&self, saved: &Saved) -> Result<Box<dyn Predictor + '_>> {
        let (spec, sizes) = (FeatureSpec::load(saved.folder)?, saved.sizes()?);
        let build = |path: &nn::Path| MlpNetwork::new(self, path, sizes, spec.width());
        let (network, device) = load_weights(saved.folder, saved.runtime, build)?;
        Ok(predictor(move |data| {
            spec.require_same_answer_type(data)?;
            let table = spec.table(data)?;
            let logits = |rows: &[usize]| network.logits(&table, rows, device, Phase::Evaluation);
            Ok(if data.split.has_options() {
                let p_options =
                    table.predict(|rows| Ok(layers::to_vec(&logits(rows).softmax(1, None))))?;
                Prediction::choice(&data.split, p_options)
            } else {
                Prediction::binary(
                    table.predict(|rows| Ok(layers::to_vec(&logits(rows).sigmoid())))?,
                )
            })
        }))
    }

    fn export(&self, saved: &Saved) -> Result<Exported> {
        let (spec, weights) = (FeatureSpec::load(saved.folder)?, Weights::open(saved.folder)?);
        let model = mlp::Mlp {
            known: saved.sizes()?.concepts,
            concepts: weights.embedding("concept")?,
            hidden: weights.linear("hidden")?,
            correct: weights.linear("right")?,
            options: spec.is_multiple_choice().then(|| weights.readout("options")).transpose()?,
            scaling: spec.scaling,
        };
        Ok(model.export())
    }

    fn parameters(&self, saved: &Saved) -> Result<Parameters> {
        add_embeddings(Parameters::default(), saved, &[])
    }
}
