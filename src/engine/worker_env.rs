//! The environment of a worker's numeric libraries. Unlike the rest of the engine, it can change a
//! result's bits.

use std::env;

use super::key::fingerprint;

/// This module's fingerprint, for the key of a step that runs in a worker.
pub fn code() -> &'static str {
    fingerprint(module_path!())
}

/// The environment variables for a worker with `threads` threads.
pub(super) fn for_threads(threads: usize) -> impl Iterator<Item = (String, String)> {
    let pools =
        ["OMP", "OPENBLAS", "MKL", "RAYON"].map(|pool| (format!("{pool}_NUM_THREADS"), threads));
    // Stops glibc from returning each batch's memory to the system and requesting it again.
    let malloc = [("MMAP", 32 << 20), ("TRIM", 1 << 30)]
        .map(|(action, bytes)| (format!("MALLOC_{action}_THRESHOLD_"), bytes));
    pools.into_iter().chain(malloc).map(|(name, value)| (name, value.to_string()))
}

/// On a CPU that it does not recognise, OpenBLAS falls back to AVX2, at half the speed. This
/// variable and value select its AVX-512 kernels.
pub(super) const AVX512_BLAS: (&str, &str) = ("OPENBLAS_CORETYPE", "SkylakeX");

/// [`AVX512_BLAS`], if this machine supports it and the user has not set the variable.
pub(super) fn for_this_cpu() -> Option<(&'static str, &'static str)> {
    (has_avx512() && env::var_os(AVX512_BLAS.0).is_none()).then_some(AVX512_BLAS)
}

fn has_avx512() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512vl");
    #[cfg(not(target_arch = "x86_64"))]
    false
}
