//! Arithmetic on sixteen floats at once.
//!
//! Everything is inlined, since only the caller's instruction set makes it fast.

use fearless_simd::prelude::*;
use tch::{Device, Tensor};

pub type Lanes<S> = fearless_simd::f32x16<S>;
pub const LANES: usize = 16;

/// Calls a function with the best instruction set as its first argument.
macro_rules! vectorised {
    ($kernel:ident($($argument:expr),* $(,)?)) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), simd => $kernel(simd, $($argument),*))
    };
}
pub(super) use vectorised;

/// Whether a kernel can take a tensor whose last axis it cuts into lanes.
pub fn fits(tensor: &Tensor) -> bool {
    let is_whole = |&width: &i64| (width as usize).is_multiple_of(LANES);
    tensor.device() == Device::Cpu && tensor.size().last().is_some_and(is_whole)
}

#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f32], at: usize) -> Lanes<S> {
    Lanes::from_slice(simd, &values[at..at + LANES])
}

#[inline(always)]
pub fn store<S: Simd>(lanes: Lanes<S>, values: &mut [f32], at: usize) {
    lanes.store_slice(&mut values[at..at + LANES]);
}

#[inline(always)]
pub fn accumulate<S: Simd>(lanes: Lanes<S>, values: &mut [f32], at: usize) {
    store(load(lanes.simd, values, at) + lanes, values, at);
}

/// To within a few units in the last place, for arguments from -60 to 60, and flat beyond. Products
/// of its results stay clear of the subnormal numbers, which are slow.
#[inline(always)]
pub fn exp<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    /// Adding it rounds to a whole number, which is then in the lowest bits.
    const ROUNDER: f32 = 12_582_912.0;
    let x = x.max(-60.0).min(60.0);
    let shifted = x.mul_add(std::f32::consts::LOG2_E, ROUNDER);
    let doublings = shifted - ROUNDER;
    // ln 2 in two parts, of which the first multiplies exactly.
    let rest = doublings.mul_add(2.121_944_4e-4, doublings.mul_add(-355.0 / 512.0, x));
    let mut series = Lanes::splat(x.simd, 1.0 / 720.0);
    for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = series.mul_add(rest, coefficient);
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
