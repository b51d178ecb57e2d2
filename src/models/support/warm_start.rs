//! Gives a new network the weights of the model in `train.init`, matching rows and columns by name.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use tch::Tensor;
use tch::nn::VarStore;

use super::tabular::FeatureSpec;
use crate::dataset::{Column, StringTable, Vocabulary};
use crate::error::require;
use crate::models::api::{Fit, TRAINING_DIR};
use crate::nn::SAFETENSORS_FILE;

/// The parts of a kind's network that depend on its data.
pub struct NamedParts<'a> {
    /// The file with the ids of the items that have an embedding.
    pub items_file: Option<&'a str>,
    /// The linear layers whose last inputs are the features.
    pub feature_layers: &'a [&'a str],
}

/// Identifies a row or a column in both networks.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    /// One that has no name, by its place.
    Place(usize),
    /// A name, and which of its rows this is.
    Name(String, u8),
}

impl NamedParts<'_> {
    /// The axis of the tensor at `path` that follows names, and their keys in the model in `folder`.
    fn keys(&self, path: &str, shape: &[i64], folder: &Path) -> Result<Option<(i64, Vec<Key>)>> {
        let Some(layer) = path.strip_suffix(".weight") else { return Ok(None) };
        if self.feature_layers.contains(&layer) {
            let names = FeatureSpec::load(folder)?.names();
            let others = (0..(shape[1] as usize).saturating_sub(names.len())).map(Key::Place);
            return Ok(Some((
                1,
                others.chain(names.into_iter().map(|it| Key::Name(it, 0))).collect(),
            )));
        }
        let names = Vocabulary::open(&folder.join(TRAINING_DIR))?;
        let rows = |names: &StringTable, parts: &[u8]| {
            let of_name =
                |name: &str| Vec::from_iter(parts.iter().map(|&it| Key::Name(name.into(), it)));
            Vec::from_iter(names.iter().flat_map(of_name))
        };
        let named = match layer.trim_end_matches(".weights").trim_end_matches(".biases") {
            "concept" | "concepts" | "readout" | "right" | "rasch.directions" => {
                rows(&names.concepts, &[0])
            }
            "interactions.pairs" => rows(&names.concepts, &[0, 1]),
            "options" => rows(&names.options, &[0]),
            "taxa" => {
                rows(&names.concepts, &[0]).into_iter().chain(rows(&names.tags, &[1])).collect()
            }
            "items" | "item_weights" | "item_biases" | "rasch.difficulties" => {
                let file = self.items_file.expect("a network with items saves their ids");
                let ids = Column::<u32>::open_or_empty(&folder.join(file))?;
                rows(&ids.iter().map(|&id| names.items.get(id as usize)).collect(), &[0])
            }
            _ => return Ok(None),
        };
        // The first row is for unseen ids.
        Ok(Some((0, [Key::Place(0)].into_iter().chain(named).take(shape[0] as usize).collect())))
    }
}

/// A row with a new name keeps its initial values, and a new feature starts with no weight.
pub fn warm_start(fit: &Fit, vars: &VarStore, parts: NamedParts) -> Result<()> {
    let Some(folder) = fit.init else { return Ok(()) };
    let (mut own, _guard) = (vars.variables(), tch::no_grad_guard());
    for (path, old) in Tensor::read_safetensors(folder.join(SAFETENSORS_FILE))? {
        let (Some(new), old) = (own.get_mut(&path), old.to(vars.device())) else { continue };
        let (old_shape, shape) = (old.size(), new.size());
        let keys =
            parts.keys(&path, &old_shape, folder)?.zip(parts.keys(&path, &shape, fit.folder)?);
        let named_axis = keys.as_ref().map(|((axis, _), _)| *axis);
        require!(
            (0..)
                .zip(&shape)
                .zip(&old_shape)
                .all(|((axis, a), b)| a == b || Some(axis) == named_axis),
            "`train.init` has the shape {old_shape:?} for `{path}`, where this model on this data has {shape:?}"
        );
        let Some(((axis, old_keys), (_, keys))) = keys else {
            new.copy_(&old);
            continue;
        };
        let old_places: HashMap<Key, i64> = old_keys.into_iter().zip(0..).collect();
        let matches =
            (0_i64..).zip(&keys).filter_map(|(place, key)| Some((place, *old_places.get(key)?)));
        let (to, from): (Vec<i64>, Vec<i64>) = matches.unzip();
        let [to, from] = [to, from].map(|places| Tensor::from_slice(&places).to(vars.device()));
        if axis == 1 {
            let _ = new.zero_();
        }
        let _ = new.index_copy_(axis, &to, &old.index_select(axis, &from));
    }
    Ok(())
}
