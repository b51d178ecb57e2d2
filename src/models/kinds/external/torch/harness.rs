//! The Python process that runs `harness.py`, and the requests to it.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{self, Path};
use std::process::Stdio;

use anyhow::{Context, Result, anyhow, bail};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::{FdFlags, fcntl_setfd};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tch::{Kind, Tensor};

use crate::error::bad_input;
use crate::models::interpreter::Interpreter;
use crate::nn::Device;
use crate::observe::{Observer, Process};

const SOURCE: &str = include_str!("harness.py");
/// Each tensor starts at a multiple of this many bytes.
const ALIGNMENT: usize = 64;

pub struct Harness {
    /// It is killed in the end: Python's own shutdown takes a second, and nothing is left to save.
    process: Process,
    channel: RefCell<BufReader<UnixStream>>,
    /// A file in memory, which the process maps.
    memory: File,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reply<T> {
    Ok(T),
    ConfigError(String),
    OutputError(String),
    /// The user's traceback.
    Exception(String),
}

impl Harness {
    /// Unless `interactive`, whatever the process prints goes to stderr, which is the job's log,
    /// and `breakpoint()` does nothing.
    pub fn start(
        interpreter: &Interpreter,
        device: Device,
        observer: Option<&Observer>,
        interactive: bool,
    ) -> Result<Self> {
        let (channel, other_end) = UnixStream::pair()?;
        let memory = File::from(memfd_create("cb-batch", MemfdFlags::CLOEXEC)?);
        // An empty file cannot be mapped.
        memory.set_len(ALIGNMENT as u64)?;
        let shared = [other_end.as_raw_fd(), memory.as_raw_fd()];

        let mut command = interpreter.command(SOURCE);
        command.args(shared.map(|descriptor| descriptor.to_string()));
        if !interactive {
            command.stdin(Stdio::null()).stdout(io::stderr()).env("PYTHONBREAKPOINT", "0");
        }
        if device == Device::Cpu {
            // Some modules, such as pyKT's, put tensors on any GPU that they can see.
            command.env("CUDA_VISIBLE_DEVICES", "");
        }
        // SAFETY: between fork and exec this makes only system calls, on descriptors that are open.
        unsafe {
            command.pre_exec(move || {
                for descriptor in shared {
                    fcntl_setfd(BorrowedFd::borrow_raw(descriptor), FdFlags::empty())?;
                }
                Ok(())
            })
        };
        let process = match observer {
            Some(observer) => observer.spawn(command),
            None => Process::spawn(command),
        };
        let process = process.map_err(|error| interpreter.start_error(&error))?;
        Ok(Self { process, channel: BufReader::new(channel).into(), memory })
    }

    /// Calls a method of the harness's `Session`, with an object of keyword arguments.
    pub fn call<T: DeserializeOwned>(&self, method: &str, arguments: Value) -> Result<T> {
        self.send(method, arguments);
        self.receive()
    }

    /// Calls a method that saves or loads a file.
    pub fn call_with_path(&self, method: &str, path: &Path) -> Result<()> {
        self.call(method, json!({ "path": path::absolute(path)? }))
    }

    /// Starts a call without waiting for it. Calls run in the order that they are sent.
    pub fn send(&self, method: &str, arguments: Value) {
        let request = format!("{}\n", json!([method, arguments]));
        // This fails only if the process has ended, which `receive` reports with its status.
        let _ = self.channel.borrow_mut().get_mut().write_all(request.as_bytes());
    }

    /// Waits for the result of the oldest call that was sent.
    pub fn receive<T: DeserializeOwned>(&self) -> Result<T> {
        let mut line = String::new();
        if !matches!(self.channel.borrow_mut().read_line(&mut line), Ok(1..)) {
            bail!("Python ended while it ran the module ({})", self.process.wait());
        }
        match serde_json::from_str(&line).context("cannot read Python's reply")? {
            Reply::Ok(value) => Ok(value),
            Reply::ConfigError(message) => Err(bad_input!("{message}")),
            Reply::OutputError(message) => Err(anyhow!(message)),
            Reply::Exception(traceback) => bail!("the module raised an exception\n{traceback}\n"),
        }
    }

    /// Like [`Self::call`], for a method that leaves bytes in the memory file.
    pub fn call_for_bytes(&self, method: &str, arguments: Value) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.call(method, arguments)?];
        self.memory.read_exact_at(&mut bytes, 0)?;
        Ok(bytes)
    }

    /// Puts bytes at the start of the memory file, for the next call.
    pub fn share_bytes(&self, bytes: &[u8]) -> Result<()> {
        Ok(self.memory.write_all_at(bytes, 0)?)
    }

    /// Puts tensors in the memory file from `offset` on, and moves `offset` past them. Returns each
    /// one's NumPy type, shape and offset.
    pub fn share_tensors(
        &self,
        tensors: Vec<(String, Tensor)>,
        offset: &mut usize,
    ) -> Result<Value> {
        let size = |tensor: &Tensor| {
            (tensor.numel() * tensor.kind().elt_size_in_bytes()).next_multiple_of(ALIGNMENT)
        };
        let mut bytes = vec![0; tensors.iter().map(|(_, tensor)| size(tensor)).sum()];
        let (start, mut layout) = (*offset, Map::new());
        for (name, tensor) in tensors {
            let dtype = match tensor.kind() {
                Kind::Bool => "bool",
                Kind::Int64 => "int64",
                Kind::Float => "float32",
                Kind::Double => "float64",
                other => unreachable!("no column is of type {other:?}"),
            };
            tensor.contiguous().copy_data_u8(&mut bytes[*offset - start..], tensor.numel());
            layout.insert(name, json!([dtype, tensor.size(), offset]));
            *offset += size(&tensor);
        }
        self.memory.write_all_at(&bytes, start as u64)?;
        Ok(layout.into())
    }
}
