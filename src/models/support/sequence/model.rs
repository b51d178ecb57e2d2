//! The [`Model`] implementation for networks that output one logit per step.

use anyhow::{Result, bail};
use cb_runtime::kinds::Exported;
use tch::{Tensor, nn};

use super::batch::{SequenceBatch, SequenceData};
use super::candidates::Candidates;
use super::items::{ItemEmbedding, ItemPenalty, repeated_items};
use super::windows;
use crate::dataset::{Column, Prediction, Sizes, Split};
use crate::error::require;
use crate::json;
use crate::models::api::{Fit, FitMethod, Model, ModelInput, Needs, Predictor, Saved, predictor};
use crate::models::footprint::Footprint;
use crate::models::parameters::Parameters;
use crate::models::search_space::SearchSpace;
use crate::models::support::embedding_tables::add_embeddings;
use crate::models::support::network::trainer;
use crate::models::support::tabular::FeatureSpec;
use crate::models::support::warm_start::{NamedParts, warm_start};
use crate::models::support::weights::Weights;
use crate::nn::batching::WindowShape;
use crate::nn::{Phase, Train, load_weights};

const REPEATED_ITEMS: &str = "repeated_items";
/// Absent if there are none.
const OPTIONAL_COLUMNS: &str = "columns.json";

/// The settings of a sequence network. Implementing this trait implements [`Model`].
pub trait SequenceModel {
    /// The window length: the maximum number of rows that the network reads at once.
    fn history(&self) -> usize;

    fn footprint(&self) -> Footprint;

    fn search_space(&self) -> SearchSpace;

    /// `sizes.items` counts only the items that repeat in training.
    fn network(&self, path: &nn::Path, sizes: Sizes) -> Box<dyn SequenceNetwork>;

    fn needs(&self) -> Needs {
        network_needs()
    }

    fn candidates(&self) -> Candidates {
        Candidates::CopyWindow
    }

    /// Whether [`SequenceBatch::feature`] has a feature, if the model `needs` features.
    fn reads_feature(&self, _name: &str) -> bool {
        false
    }

    /// The columns of `split` that it reads where there are any. Other data must have the same.
    fn optional_columns<'a>(&self, _split: &'a Split) -> Vec<&'a str> {
        Vec::new()
    }

    fn train_defaults(&self) -> Train {
        Train::default()
    }

    fn check(&self) -> Result<(), (&'static str, String)> {
        Ok(())
    }

    /// As [`Model::export`].
    fn export(&self, _weights: &Weights) -> Result<Exported> {
        bail!("this kind cannot be exported")
    }
}

pub trait SequenceNetwork {
    /// [batch, time]: the logit of each step's answer, from its question and the steps before it.
    fn logits(&self, batch: &SequenceBatch, phase: Phase) -> Tensor;

    /// The embeddings whose penalties are added to the training loss.
    fn item_embeddings(&self) -> Vec<&ItemEmbedding> {
        Vec::new()
    }

    /// The training objective, summed over the scored steps.
    fn training_loss(&self, batch: &SequenceBatch) -> Tensor {
        batch.loss(&self.logits(batch, Phase::Training))
    }
}

/// What every sequence network needs.
pub fn network_needs() -> Needs {
    Needs {
        members: true,
        candidates: true,
        any_window: true,
        warm_start: true,
        ..FitMethod::Network.into()
    }
}

impl<S: SequenceModel> Model for S {
    fn needs(&self) -> Needs {
        SequenceModel::needs(self)
    }

    fn train_defaults(&self) -> Train {
        SequenceModel::train_defaults(self)
    }

    fn search_space(&self) -> SearchSpace {
        SequenceModel::search_space(self)
    }

    fn footprint(&self) -> Option<Footprint> {
        Some(SequenceModel::footprint(self))
    }

    fn check(&self) -> Result<(), (&'static str, String)> {
        windows::check_history(self.history())?;
        SequenceModel::check(self)
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let select = || FeatureSpec::raw_with(&|feature| self.reads_feature(&feature.name), fit);
        let encoders = SequenceEncoders {
            items: repeated_items(&fit.train().split).into(),
            features: Model::needs(self).features.then(select).transpose()?,
        };
        Column::save(&encoders.items, &fit.folder.join(REPEATED_ITEMS))?;
        let columns = self.optional_columns(&fit.train().split);
        if !columns.is_empty() {
            json::write(&fit.folder.join(OPTIONAL_COLUMNS), &columns)?;
        }
        let vars = trainer(fit).variables();
        let sizes = Sizes { items: encoders.items.len(), ..fit.train().split.known };
        let network = self.network(&vars.root(), sizes);
        warm_start(
            fit,
            &vars,
            NamedParts { items_file: Some(REPEATED_ITEMS), feature_layers: &[] },
        )?;
        let data = [encoders.data(fit.train())?, encoders.data(fit.val())?];
        let penalty = ItemPenalty::new(&fit.train().split, &encoders.items, vars.device());
        let shape = WindowShape::overlapping_by_an_eighth(self.history());
        windows::train(fit, &vars, shape, data.each_ref(), |batch, phase| match phase {
            Phase::Training => {
                penalty.add_to(network.training_loss(batch), network.item_embeddings(), batch)
            }
            Phase::Evaluation => batch.loss(&network.logits(batch, phase)),
        })
    }

    fn load(&self, saved: &Saved) -> Result<Box<dyn Predictor + '_>> {
        let open = || FeatureSpec::load(saved.folder);
        let encoders = SequenceEncoders {
            items: Column::open(&saved.folder.join(REPEATED_ITEMS))?,
            features: Model::needs(self).features.then(open).transpose()?,
        };
        let sizes = Sizes { items: encoders.items.len(), ..saved.sizes()? };
        let (network, device) =
            load_weights(saved.folder, saved.runtime, |path| self.network(path, sizes))?;
        let file = saved.folder.join(OPTIONAL_COLUMNS);
        let trained_on: Vec<String> = if file.exists() { json::read(&file)? } else { Vec::new() };
        Ok(predictor(move |input| {
            let columns = self.optional_columns(&input.split);
            require!(
                columns == trained_on,
                "the model was trained with the columns {trained_on:?}, and this data has {columns:?}"
            );
            let data = encoders.data(input)?;
            let p_correct =
                windows::predict(&data, self.history(), self.candidates(), 1, device, |batch| {
                    Ok(network.logits(batch, Phase::Evaluation).sigmoid())
                })?;
            Ok(Prediction::binary(p_correct))
        }))
    }

    fn export(&self, saved: &Saved) -> Result<Exported> {
        SequenceModel::export(self, &Weights::open(saved.folder)?)
    }

    fn parameters(&self, saved: &Saved) -> Result<Parameters> {
        let items = Column::<u32>::open(&saved.folder.join(REPEATED_ITEMS))?;
        add_embeddings(Parameters::default(), saved, &items)
    }
}

/// The fitted state that turns a split into a network's inputs.
struct SequenceEncoders {
    items: Column<u32>,
    features: Option<FeatureSpec>,
}

impl SequenceEncoders {
    fn data<'a>(&'a self, input: &'a ModelInput) -> Result<SequenceData<'a>> {
        let features = self.features.as_ref().map(|spec| spec.table(input)).transpose()?;
        Ok(SequenceData { items: &self.items, features, ..SequenceData::new(&input.split) })
    }
}
