//! Converts panics into errors.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, anyhow};

/// Turns a panic into an error with the message's first line. The rest goes to stderr.
pub fn catch_panics<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("unknown cause");
        // tch unwraps libtorch's errors, whose C++ trace follows an escaped line break.
        let first = text.split('\n').flat_map(|line| line.split("\\n")).next().unwrap_or(text);
        Err(anyhow!("the job crashed: {first}"))
    })
}
