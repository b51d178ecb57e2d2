//! Functions that give the same bits on every platform, as nearly as possible.
//!
//! Trees split at values that a feature took in training, so its last bit can decide a branch.
//! Models are trained with glibc, whose results are almost always rounded correctly. Other libraries
//! match that only by computing in double precision.

const HAS_GLIBC: bool = cfg!(all(target_os = "linux", target_env = "gnu"));

pub fn exp(x: f32) -> f32 {
    if HAS_GLIBC { x.exp() } else { f64::from(x).exp() as f32 }
}

pub fn ln(x: f32) -> f32 {
    if HAS_GLIBC { x.ln() } else { f64::from(x).ln() as f32 }
}

/// Before glibc 2.41 this one is often a bit off, which `Node::split` allows for.
pub fn ln_1p(x: f32) -> f32 {
    if HAS_GLIBC { x.ln_1p() } else { f64::from(x).ln_1p() as f32 }
}
