//! Dropout masks, in a scalar loop that the compiler vectorises.

use fearless_simd::Simd;
use tch::{Device, Kind, Tensor};

use super::gradient::Buffer;
use super::lanes::vectorised;

/// 0 with probability `rate`, and otherwise what keeps the mean at 1. It is seeded by libtorch's
/// generator, which is several times too slow to draw each value itself.
pub fn dropout_mask(shape: &[i64], rate: f64) -> Tensor {
    #[inline(always)]
    fn fill<S: Simd>(_: S, mask: &mut [f32], seed: u64, rate: f64) {
        let (limit, kept) = ((rate * f64::from(u32::MAX)) as u32, (1.0 - rate).recip() as f32);
        for (index, cell) in mask.iter_mut().enumerate() {
            // Two rounds of multiplying and folding, each with half of the seed.
            let mut bits = (index as u32).wrapping_add(seed as u32);
            bits = (bits ^ bits >> 16).wrapping_mul(0x7feb_352d) ^ (seed >> 32) as u32;
            bits = (bits ^ bits >> 15).wrapping_mul(0x846c_a68b);
            *cell = if bits ^ bits >> 16 < limit { 0.0 } else { kept };
        }
    }
    let seed = Tensor::randint(i64::MAX, [], (Kind::Int64, Device::Cpu)).int64_value(&[]) as u64;
    let mut mask = Buffer::zeros(shape);
    vectorised!(fill(mask.values_mut(), seed, rate));
    mask.into_tensor()
}
