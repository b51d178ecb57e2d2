//! Cleans up after LLVM's OpenMP, which both libraries use.

use std::fs;

use rustix::process::{Pid, getuid};

/// Deletes a process's registration file. OpenMP deletes it only on a clean exit, which workers
/// skip, so the files would fill `/dev/shm`.
pub fn unregister_openmp(process: Pid) {
    let file =
        format!("/dev/shm/__KMP_REGISTERED_LIB_{}_{}", process.as_raw_pid(), getuid().as_raw());
    // Other OpenMP runtimes create no such file.
    let _ = fs::remove_file(file);
}
