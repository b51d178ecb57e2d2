//! The system calls that name a file: a filter that stops a traced process at them, and what they mean.

use std::ffi::{CStr, OsStr};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Component, Path, PathBuf};

use libc::{c_long, pid_t, sock_filter};

use self::Access::{Probe, Read, ReadWrite, Write};

/// What a process does with a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// Asks whether it exists.
    Probe,
    Read,
    /// Opens it for both, as SQLite does with a database that it only reads.
    ReadWrite,
    Write,
}

struct Syscall {
    number: c_long,
    /// Which argument is the descriptor of the folder that the path is relative to.
    folder: Option<usize>,
    /// Which argument is the path.
    path: usize,
    /// `None` if the flags after the path decide.
    access: Option<Access>,
}

const SYSCALLS: &[Syscall] = &[
    Syscall { number: libc::SYS_openat, folder: Some(0), path: 1, access: None },
    Syscall { number: libc::SYS_openat2, folder: Some(0), path: 1, access: Some(ReadWrite) },
    Syscall { number: libc::SYS_newfstatat, folder: Some(0), path: 1, access: Some(Probe) },
    Syscall { number: libc::SYS_statx, folder: Some(0), path: 1, access: Some(Probe) },
    Syscall { number: libc::SYS_faccessat, folder: Some(0), path: 1, access: Some(Probe) },
    Syscall { number: libc::SYS_faccessat2, folder: Some(0), path: 1, access: Some(Probe) },
    Syscall { number: libc::SYS_renameat, folder: Some(2), path: 3, access: Some(Write) },
    Syscall { number: libc::SYS_renameat2, folder: Some(2), path: 3, access: Some(Write) },
    #[cfg(target_arch = "x86_64")]
    Syscall { number: libc::SYS_open, folder: None, path: 0, access: None },
    #[cfg(target_arch = "x86_64")]
    Syscall { number: libc::SYS_stat, folder: None, path: 0, access: Some(Probe) },
    #[cfg(target_arch = "x86_64")]
    Syscall { number: libc::SYS_access, folder: None, path: 0, access: Some(Probe) },
    #[cfg(target_arch = "x86_64")]
    Syscall { number: libc::SYS_rename, folder: None, path: 1, access: Some(Write) },
];

/// A seccomp program that hands these calls to the tracer. All others run at full speed.
pub fn filter() -> Vec<sock_filter> {
    let instruction = |code: u32, k, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    let load_number = instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0);
    let trace = |call: &Syscall| {
        [
            instruction(libc::BPF_JMP | libc::BPF_JEQ, call.number as u32, 1),
            instruction(libc::BPF_RET, libc::SECCOMP_RET_TRACE, 0),
        ]
    };
    let allow = instruction(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0);
    [load_number].into_iter().chain(SYSCALLS.iter().flat_map(trace)).chain([allow]).collect()
}

/// The absolute path in the call that a thread is stopped at, and what it does with it.
pub fn decode(thread: pid_t, registers: &libc::user_regs_struct) -> Option<(PathBuf, Access)> {
    let (number, arguments) = cfg_select! {
        target_arch = "x86_64" => {
            (registers.orig_rax, [registers.rdi, registers.rsi, registers.rdx, registers.r10])
        }
        _ => (registers.regs[8], &registers.regs),
    };
    let call = SYSCALLS.iter().find(|call| call.number == number as c_long)?;
    let access =
        call.access.unwrap_or_else(|| match arguments[call.path + 1] as i32 & libc::O_ACCMODE {
            libc::O_RDONLY => Read,
            libc::O_RDWR => ReadWrite,
            _ => Write,
        });

    let mut bytes = [0; libc::PATH_MAX as usize];
    let memory = File::open(format!("/proc/{thread}/mem")).ok()?;
    memory.read_at(&mut bytes, arguments[call.path]).ok()?;
    let name = CStr::from_bytes_until_nul(&bytes).ok().filter(|name| !name.is_empty())?;
    let name = Path::new(OsStr::from_bytes(name.to_bytes()));
    if name.is_absolute() {
        return Some((without_parent_steps(name), access));
    }
    let folder = match call.folder.map(|index| arguments[index] as i32) {
        None | Some(libc::AT_FDCWD) => format!("/proc/{thread}/cwd"),
        Some(descriptor) => format!("/proc/{thread}/fd/{descriptor}"),
    };
    Some((without_parent_steps(&fs::read_link(folder).ok()?.join(name)), access))
}

/// Resolves links only where a `..` follows them, so that pointing a link elsewhere is noticed.
fn without_parent_steps(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            resolved = resolved.canonicalize().unwrap_or(resolved);
            resolved.pop();
        } else {
            resolved.push(part);
        }
    }
    resolved
}
