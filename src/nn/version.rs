//! The libtorch version.

/// The version of libtorch that this program is linked with.
pub const LIBTORCH: &str = env!("CB_LIBTORCH");
