//! Building blocks for attention masks.

use tch::{Device, Kind, Tensor};

/// An additive attention mask: 0 where `visible` is true, and negative infinity elsewhere.
pub fn mask_bias(visible: &Tensor) -> Tensor {
    visible.zeros_like().to_kind(Kind::Float).masked_fill(&visible.logical_not(), f64::NEG_INFINITY)
}

/// [time, time]: how many steps each key lies before each query.
pub fn lags(time: i64, device: Device) -> Tensor {
    let steps = Tensor::arange(time, (Kind::Float, device));
    steps.unsqueeze(1) - steps.unsqueeze(0)
}
