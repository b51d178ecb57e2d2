//! The calls that only Linux has. Besides these, a port must replace `observe`'s tracer and `native`'s stubs.

use std::fs::{self, File};
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::Path;

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::net::sockopt::socket_peercred;
use rustix::process::{Signal, geteuid, set_parent_process_death_signal};

/// It still leads to the running program after a rebuild has replaced its file.
pub const OWN_PROGRAM: &str = "/proc/self/exe";

/// Has this process killed when the thread that started it ends. It is one system call.
pub fn die_with_parent() -> io::Result<()> {
    Ok(set_parent_process_death_signal(Some(Signal::KILL))?)
}

/// An empty file that lives in memory, and has no path.
pub fn memory_file(name: &str) -> io::Result<File> {
    Ok(memfd_create(name, MemfdFlags::CLOEXEC)?.into())
}

/// An address that is no file, and so is free again as soon as its listener has gone.
pub fn socket_address(name: &str) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(name)
}

pub fn is_peer_this_user(stream: &UnixStream) -> io::Result<bool> {
    Ok(socket_peercred(stream)?.uid == geteuid())
}

/// The system's available memory in bytes, or this process's cgroup limit if that is lower.
pub fn available_memory() -> u64 {
    within_cgroup("MemAvailable:")
}

/// Like [`available_memory`], but including what is in use.
pub fn total_memory() -> u64 {
    within_cgroup("MemTotal:")
}

fn within_cgroup(meminfo_field: &str) -> u64 {
    let system = || {
        let text = fs::read_to_string("/proc/meminfo").ok()?;
        let kibibytes: u64 =
            text.split_once(meminfo_field)?.1.split_whitespace().next()?.parse().ok()?;
        Some(kibibytes << 10)
    };
    let group = || {
        let own = fs::read_to_string("/proc/self/cgroup").ok()?;
        let path = Path::new(own.lines().find_map(|line| line.strip_prefix("0::"))?);
        let limit = |group: &Path| {
            fs::read_to_string(format!("/sys/fs/cgroup{}/memory.max", group.display()))
                .ok()?
                .trim()
                .parse()
                .ok()
        };
        path.ancestors().filter_map(limit).min()
    };
    system().into_iter().chain(group()).min().unwrap_or(u64::MAX)
}
