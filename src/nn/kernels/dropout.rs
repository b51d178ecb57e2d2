//! Dropout masks, in a scalar loop that the compiler vectorises.

use fearless_simd::Simd;
use rand::RngExt;
use tch::Tensor;

use super::autograd::CpuBuffer;
use super::simd::vectorised;
use crate::nn::random;

/// A mask that is 0 with probability `rate`, and otherwise `1 / (1 - rate)`. The generator
/// supplies only the seed, because drawing every value from it is several times slower.
pub fn dropout_mask(shape: &[i64], rate: f64) -> Tensor {
    #[inline(always)]
    fn fill<S: Simd>(_: S, mask: &mut [f32], seed: u64, rate: f64) {
        let (threshold, scale) = ((rate * f64::from(u32::MAX)) as u32, (1.0 - rate).recip() as f32);
        for (index, cell) in mask.iter_mut().enumerate() {
            // A counter-based hash: two xorshift-multiply rounds, each mixing in half of the seed.
            let mut bits = (index as u32).wrapping_add(seed as u32);
            bits = (bits ^ bits >> 16).wrapping_mul(0x7feb_352d) ^ (seed >> 32) as u32;
            bits = (bits ^ bits >> 15).wrapping_mul(0x846c_a68b);
            *cell = if bits ^ bits >> 16 < threshold { 0.0 } else { scale };
        }
    }
    let seed = random::draw(|rng| rng.random());
    let mut mask = CpuBuffer::empty(shape);
    vectorised!(fill(mask.values_mut(), seed, rate));
    mask.into_tensor()
}
