//! Building blocks for multi-head attention.

use tch::Tensor;

/// [batch, time, heads * size] -> [batch, heads, time, size]
pub fn split_heads(input: &Tensor, heads: i64) -> Tensor {
    input.unflatten(-1, [heads, -1]).transpose(1, 2)
}

/// The inverse of [`split_heads`].
pub fn merge_heads(input: &Tensor) -> Tensor {
    input.transpose(1, 2).flatten(2, 3)
}

/// Fused attention with `bias` added to the scores. `scale` defaults to `1 / sqrt(size)`.
pub fn biased_attention(
    query: &Tensor,
    key: &Tensor,
    value: &Tensor,
    bias: &Tensor,
    scale: Option<f64>,
) -> Tensor {
    Tensor::scaled_dot_product_attention(query, key, value, Some(bias), 0.0, false, scale, false)
}

/// Checks that `width` is a multiple of `heads`. The error is the config key and a message.
pub fn check_heads(width: usize, heads: usize) -> Result<(), (&'static str, String)> {
    let problem = || ("width", format!("{width} is not a multiple of the {heads} heads"));
    width.is_multiple_of(heads).then_some(()).ok_or_else(problem)
}
