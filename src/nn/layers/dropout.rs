//! Dropout.

use tch::Tensor;

use crate::nn::kernels::{dropout_mask, is_fused};
use crate::nn::phase::Phase;

pub fn dropout(input: &Tensor, rate: f64, phase: Phase) -> Tensor {
    if rate == 0.0 || !phase.is_training() {
        input.shallow_clone()
    } else if is_fused(input) {
        input * dropout_mask(&input.size(), rate)
    } else {
        input.dropout(rate, true)
    }
}
