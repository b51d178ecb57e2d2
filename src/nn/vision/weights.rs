//! A checkpoint's tensors, by name.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use tch::{Kind, Tensor};

use crate::error::bad_input;

pub struct Weights<'a> {
    file: &'a Path,
    tensors: HashMap<String, Tensor>,
}

impl<'a> Weights<'a> {
    /// A checkpoint with a classifier has `prefix` before the names of the encoder's tensors.
    pub fn read(file: &'a Path, prefix: &str) -> Result<Self> {
        let tensors = Tensor::read_safetensors(file)
            .map_err(|error| bad_input!("cannot read {}: {error}", file.display()))?;
        let renamed = tensors
            .into_iter()
            .map(|(name, tensor)| (name.trim_start_matches(prefix).to_owned(), tensor));
        Ok(Self { file, tensors: renamed.collect() })
    }

    pub fn has(&self, name: &str) -> bool {
        self.tensors.contains_key(name)
    }

    pub fn take(&mut self, name: &str) -> Result<Tensor> {
        let tensor = self.tensors.remove(name).map(|tensor| tensor.to_kind(Kind::Float));
        tensor.ok_or_else(|| bad_input!("{} has no tensor `{name}`", self.file.display()))
    }

    /// A layer's weight and bias.
    pub fn layer(&mut self, path: &str) -> Result<[Tensor; 2]> {
        Ok([self.take(&format!("{path}.weight"))?, self.take(&format!("{path}.bias"))?])
    }
}
