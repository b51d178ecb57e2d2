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

/// A network's hyperparameters, as stored in its `config.json`.
pub trait Architecture: Serialize + DeserializeOwned {
    /// Keys of `config.json` that, if present, must have the given values.
    const REQUIRES: &[(&str, &str)];
    /// The variable that holds the token embeddings.
    const TOKENS: &str;
}

/// Reads `config.json`, and checks that it describes a supported variant of the architecture.
pub fn read_config<A: Architecture>(checkpoint: &Checkpoint) -> Result<A> {
    let file = checkpoint.config.display();
    let config: Value = json::read(checkpoint.config).map_err(|error| bad_input!("{error:#}"))?;
    for &(key, expected) in A::REQUIRES {
        let found = config.get(key).and_then(Value::as_str).unwrap_or(expected);
        require!(
            found == expected,
            "{file}: `{key}` is \"{found}\", but this model requires \"{expected}\""
        );
    }
    serde_json::from_value(config).map_err(|error| bad_input!("{file}: {error}"))
}

/// Copies the checkpoint into every variable whose name does not start with `skip_prefix`.
///
/// The vocabulary differs from the checkpoint's, so token embeddings are initialised randomly with
/// the same standard deviation instead.
pub fn initialise<A: Architecture>(
    checkpoint: &Checkpoint,
    vars: &VarStore,
    skip_prefix: &str,
) -> Result<()> {
    let _guard = tch::no_grad_guard();
    let tensors = read_tensors(checkpoint)?;
    for (name, mut variable) in
        vars.variables().into_iter().filter(|(name, _)| !name.starts_with(skip_prefix))
    {
        if name == A::TOKENS {
            let std = find(checkpoint, &tensors, &name)?.std(false).double_value(&[]);
            let _ = variable.normal_(0.0, std);
        } else {
            copy(checkpoint, &tensors, &name, &mut variable)?;
        }
    }
    Ok(())
}

pub(super) fn find<'a>(
    checkpoint: &Checkpoint,
    tensors: &'a HashMap<String, Tensor>,
    name: &str,
) -> Result<&'a Tensor> {
    let file = checkpoint.weights.display();
    tensors.get(name).ok_or_else(|| bad_input!("{file} has no tensor `{name}`"))
}

pub(super) fn copy(
    checkpoint: &Checkpoint,
    tensors: &HashMap<String, Tensor>,
    name: &str,
    variable: &mut Tensor,
) -> Result<()> {
    let (file, saved) = (checkpoint.weights.display(), find(checkpoint, tensors, name)?);
    let (found, expected) = (saved.size(), variable.size());
    require!(
        found == expected,
        "{file}: `{name}` is {found:?}, but its config implies {expected:?}"
    );
    variable.copy_(saved);
    Ok(())
}

/// Reads the tensors, without the `bert.` prefix and with legacy layer norm names converted.
pub(super) fn read_tensors(checkpoint: &Checkpoint) -> Result<HashMap<String, Tensor>> {
    let tensors = Tensor::read_safetensors(checkpoint.weights)
        .map_err(|error| bad_input!("cannot read {}: {error}", checkpoint.weights.display()))?;
    let rename = |name: &str| {
        name.trim_start_matches("bert.").replace(".gamma", ".weight").replace(".beta", ".bias")
    };
    Ok(tensors.into_iter().map(|(name, tensor)| (rename(&name), tensor)).collect())
}
