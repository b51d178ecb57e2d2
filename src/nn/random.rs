//! The random draws of a training step, such as its dropout masks.
//!
//! libtorch has one generator for all threads, so its draws would depend on their timing.

use std::cell::RefCell;

use rand::{RngExt, SeedableRng};
use tch::{Device, Tensor};

use super::ops::Upload;
use crate::rng::Rng;

thread_local!(static GENERATOR: RefCell<Rng> = RefCell::new(Rng::seed_from_u64(0)));

/// Decides this thread's draws from here on.
pub fn reseed(seed: u64) {
    GENERATOR.set(Rng::seed_from_u64(seed));
}

pub fn draw<T>(action: impl FnOnce(&mut Rng) -> T) -> T {
    GENERATOR.with_borrow_mut(action)
}

/// Booleans that are each true with this probability.
pub fn bernoulli(shape: &[i64], probability: f64, device: Device) -> Tensor {
    let values = (0..shape.iter().product()).map(|_| draw(|rng| rng.random_bool(probability)));
    Tensor::from_slice(&Vec::from_iter(values)).view(shape).upload(device)
}
