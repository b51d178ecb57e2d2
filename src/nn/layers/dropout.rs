//! Dropout.

use tch::Tensor;

use crate::nn::kernels::dropout_mask;
use crate::nn::phase::Phase;

pub fn dropout(input: &Tensor, rate: f64, phase: Phase) -> Tensor {
    match input.device() {
        _ if rate == 0.0 || !phase.is_training() => input.shallow_clone(),
        tch::Device::Cpu => input * dropout_mask(&input.size(), rate),
        _ => input.dropout(rate, true),
    }
}
