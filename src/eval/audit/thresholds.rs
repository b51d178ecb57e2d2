//! The sizes of shift that separate rounding noise from a leak.

/// The largest shift that rounding can explain. TF32 on a GPU gives about 2e-4.
pub const MAX_NOISE: f32 = 1e-3;
/// The smallest shift whose direction counts: a few times the spacing of `f32` values near 1.
pub const MIN_SHIFT: f32 = 5e-7;
