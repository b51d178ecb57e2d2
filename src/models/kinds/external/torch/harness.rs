//! The requests to the Python process that runs a user's module.

use std::cell::RefCell;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::path::{self, Path};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tch::{Kind, Tensor};

use super::python::Python;
use crate::engine::charge_program;
use crate::error::bad_input;
use crate::linux;
use crate::observe::Process;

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
    /// The call needs the batch with this index before it can go on.
    Wants(usize),
    ConfigError(String),
    OutputError(String),
    /// The user's traceback.
    Exception(String),
}

impl Harness {
    pub fn start(python: &Python) -> Result<Self> {
        let memory = linux::memory_file("cb-batch")?;
        // An empty file cannot be mapped.
        memory.set_len(ALIGNMENT as u64)?;
        let (process, channel) = python.start(&memory)?;
        Ok(Self { process, channel: channel.into(), memory })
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
        self.write(&json!([method, arguments]));
    }

    fn write(&self, message: &Value) {
        // This fails only if the process has ended, which `receive` reports with its status.
        let _ = self.channel.borrow_mut().get_mut().write_all(format!("{message}\n").as_bytes());
    }

    /// Waits for the result of the oldest call that was sent.
    pub fn receive<T: DeserializeOwned>(&self) -> Result<T> {
        self.receive_with(|_| bail!("the batches of `setup` cannot be read after it has returned"))
    }

    /// Like [`Self::receive`], for a call that asks for batches. `share` shares one by its index.
    pub fn receive_with<T: DeserializeOwned>(
        &self,
        share: impl Fn(usize) -> Result<Value>,
    ) -> Result<T> {
        loop {
            let mut line = String::new();
            if !matches!(self.channel.borrow_mut().read_line(&mut line), Ok(1..)) {
                bail!("Python ended while it ran the module ({})", self.process.wait());
            }
            let (reply, cpu_seconds, memory) =
                serde_json::from_str(&line).context("cannot read Python's reply")?;
            charge_program(cpu_seconds, memory);
            match reply {
                Reply::Ok(value) => return Ok(value),
                Reply::Wants(index) => self.write(&share(index)?),
                Reply::ConfigError(message) => return Err(bad_input!("{message}")),
                Reply::OutputError(message) => bail!(message),
                Reply::Exception(traceback) => {
                    bail!("the module raised an exception\n{traceback}\n")
                }
            }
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

    /// Puts tensors in the memory file from `offset` on, and moves `offset` past them. Returns their
    /// layout.
    pub fn share_tensors(
        &self,
        tensors: Vec<(String, Tensor)>,
        offset: &mut usize,
    ) -> Result<Value> {
        let (bytes, layout) = pack(tensors, *offset);
        self.memory.write_all_at(&bytes, *offset as u64)?;
        *offset += bytes.len();
        Ok(layout)
    }
}

/// The bytes of the tensors, and each one's NumPy type, shape and offset if those begin at `start`.
pub fn pack(tensors: Vec<(String, Tensor)>, start: usize) -> (Vec<u8>, Value) {
    let (mut bytes, mut layout) = (Vec::new(), Map::new());
    for (name, tensor) in tensors {
        let dtype = match tensor.kind() {
            Kind::Bool => "bool",
            Kind::Int64 => "int64",
            Kind::Float => "float32",
            Kind::Double => "float64",
            other => unreachable!("no column is of type {other:?}"),
        };
        let (offset, size) = (bytes.len(), tensor.numel() * tensor.kind().elt_size_in_bytes());
        bytes.resize(offset + size.next_multiple_of(ALIGNMENT), 0);
        tensor.contiguous().copy_data_u8(&mut bytes[offset..], tensor.numel());
        layout.insert(name, json!([dtype, tensor.size(), start + offset]));
    }
    (bytes, layout.into())
}
