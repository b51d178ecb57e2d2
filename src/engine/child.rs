//! Runs steps in worker processes on this machine.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{self, Child, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, OnceLock};
use std::{env, mem, thread};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::gpus::VISIBLE_DEVICES;
use super::interrupt::{self, POLL_INTERVAL};
use super::step::Listener;
use super::usage::Usage;
use super::worker::{WorkerMessage, WorkerRequest, WorkerResult};
use super::worker_env;
use crate::linux;
use crate::native::unregister_openmp;

const COORDINATOR: &str = "CB_COORDINATOR";

/// The id of the process that runs as long as this one's command has jobs for this machine.
pub fn coordinator() -> u32 {
    env::var(COORDINATOR).ok().and_then(|id| id.parse().ok()).unwrap_or_else(process::id)
}

/// What a worker's libraries read from the environment when they are loaded.
#[derive(PartialEq)]
pub struct WorkerSetup {
    pub threads: usize,
    pub gpu: Option<String>,
}

/// The fork servers that have no job at present.
#[derive(Default)]
pub struct WorkerPool(Mutex<Vec<ForkServer>>);

impl WorkerPool {
    /// The worker is told of each change in `parallelism`.
    pub fn run(
        &self,
        request: &WorkerRequest,
        setup: WorkerSetup,
        parallelism: &(dyn Fn() -> usize + Sync),
        listener: Listener,
    ) -> Result<Usage> {
        let mut server = self.take(&setup).map_or_else(|| ForkServer::start(setup), Ok)?;
        let (result, status) = server.run(request, parallelism, listener)?;
        if interrupt::check().is_err() {
            self.0.lock().unwrap().clear();
        } else if status.is_some() {
            self.0.lock().unwrap().push(server);
        }
        let result = result.or_else(|| interrupt::check().err().map(Err));
        let status = status.unwrap_or_else(|| "its parent was killed".into());
        Ok(result.with_context(|| format!("the worker process died ({status})"))??)
    }

    fn take(&self, setup: &WorkerSetup) -> Option<ForkServer> {
        let mut idle = self.0.lock().unwrap();
        idle.retain_mut(|server| matches!(server.process.try_wait(), Ok(None)));
        let index = idle.iter().position(|server| server.setup == *setup)?;
        Some(idle.swap_remove(index))
    }
}

/// A `cb worker` process, which forks a worker for each request. It exits when its stdin closes.
struct ForkServer {
    setup: WorkerSetup,
    process: Child,
    messages: BufReader<ChildStdout>,
}

impl ForkServer {
    fn start(setup: WorkerSetup) -> Result<Self> {
        let mut process = Command::new(linux::OWN_PROGRAM)
            .arg0("cb")
            .arg("worker")
            .env(COORDINATOR, process::id().to_string())
            .envs(worker_env::for_threads(setup.threads))
            .envs(worker_env::for_this_cpu())
            .envs(setup.gpu.as_ref().map(|gpu| (VISIBLE_DEVICES, gpu)))
            // In its own process group, it gets no Ctrl-C.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot start a worker process")?;
        let messages = BufReader::new(process.stdout.take().expect("stdout is piped"));
        Ok(Self { setup, process, messages })
    }

    /// The worker's result, and its exit status unless the server has died.
    fn run(
        &mut self,
        request: &WorkerRequest,
        parallelism: &(dyn Fn() -> usize + Sync),
        listener: Listener,
    ) -> Result<(Option<WorkerResult>, Option<String>)> {
        let line = serde_json::to_string(request)? + "\n";
        let stdin = self.process.stdin.as_mut().expect("stdin is piped");
        // If the server is dead already, the end of its output says so.
        let _ = stdin.write_all(line.as_bytes());

        let (worker, mut result, mut status) = (&OnceLock::new(), None, None);
        let (done_sender, done_receiver) = mpsc::channel::<()>();
        thread::scope(|scope| {
            scope.spawn(move || {
                let mut told = request.parallelism;
                while done_receiver.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    if mem::replace(&mut told, parallelism()) != told {
                        let _ = stdin.write_all(format!("{told}\n").as_bytes());
                    }
                    if let (Err(_), Some(&worker)) = (interrupt::check(), worker.get()) {
                        let _ = kill_process(worker, Signal::TERM);
                        break;
                    }
                }
            });
            let mut lines = (&mut self.messages).split(b'\n').map_while(Result::ok);
            while status.is_none()
                && let Some(line) = lines.next()
            {
                match WorkerMessage::parse(&line) {
                    Some(WorkerMessage::Started(pid)) => {
                        _ = Pid::from_raw(pid).map(|pid| worker.set(pid))
                    }
                    Some(WorkerMessage::Event(event)) => listener(event),
                    Some(WorkerMessage::Finished(outcome)) => result = Some(outcome),
                    Some(WorkerMessage::Exited(text)) => status = Some(text),
                    Some(WorkerMessage::Wrote(_)) | None => {}
                }
            }
            drop(done_sender);
        });
        if let (None, Some(&worker)) = (&status, worker.get()) {
            let _ = kill_process_group(worker, Signal::KILL);
            unregister_openmp(worker);
        }
        Ok((result, status))
    }
}

impl Drop for ForkServer {
    fn drop(&mut self) {
        // `wait` closes its stdin first.
        let _ = self.process.wait();
    }
}
