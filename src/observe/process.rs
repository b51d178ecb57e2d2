//! A child process, and the thread that traces it and all its descendants.

use std::cell::OnceCell;
use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::sync::mpsc::{self, Receiver, Sender};
use std::{io, ptr, thread};

use libc::{c_int, c_void, pid_t};
use rustix::process::{Pid, Signal, kill_process, set_parent_process_death_signal};

use super::syscalls::{self, Access};

const TRACE_OPTIONS: c_int = libc::PTRACE_O_TRACESECCOMP
    | libc::PTRACE_O_TRACEEXEC
    | libc::PTRACE_O_TRACEFORK
    | libc::PTRACE_O_TRACEVFORK
    | libc::PTRACE_O_TRACECLONE
    | libc::PTRACE_O_EXITKILL;

/// What the tracer sees. The process is stopped until the event has been handled.
pub(super) enum Event {
    Access(PathBuf, Access),
    /// This process has started a program.
    Exec(pid_t),
    /// The process ran untraced, since the system forbids tracing or a debugger does it already.
    Hidden,
}

pub(super) type Listener = Box<dyn Fn(Event) + Send>;

/// A running program. It is killed when this is dropped, and when this process dies.
pub struct Process {
    id: Pid,
    exit: Receiver<ExitStatus>,
    status: OnceCell<ExitStatus>,
}

impl Process {
    /// Starts a program without observing it.
    pub fn spawn(command: Command) -> io::Result<Self> {
        Self::spawn_with(command, None)
    }

    pub(super) fn spawn_with(mut command: Command, listener: Option<Listener>) -> io::Result<Self> {
        let mut filter = listener.is_some().then(syscalls::filter);
        // SAFETY: between fork and exec this makes only system calls, and allocates nothing.
        unsafe {
            command.pre_exec(move || {
                set_parent_process_death_signal(Some(Signal::KILL))?;
                filter.as_deref_mut().map_or(Ok(()), ask_to_be_traced)
            })
        };
        // The command is dropped once it has started, since it holds the child's ends of any pipes.
        let start = move || command.spawn().map(|child| Pid::from_child(&child));
        Self::supervised(start, false, listener.unwrap_or(Box::new(drop)))
    }

    /// Traces a process that is running already, and allows it.
    pub(super) fn attach(id: pid_t, listener: Listener) -> io::Result<Self> {
        let seize = move || {
            let process = Pid::from_raw(id).ok_or(io::ErrorKind::InvalidInput)?;
            // SAFETY: the request takes a number, and no pointer.
            match unsafe { libc::ptrace(libc::PTRACE_SEIZE, id, 0_u64, TRACE_OPTIONS as u64) } {
                0 => Ok(process),
                _ => Err(io::Error::last_os_error()),
            }
        };
        Self::supervised(seize, true, listener)
    }

    /// Calls `start` on a new thread, since only the thread that starts tracing can go on with it.
    fn supervised(
        start: impl FnOnce() -> io::Result<Pid> + Send + 'static,
        is_traced: bool,
        listener: Listener,
    ) -> io::Result<Self> {
        let ((started, outcome), (exited, exit)) = (mpsc::channel(), mpsc::channel());
        thread::spawn(move || {
            let id = start();
            let root = id.as_ref().ok().copied();
            let _ = started.send(id);
            if let Some(root) = root {
                supervise(root.as_raw_pid(), is_traced, &listener, &exited);
            }
        });
        let id = outcome.recv().expect("the thread reports the start")?;
        Ok(Self { id, exit, status: OnceCell::new() })
    }

    pub fn wait(&self) -> ExitStatus {
        *self.status.get_or_init(|| self.exit.recv().expect("the thread reports the exit"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.status.get().is_none() && self.exit.try_recv().is_err() {
            let _ = kill_process(self.id, Signal::KILL);
            let _ = self.exit.recv();
        }
    }
}

/// Has the parent trace this process from its next `exec`, if the system allows that.
fn ask_to_be_traced(filter: &mut [libc::sock_filter]) -> io::Result<()> {
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    let none = ptr::null_mut::<c_void>();
    // SAFETY: the kernel copies `program` and the filter, which are both alive.
    let failed = unsafe {
        libc::ptrace(libc::PTRACE_TRACEME, 0, none, none) == 0
            && (libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64) != 0
                || libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) != 0)
    };
    if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Handles every stop of `root` and its descendants, until none is left.
fn supervise(
    root: pid_t,
    mut is_traced: bool,
    listener: &dyn Fn(Event),
    exited: &Sender<ExitStatus>,
) {
    while let Some((thread, status)) = next_change() {
        let Some(signal) = ExitStatus::from_raw(status).stopped_signal() else {
            if thread == root {
                if !is_traced {
                    listener(Event::Hidden);
                }
                let _ = exited.send(ExitStatus::from_raw(status));
            }
            continue;
        };
        let event = status >> 16;
        // The first stop is at the first `exec`, and a new thread starts with a SIGSTOP.
        let is_for_program = is_traced && event == 0 && signal != libc::SIGSTOP;
        if !is_traced || event == libc::PTRACE_EVENT_EXEC {
            is_traced = true;
            // SAFETY: the request takes a number, and no pointer.
            unsafe { libc::ptrace(libc::PTRACE_SETOPTIONS, thread, 0_u64, TRACE_OPTIONS as u64) };
            listener(Event::Exec(thread));
        } else if event == libc::PTRACE_EVENT_SECCOMP
            && let Some(registers) = registers(thread)
            && let Some((path, access)) = syscalls::decode(thread, &registers)
        {
            listener(Event::Access(path, access));
        }
        let forwarded = if is_for_program { signal as u64 } else { 0 };
        // SAFETY: the request takes a number, and no pointer. It fails only if the thread is dead.
        unsafe { libc::ptrace(libc::PTRACE_CONT, thread, 0_u64, forwarded) };
    }
}

/// The next of this thread's children and tracees to stop or end, with its status.
fn next_change() -> Option<(pid_t, c_int)> {
    let mut status = 0;
    loop {
        // SAFETY: `status` can be written to.
        match unsafe { libc::waitpid(-1, &mut status, libc::__WALL | libc::__WNOTHREAD) } {
            -1 if io::Error::last_os_error().kind() == io::ErrorKind::Interrupted => {}
            -1 => return None,
            thread => return Some((thread, status)),
        }
    }
}

fn registers(thread: pid_t) -> Option<libc::user_regs_struct> {
    let mut registers = MaybeUninit::<libc::user_regs_struct>::zeroed();
    let mut buffer =
        libc::iovec { iov_base: registers.as_mut_ptr().cast(), iov_len: size_of_val(&registers) };
    // SAFETY: the kernel writes at most `iov_len` bytes, and any bytes are valid registers.
    unsafe {
        let request = libc::PTRACE_GETREGSET;
        (libc::ptrace(request, thread, libc::NT_PRSTATUS as u64, &mut buffer) == 0)
            .then(|| registers.assume_init())
    }
}
