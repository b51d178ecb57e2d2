//! The variables with which the wheel's launcher (`python/cb_kt_launcher.py`) starts this program.
//!
//! It puts PyTorch's and XGBoost's folders first in `LD_LIBRARY_PATH`. Workers need them too, but a
//! user's program must not get them: it may have another PyTorch.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";
/// What the launcher added to the start of [`LIBRARY_PATH`].
const ADDED: &str = "CB_LIBRARY_PATH_PREFIX";

static VARIABLES: OnceLock<Vec<(&str, OsString)>> = OnceLock::new();

/// Gives `LD_LIBRARY_PATH` the user's own value again. The loader has already read it.
///
/// # Safety
///
/// No other thread may be using the environment.
pub unsafe fn restore_library_path() {
    let (Some(added), Some(path)) = (env::var_os(ADDED), env::var_os(LIBRARY_PATH)) else { return };
    let Some(rest) = path.as_bytes().strip_prefix(added.as_bytes()) else { return };
    let value = |name| Some((name, env::var_os(name)?));
    VARIABLES
        .get_or_init(|| [LIBRARY_PATH, ADDED, "CB_PYTHON"].into_iter().flat_map(value).collect());
    // SAFETY: the caller guarantees it.
    unsafe {
        env::remove_var(ADDED);
        match rest.strip_prefix(b":") {
            Some(original) => env::set_var(LIBRARY_PATH, OsStr::from_bytes(original)),
            None => env::remove_var(LIBRARY_PATH),
        }
    }
}

/// The variables that start a worker as this process was started. There are none without a wheel.
pub(super) fn worker_variables() -> impl Iterator<Item = (&'static str, &'static OsStr)> {
    VARIABLES.get().into_iter().flatten().map(|(name, value)| (*name, value.as_os_str()))
}
