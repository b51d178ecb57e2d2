//! A linear layer with PyTorch's default initialisation, which differs from tch's.

use tch::Tensor;
use tch::nn::{self, Init, Path};

/// Uniform within `1 / sqrt(fan)` of zero.
pub(super) fn uniform(fan: i64) -> Init {
    let bound = (fan as f64).sqrt().recip();
    Init::Uniform { lo: -bound, up: bound }
}

pub fn linear(path: Path, inputs: i64, outputs: i64) -> nn::Linear {
    let init = uniform(inputs);
    nn::linear(
        path,
        inputs,
        outputs,
        nn::LinearConfig { ws_init: init, bs_init: Some(init), bias: true },
    )
}

/// The bias of a layer that [`linear`] made.
pub fn bias(layer: &nn::Linear) -> &Tensor {
    layer.bs.as_ref().expect("`linear` creates a bias")
}
