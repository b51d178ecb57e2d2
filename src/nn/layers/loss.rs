//! Cross-entropy losses.

use tch::{Reduction, Tensor};

/// The binary cross-entropy of each logit.
pub fn binary_losses(logits: &Tensor, correct: &Tensor) -> Tensor {
    let target = correct.to_kind(logits.kind());
    logits.binary_cross_entropy_with_logits::<Tensor>(&target, None, None, Reduction::None)
}

/// The summed cross-entropy of [rows, options] logits.
pub fn choice_loss(logits: &Tensor, labels: &Tensor) -> Tensor {
    logits.cross_entropy_loss::<Tensor>(labels, None, Reduction::Sum, -100, 0.0)
}
