//! A saved network's tensors, by their paths, and as the runtime's layers.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::{Context, Result};
use cb_runtime::layers::{Linear, Lstm, Matrix, Readout};
use tch::Tensor;

use crate::nn::SAFETENSORS_FILE;
use crate::nn::layers::to_vec;

pub struct Weights(HashMap<String, Tensor>);

impl Weights {
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self(HashMap::from_iter(Tensor::read_safetensors(folder.join(SAFETENSORS_FILE))?)))
    }

    fn matrix(&self, name: &str) -> Result<Matrix> {
        let tensor = self.0.get(name).with_context(|| format!("the network has no `{name}`"))?;
        let width = tensor.size().last().and_then(|&width| NonZeroUsize::new(width as usize));
        let width = width.with_context(|| format!("the network's `{name}` is empty"))?;
        Ok(Matrix { width, values: to_vec(tensor) })
    }

    pub fn embedding(&self, path: &str) -> Result<Matrix> {
        self.matrix(&format!("{path}.weight"))
    }

    fn affine(&self, path: &str, suffix: &str) -> Result<Linear> {
        let part = |name| self.matrix(&format!("{path}.{name}{suffix}"));
        Ok(Linear { weights: part("weight")?, biases: part("bias")?.values })
    }

    pub fn linear(&self, path: &str) -> Result<Linear> {
        self.affine(path, "")
    }

    pub fn lstm(&self, path: &str) -> Result<Lstm> {
        Ok(Lstm { input: self.affine(path, "_ih")?, recurrent: self.affine(path, "_hh")? })
    }

    pub fn readout(&self, path: &str) -> Result<Readout> {
        Ok(Readout {
            shared: self.linear(&format!("{path}.shared"))?,
            weights: self.embedding(&format!("{path}.weights"))?,
            biases: self.embedding(&format!("{path}.biases"))?.values,
        })
    }
}
