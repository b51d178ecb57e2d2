//! Has a Slurm job carry out a request, through files in the shared cache.
//!
//! All that a coordinator needs to follow a job is in the step's folder and the job's name, so one
//! that starts later takes the job over.

mod queue;
mod settings;

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

pub use self::queue::Queue;
pub use self::settings::Slurm;
use super::interrupt;
use super::layout::{CacheBucket, FILES};
use super::step::{JobEvent, Listener};
use super::stop::StepError;
use super::store::Claim;
use super::worker::{self, Ending, WorkerRequest};
use crate::files;

const REQUEST: &str = "request.json";
const REPLIES: &str = "replies.jsonl";
const POLL: Duration = Duration::from_millis(250);
/// How long the controller may be out of reach while a job is followed.
const OUTAGE: Duration = Duration::from_secs(900);

pub struct Errand<'a> {
    pub queue: &'a Queue,
    pub settings: &'a Slurm,
    pub claim: &'a Claim<'a>,
    pub threads: usize,
    pub log: &'a Path,
    pub listener: Listener<'a>,
    /// Fails when nothing more is to be started.
    pub may_start: &'a dyn Fn() -> Result<(), StepError>,
}

/// The folder that a job for this claim writes into.
pub fn out(claim: &Claim) -> PathBuf {
    claim.place(CacheBucket::Slurm).join("built").join(FILES)
}

impl Errand<'_> {
    /// Returns the seconds that the step took.
    pub fn run(&self, mut request: WorkerRequest) -> Result<f64> {
        request.detached = true;
        let outcome = self.persist(&request);
        if outcome.is_err() && interrupt::check().is_err() {
            self.queue.cancel(self.claim.key)?;
        }
        outcome
    }

    fn persist(&self, request: &WorkerRequest) -> Result<f64> {
        if self.queue.has(self.claim.key, Instant::now())? {
            (self.listener)(JobEvent::Note("following the job that is in the queue".into()));
        }
        // A job of an earlier coordinator may be running or done. If it failed, it is tried anew.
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
                Some(ending) => return Ok(ending?),
            }
        }
        anyhow::bail!(
            "its Slurm job ended without a result {} times; look to `slurm.time` and `slurm.memory`",
            self.settings.retries + 1
        )
    }

    fn submit(&self, request: &WorkerRequest) -> Result<()> {
        let (key, folder) = (self.claim.key, self.claim.place(CacheBucket::Slurm));
        files::remove(&folder)?;
        fs::create_dir_all(&request.out)?;
        files::write(&folder.join(REQUEST), serde_json::to_string(request)? + "\n")?;

        let mut sbatch = Command::new("sbatch");
        sbatch
            .args(self.settings.arguments(self.threads))
            .args(["--parsable", "--no-requeue", "--open-mode=append"])
            .arg(format!("--job-name={}", self.queue.name(key)))
            .arg(format!("--output={}", self.log.display().to_string().replace('%', "%%")))
            .arg(format!("--wrap={}", self.script(&folder)?))
            // If we are killed now, sbatch keeps the claim until the job can be seen in the queue.
            .stdin(self.claim.lock.try_clone()?);
        loop {
            (self.may_start)()?;
            if let Some(id) = self.queue.submit(key, self.settings.max_jobs.0, &mut sbatch)? {
                (self.listener)(JobEvent::Note(format!("Slurm job {id}")));
                return Ok(());
            }
            interrupt::sleep(POLL)?;
        }
    }

    fn script(&self, folder: &Path) -> Result<String> {
        let quote = |path: &Path| {
            let text = path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))?;
            anyhow::Ok(shlex::try_quote(text)?.into_owned())
        };
        let program = std::env::current_exe()?;
        ensure!(program.exists(), "cb was rebuilt during this run; start it again");
        let variables = worker::environment(self.threads);
        let (blas, wide) = worker::WIDE_BLAS;
        // Only the node knows its processor.
        Ok(format!(
            "grep -q avx512vl /proc/cpuinfo && export {blas}=${{{blas}:-{wide}}}; \
             exec env {}{} worker < {} > {}",
            variables.map(|(name, value)| format!("{name}={value} ")).collect::<String>(),
            quote(&program)?,
            quote(&folder.join(REQUEST))?,
            quote(&folder.join(REPLIES))?,
        ))
    }

    /// Passes the job's events on until it has succeeded or left the queue.
    fn follow(&self) -> Result<Option<Ending>> {
        let (replies, since) = (self.claim.place(CacheBucket::Slurm).join(REPLIES), Instant::now());
        let (mut heard, mut ending, mut answered) = (0, None, since);
        loop {
            // The queue comes first: a job that is gone has written all that it will.
            let queued = match self.queue.has(self.claim.key, since) {
                Err(_) if answered.elapsed() < OUTAGE => true,
                answer => {
                    answered = Instant::now();
                    answer?
                }
            };
            for line in new_lines(&replies, &mut heard).split_inclusive(|&byte| byte == b'\n') {
                ending = worker::hear(line.trim_ascii_end(), self.listener).or(ending);
            }
            if !queued || matches!(ending, Some(Ok(_))) {
                self.queue.note_finished();
                return Ok(ending);
            }
            interrupt::sleep(POLL)?;
        }
    }
}

/// The whole lines that a file has gained. It is opened anew, which is when NFS looks for changes.
fn new_lines(path: &Path, heard: &mut u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = File::open(path).and_then(|mut file| {
        file.seek(SeekFrom::Start(*heard))?;
        file.read_to_end(&mut bytes)
    });
    bytes.truncate(bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1));
    *heard += bytes.len() as u64;
    bytes
}
