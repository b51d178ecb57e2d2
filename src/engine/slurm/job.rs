//! Runs a step as a Slurm job, communicating through files in the shared cache.
//!
//! The step's cache folder and the job's name are enough to follow a job, so a later `cb` process
//! can reattach to it.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::queue::SlurmQueue;
use super::settings::Slurm;
use crate::engine::error::StepError;
use crate::engine::interrupt;
use crate::engine::layout::{CacheBucket, FILES};
use crate::engine::step::{JobEvent, Listener};
use crate::engine::store::BuildLock;
use crate::engine::worker::{WorkerMessage, WorkerRequest, WorkerResult};
use crate::engine::{launcher, worker_env};
use crate::files;

const REQUEST_FILE: &str = "request.json";
const MESSAGES_FILE: &str = "replies.jsonl";
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// How long the Slurm controller may be unreachable while a job is followed.
const MAX_OUTAGE: Duration = Duration::from_secs(900);

/// One step to run on the cluster.
pub struct SlurmJob<'a> {
    pub queue: &'a SlurmQueue,
    pub settings: &'a Slurm,
    pub build_lock: &'a BuildLock<'a>,
    pub threads: usize,
    pub log: &'a Path,
    pub listener: Listener<'a>,
    /// Fails if no more jobs should be submitted.
    pub check_cancelled: &'a dyn Fn() -> Result<(), StepError>,
}

/// The output folder of the job that builds the locked key.
pub fn output_folder(build_lock: &BuildLock) -> PathBuf {
    build_lock.entry_path(CacheBucket::Slurm).join("built").join(FILES)
}

impl SlurmJob<'_> {
    /// Returns the seconds that the step took.
    pub fn run(&self, mut request: WorkerRequest) -> Result<f64> {
        request.detached = true;
        let outcome = self.run_with_retries(&request);
        if outcome.is_err() && interrupt::check().is_err() {
            self.queue.cancel(self.build_lock.key)?;
        }
        outcome
    }

    fn run_with_retries(&self, request: &WorkerRequest) -> Result<f64> {
        if self.queue.contains(self.build_lock.key, Instant::now())? {
            (self.listener)(JobEvent::Note("following the job that is in the queue".into()));
        }
        // A job from an earlier process may be running or done. If it failed, submit it again.
        if let Some(Ok(seconds)) = self.follow()?
            && request.out.exists()
        {
            return Ok(seconds);
        }
        for _ in 0..=self.settings.retries {
            self.submit(request)?;
            match self.follow()? {
                None | Some(Err(StepError::Interrupted)) => {
                    (self.listener)(JobEvent::Note("the job ended without a result".into()));
                }
                Some(result) => return Ok(result?),
            }
        }
        anyhow::bail!(
            "its Slurm job ended without a result {} times; check `slurm.time` and `slurm.memory`",
            self.settings.retries + 1
        )
    }

    fn submit(&self, request: &WorkerRequest) -> Result<()> {
        let (key, folder) = (self.build_lock.key, self.build_lock.entry_path(CacheBucket::Slurm));
        files::remove(&folder)?;
        fs::create_dir_all(&request.out)?;
        files::write(&folder.join(REQUEST_FILE), serde_json::to_string(request)? + "\n")?;

        let mut sbatch = Command::new("sbatch");
        sbatch
            .args(self.settings.arguments(self.threads))
            .args(["--parsable", "--no-requeue", "--open-mode=append"])
            .arg(format!("--job-name={}", self.queue.name(key)))
            .arg(format!("--output={}", self.log.display().to_string().replace('%', "%%")))
            .arg(format!("--wrap={}", self.script(&folder)?))
            // sbatch inherits the lock, so if this process is killed, the key stays locked until
            // the job is queued.
            .stdin(self.build_lock.lock.try_clone()?);
        loop {
            (self.check_cancelled)()?;
            if let Some(id) = self.queue.submit(key, self.settings.max_jobs.0, &mut sbatch)? {
                (self.listener)(JobEvent::Note(format!("Slurm job {id}")));
                return Ok(());
            }
            interrupt::sleep(POLL_INTERVAL)?;
        }
    }

    fn script(&self, folder: &Path) -> Result<String> {
        let quote = |path: &Path| {
            let text = path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))?;
            anyhow::Ok(shlex::try_quote(text)?.into_owned())
        };
        let program = std::env::current_exe()?;
        ensure!(program.exists(), "cb was rebuilt during this run; start it again");
        let mut variables = String::new();
        for (name, value) in launcher::worker_variables() {
            variables += &format!("{name}={} ", quote(value.as_ref())?);
        }
        for (name, value) in worker_env::for_threads(self.threads) {
            variables += &format!("{name}={value} ");
        }
        let (blas, core_type) = worker_env::AVX512_BLAS;
        // The CPU check has to run on the compute node.
        Ok(format!(
            "grep -q avx512vl /proc/cpuinfo && export {blas}=${{{blas}:-{core_type}}}; \
             exec env {variables}{} worker < {} > {}",
            quote(&program)?,
            quote(&folder.join(REQUEST_FILE))?,
            quote(&folder.join(MESSAGES_FILE))?,
        ))
    }

    /// Forwards the job's events until it succeeds or leaves the queue.
    fn follow(&self) -> Result<Option<WorkerResult>> {
        let (messages, since) =
            (self.build_lock.entry_path(CacheBucket::Slurm).join(MESSAGES_FILE), Instant::now());
        let (mut offset, mut result, mut last_contact) = (0, None, since);
        loop {
            // Check the queue before reading: once the job is gone, its output is complete.
            let queued = match self.queue.contains(self.build_lock.key, since) {
                Err(_) if last_contact.elapsed() < MAX_OUTAGE => true,
                answer => {
                    last_contact = Instant::now();
                    answer?
                }
            };
            for line in new_lines(&messages, &mut offset).split_inclusive(|&byte| byte == b'\n') {
                match WorkerMessage::parse(line.trim_ascii_end()) {
                    Some(WorkerMessage::Event(event)) => (self.listener)(event),
                    Some(WorkerMessage::Finished(outcome)) => result = Some(outcome),
                    _ => {}
                }
            }
            if !queued || matches!(result, Some(Ok(_))) {
                self.queue.record_change();
                return Ok(result);
            }
            interrupt::sleep(POLL_INTERVAL)?;
        }
    }
}

/// The complete lines after `offset`, which is advanced. Reopening the file makes NFS check for
/// changes.
fn new_lines(path: &Path, offset: &mut u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = File::open(path).and_then(|mut file| {
        file.seek(SeekFrom::Start(*offset))?;
        file.read_to_end(&mut bytes)
    });
    bytes.truncate(bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1));
    *offset += bytes.len() as u64;
    bytes
}
