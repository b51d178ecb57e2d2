//! SIMD arithmetic on vectors of sixteen floats.
//!
//! Every function is inlined, so that it is compiled with the caller's target features.

use fearless_simd::prelude::*;
use tch::Tensor;

pub type Lanes<S> = fearless_simd::f32x16<S>;
pub const LANES: usize = 16;

/// Calls a function with the best available instruction set as its first argument.
macro_rules! vectorised {
    ($kernel:ident($($argument:expr),* $(,)?)) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), simd => $kernel(simd, $($argument),*))
    };
}
pub(super) use vectorised;

/// Whether [`Lanes`] fit in one register. AVX-512 has four times the register space of AVX2.
#[inline(always)]
pub fn has_wide_registers<S: Simd>(_: S) -> bool {
    size_of::<S::f32s>() >= size_of::<Lanes<S>>()
}

/// Pads the last axis with zeros, to a multiple of [`LANES`].
pub fn pad_to_lanes(tensor: &Tensor) -> Tensor {
    let width = tensor.size()[tensor.dim() - 1] as usize;
    match width.next_multiple_of(LANES) - width {
        0 => tensor.shallow_clone(),
        padding => tensor.constant_pad_nd([0, padding as i64]),
    }
}

/// Keeps the first `width` values of the last axis.
pub fn remove_padding(tensor: Tensor, width: i64) -> Tensor {
    if tensor.size()[tensor.dim() - 1] == width { tensor } else { tensor.narrow(-1, 0, width) }
}

#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f32], offset: usize) -> Lanes<S> {
    Lanes::from_slice(simd, &values[offset..offset + LANES])
}

#[inline(always)]
pub fn store<S: Simd>(lanes: Lanes<S>, values: &mut [f32], offset: usize) {
    lanes.store_slice(&mut values[offset..offset + LANES]);
}

#[inline(always)]
pub fn accumulate<S: Simd>(lanes: Lanes<S>, values: &mut [f32], offset: usize) {
    store(load(lanes.simd, values, offset) + lanes, values, offset);
}

/// Accurate to a few units in the last place. The argument is clamped to -60..=60, which keeps
/// products of results out of the subnormal range, where arithmetic is slow.
#[inline(always)]
pub fn exp<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    /// 1.5 * 2^23. Adding it rounds to an integer, which is then in the low mantissa bits.
    const ROUNDING_OFFSET: f32 = 12_582_912.0;
    let x = x.max(-60.0).min(60.0);
    let shifted = x.mul_add(std::f32::consts::LOG2_E, ROUNDING_OFFSET);
    let exponent = shifted - ROUNDING_OFFSET;
    // Range reduction, with ln 2 split in two so that the first product is exact.
    let remainder = exponent.mul_add(2.121_944_4e-4, exponent.mul_add(-355.0 / 512.0, x));
    let mut series = Lanes::splat(x.simd, 1.0 / 720.0);
    for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = series.mul_add(remainder, coefficient);
    }
    series * Lanes::from_bits((shifted.to_bits() << 23) + 1.0_f32.to_bits())
}

#[inline(always)]
pub fn sigmoid<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    (exp(-x) + 1.0).recip()
}

#[inline(always)]
pub fn tanh<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    sigmoid(x + x).mul_add(2.0, -1.0)
}
