//! Initialises a network from a Hugging Face safetensors checkpoint.

use std::collections::HashMap;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tch::Tensor;
use tch::nn::VarStore;

use super::checkpoint::Checkpoint;
use crate::error::{bad_input, require};
use crate::json;

/// A network's shape, as its `config.json` gives it.
pub trait Architecture: Serialize + DeserializeOwned {
    /// The values that these keys must have, where `config.json` has them.
    const REQUIRES: &[(&str, &str)];
    /// The variable that holds the token embeddings.
    const TOKENS: &str;
}

pub fn read_config<A: Architecture>(checkpoint: &Checkpoint) -> Result<A> {
    let file = checkpoint.config.display();
    let config: Value = json::read(checkpoint.config).map_err(|error| bad_input!("{error:#}"))?;
    for &(key, wanted) in A::REQUIRES {
        let found = config.get(key).and_then(Value::as_str).unwrap_or(wanted);
        require!(
            found == wanted,
            "{file}: `{key}` is \"{found}\", and this model takes \"{wanted}\""
        );
    }
    serde_json::from_value(config).map_err(|error| bad_input!("{file}: {error}"))
}

/// Copies the checkpoint into every variable whose name does not start with `own`, but for
/// the token embeddings: species are not words, so theirs are drawn anew at the same scale.
pub fn initialise<A: Architecture>(
    checkpoint: &Checkpoint,
    vars: &VarStore,
    own: &str,
) -> Result<()> {
    let _guard = tch::no_grad_guard();
    let tensors = read_tensors(checkpoint)?;
    for (name, mut variable) in
        vars.variables().into_iter().filter(|(name, _)| !name.starts_with(own))
    {
        let file = checkpoint.weights.display();
        let saved =
            tensors.get(&name).ok_or_else(|| bad_input!("{file} has no tensor `{name}`"))?;
        if name == A::TOKENS {
            let _ = variable.normal_(0.0, saved.std(false).double_value(&[]));
        } else {
            let (found, wanted) = (saved.size(), variable.size());
            require!(
                found == wanted,
                "{file}: `{name}` is {found:?}, but its config implies {wanted:?}"
            );
            variable.copy_(saved);
        }
    }
    Ok(())
}

/// The tensors, under the names that a bare model of today has.
pub(super) fn read_tensors(checkpoint: &Checkpoint) -> Result<HashMap<String, Tensor>> {
    let tensors = Tensor::read_safetensors(checkpoint.weights)
        .map_err(|error| bad_input!("cannot read {}: {error}", checkpoint.weights.display()))?;
    let rename = |name: &str| {
        name.trim_start_matches("bert.").replace(".gamma", ".weight").replace(".beta", ".bias")
    };
    Ok(tensors.into_iter().map(|(name, tensor)| (rename(&name), tensor)).collect())
}
