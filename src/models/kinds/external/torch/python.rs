//! Starts the Python process that runs a user's module.
//!
//! Importing PyTorch takes seconds, so the first job that trains leaves a fork server running for the
//! rest of the command, and every job forks its process from that.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, thread};

use anyhow::{Context, Result, ensure};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use serde_json::json;

use crate::engine::coordinator;
use crate::linux;
use crate::models::interpreter::Interpreter;
use crate::nn::Device;
use crate::observe::{Observer, Process};

pub const MODULE_SOURCE: &str = include_str!("python/cb_module.py");
/// Each imports only earlier ones.
const SOURCES: [(&str, &str); 5] = [
    ("cb_module", MODULE_SOURCE),
    ("cb_optimiser", include_str!("python/cb_optimiser.py")),
    ("cb_warm_start", include_str!("python/cb_warm_start.py")),
    ("cb_session", include_str!("python/cb_session.py")),
    ("cb_fork_server", include_str!("python/cb_fork_server.py")),
];
/// Loads modules from its first argument, since files would count as the model's. Runs the last.
const LOADER: &str = "
import json, sys, types
for name, source in json.loads(sys.argv.pop(1)):
    module = sys.modules[name] = types.ModuleType(name)
    exec(compile(source, '<' + name + '>', 'exec'), vars(module))
module.main()";

/// What a process is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Training in the terminal, where `breakpoint()` works.
    Debugging,
    Training,
    /// This may be a command's only process, so it starts no fork server.
    Prediction,
}

pub struct Python<'a> {
    pub interpreter: Interpreter,
    pub device: Device,
    pub observer: Option<&'a Observer>,
    pub purpose: Purpose,
}

impl Python<'_> {
    /// A process that serves a session on the returned socket, and maps `memory`. Unless it is for
    /// debugging, what it prints goes to stderr, which is the job's log.
    pub fn start(&self, memory: &File) -> Result<(Process, BufReader<UnixStream>)> {
        // Where forking fails, as it does if tracing is forbidden, a new process works or says why not.
        let forked = self.observer.and_then(|observer| self.fork(observer, memory).ok());
        forked.map_or_else(|| self.spawn(memory), Ok)
    }

    fn command(&self, sources: &[(&str, &str)]) -> Command {
        let mut command = self.interpreter.command(LOADER);
        command.arg(json!(sources).to_string());
        if self.purpose != Purpose::Debugging {
            command.stdin(Stdio::null()).stdout(io::stderr()).env("PYTHONBREAKPOINT", "0");
        }
        if self.device == Device::Cpu {
            // Some modules, such as pyKT's, put tensors on any GPU that they can see.
            command.env("CUDA_VISIBLE_DEVICES", "");
        }
        command
    }

    fn spawn(&self, memory: &File) -> Result<(Process, BufReader<UnixStream>)> {
        let (channel, other_end) = UnixStream::pair()?;
        let shared = [other_end.as_raw_fd(), memory.as_raw_fd()];
        let mut command = self.command(&SOURCES[..4]);
        command.args(shared.map(|descriptor| descriptor.to_string()));
        // SAFETY: between fork and exec this makes only system calls, on descriptors that are open.
        unsafe {
            command.pre_exec(move || {
                for descriptor in shared {
                    fcntl_setfd(BorrowedFd::borrow_raw(descriptor), FdFlags::empty())?;
                }
                Ok(())
            })
        };
        let process = match self.observer {
            Some(observer) => observer.spawn(command),
            None => Process::spawn(command),
        };
        Ok((
            process.map_err(|error| self.interpreter.start_error(&error))?,
            BufReader::new(channel),
        ))
    }

    fn fork(&self, observer: &Observer, memory: &File) -> Result<(Process, BufReader<UnixStream>)> {
        let mut command = self.command(&SOURCES);
        command.arg(coordinator().to_string());
        // One server serves the jobs that would have started the same process.
        let identity = format!("{command:?}{:?}", Vec::from_iter(env::vars_os()));
        let address = linux::socket_address(&format!("cb-{}", blake3::hash(identity.as_bytes())))?;
        let python_path = observer.prepare(&mut command)?;
        if self.purpose == Purpose::Training
            && let Ok(listener) = UnixListener::bind_addr(&address)
        {
            command.stdin(OwnedFd::from(listener)).stdout(Stdio::null()).stderr(Stdio::null());
            let mut server = command.process_group(0).spawn()?;
            thread::spawn(move || server.wait());
        }
        drop(command);

        let mut channel = BufReader::new(UnixStream::connect_addr(&address)?);
        ensure!(linux::is_peer_this_user(channel.get_ref())?, "the server is another user's");
        let mut line = String::new();
        channel.read_line(&mut line)?;
        let (id, loaded): (i32, Vec<PathBuf>) = serde_json::from_str(&line)?;
        let process = observer.attach(id, loaded)?;

        let python_path = python_path.to_str().context("the search path is not text")?;
        let request = json!({ "python_path": python_path, "filter": Observer::filter() });
        let (log, mut space) =
            (io::stderr(), [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))]);
        let descriptors = [memory.as_fd(), log.as_fd()];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
        let message = request.to_string();
        sendmsg(
            channel.get_ref(),
            &[IoSlice::new(message.as_bytes())],
            &mut control,
            SendFlags::empty(),
        )?;
        ensure!(channel.read_line(&mut line)? > 0, "the process cannot be traced");
        Ok((process, channel))
    }
}
