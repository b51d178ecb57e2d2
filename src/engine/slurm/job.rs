//! Runs a step as a Slurm job, communicating through files in the shared cache.
//!
//! The step's cache folder and the job's name are enough to follow a job, so a later `cb` process
//! can reattach to it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::commands::{is_outage, is_submit_limit};
use super::queue::SlurmQueue;
use super::settings::Slurm;
use crate::engine::error::StepError;
use crate::engine::interrupt;
use crate::engine::layout::{CacheBucket, FILES};
use crate::engine::step::{JobEvent, Listener};
use crate::engine::store::BuildLock;
use crate::engine::usage::Usage;
use crate::engine::worker::{WorkerMessage, WorkerRequest, WorkerResult};
use crate::engine::worker_env;
use crate::files;
use crate::native::LOCATION_VARIABLES;

const REQUEST_FILE: &str = "request.json";
const MESSAGES_FILE: &str = "replies.jsonl";
/// Holds the value of `--clusters`, if the job has one.
const CLUSTERS_FILE: &str = "clusters";
/// The job that creates this folder runs the step, and a duplicate of it does nothing.
const STARTED_FOLDER: &str = "started";
/// How late a shared file system may show a file. NFS caches its absence for up to a minute.
const MAX_FILE_DELAY: Duration = Duration::from_secs(90);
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
    pub warn: &'a dyn Fn(&str),
    /// Fails if no more jobs should be submitted.
    pub check_cancelled: &'a dyn Fn() -> Result<(), StepError>,
}

/// The output folder of the job that builds the locked key.
pub fn output_folder(build_lock: &BuildLock) -> PathBuf {
    build_lock.entry_path(CacheBucket::Slurm).join("built").join(FILES)
}

/// Whether a job that has a folder in `bucket` may be in a queue.
pub fn has_jobs(cache: &Path, bucket: &Path) -> Result<bool> {
    let clusters = bucket
        .read_dir()?
        .flatten()
        .map(|job| fs::read_to_string(job.path().join(CLUSTERS_FILE)).ok());
    let is_empty =
        |clusters| SlurmQueue::of(cache, clusters).list().is_ok_and(|names| names.is_empty());
    Ok(!BTreeSet::from_iter(clusters).into_iter().all(is_empty))
}

/// Repeats a command for as long as the controller may be unreachable.
fn despite_outages<T>(command: impl Fn() -> Result<T>) -> Result<T> {
    let since = Instant::now();
    loop {
        match command() {
            Err(error) if is_outage(&error) && since.elapsed() < MAX_OUTAGE => {
                interrupt::sleep(Duration::from_secs(2))?
            }
            outcome => return outcome,
        }
    }
}

impl SlurmJob<'_> {
    pub fn run(&self, mut request: WorkerRequest) -> Result<Usage> {
        request.detached = true;
        request.parallelism = self.settings.cpus.map_or(1, |cpus| (cpus.0 / self.threads).max(1));
        let outcome = self.run_with_retries(&request);
        if outcome.is_err() && interrupt::check().is_err() {
            self.queue.cancel(self.build_lock.key)?;
        }
        outcome
    }

    fn run_with_retries(&self, request: &WorkerRequest) -> Result<Usage> {
        let is_queued =
            despite_outages(|| self.queue.contains(self.build_lock.key, Instant::now()))?;
        if is_queued {
            (self.listener)(JobEvent::Note("following the job that is in the queue".into()));
        }
        // A job from an earlier process may be running or done. If it failed, submit it again.
        if (is_queued || self.folder().exists())
            && let Some(Ok(usage)) = self.follow(is_queued)?
            && request.out.exists()
        {
            return Ok(usage);
        }
        for _ in 0..=self.settings.retries {
            self.submit(request)?;
            match self.follow(true)? {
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

    fn folder(&self) -> PathBuf {
        self.build_lock.entry_path(CacheBucket::Slurm)
    }

    fn submit(&self, request: &WorkerRequest) -> Result<()> {
        let (key, folder) = (self.build_lock.key, self.folder());
        files::remove(&folder)?;
        fs::create_dir_all(&request.out)?;
        files::write(&folder.join(REQUEST_FILE), serde_json::to_string(request)? + "\n")?;
        self.queue
            .clusters
            .iter()
            .try_for_each(|clusters| files::write(&folder.join(CLUSTERS_FILE), clusters))?;
        // NFS notices changes to a file that exists sooner than it notices a new file.
        File::create(folder.join(MESSAGES_FILE))?;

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
        let (mut backoff, mut last_contact) = (Duration::from_secs(1), Instant::now());
        loop {
            (self.check_cancelled)()?;
            let error = match self.queue.submit(key, self.settings.max_jobs.0, &mut sbatch) {
                Ok(Some(id)) => {
                    (self.listener)(JobEvent::Note(format!("Slurm job {id}")));
                    return Ok(());
                }
                Ok(None) => None,
                Err(error) if is_submit_limit(&error) => Some(error),
                Err(error) if is_outage(&error) && last_contact.elapsed() < MAX_OUTAGE => {
                    Some(error)
                }
                Err(error) => return Err(error),
            };
            if let Some(error) = &error {
                self.queue
                    .warned
                    .call_once(|| (self.warn)(&format!("{error}; waiting to submit again")));
                interrupt::sleep(backoff)?;
                backoff = (backoff * 2).min(Duration::from_secs(30));
            }
            if !error.as_ref().is_some_and(is_outage) {
                last_contact = Instant::now();
            } else if folder.join(STARTED_FOLDER).exists()
                || despite_outages(|| self.queue.last_job_failed(key))? == Some(false)
            {
                // The controller took the job, and only its answer was lost.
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
        for name in LOCATION_VARIABLES.into_iter().chain(["CB_PYTHON"]) {
            if let Some(value) = std::env::var_os(name) {
                variables += &format!("{name}={} ", quote(value.as_ref())?);
            }
        }
        for (name, value) in worker_env::for_threads(self.threads) {
            variables += &format!("{name}={value} ");
        }
        let (blas, core_type) = worker_env::AVX512_BLAS;
        let (request, delay) = (quote(&folder.join(REQUEST_FILE))?, MAX_FILE_DELAY.as_secs());
        let started = quote(&folder.join(STARTED_FOLDER))?;
        // The compute node may see the request late, and the CPU check has to run there.
        Ok(format!(
            "for _ in $(seq {delay}); do [ -e {request} ] || sleep 1; done; \
             mkdir {started} || {{ test -d {started}; exit; }}; \
             grep -q avx512vl /proc/cpuinfo && export {blas}=${{{blas}:-{core_type}}}; \
             exec env {variables}{} worker < {request} > {}",
            quote(&program)?,
            quote(&folder.join(MESSAGES_FILE))?,
        ))
    }

    /// Forwards the job's events until it succeeds or has ended. `was_queued` says that there is
    /// known to be a job.
    fn follow(&self, was_queued: bool) -> Result<Option<WorkerResult>> {
        let (key, messages, since) =
            (self.build_lock.key, self.folder().join(MESSAGES_FILE), Instant::now());
        let (mut offset, mut result, mut last_contact) = (0, None, since);
        let (mut unseen_files, mut deadline) = (Vec::new(), None);
        loop {
            let queued = match self.queue.contains(key, since) {
                Err(_) if last_contact.elapsed() < MAX_OUTAGE => true,
                answer => {
                    last_contact = Instant::now();
                    answer?
                }
            };
            for line in new_lines(&messages, &mut offset).split_inclusive(|&byte| byte == b'\n') {
                match WorkerMessage::parse(line.trim_ascii_end()) {
                    Some(WorkerMessage::Event(event)) => (self.listener)(event),
                    Some(WorkerMessage::Wrote(files)) => unseen_files = files,
                    Some(WorkerMessage::Finished(outcome)) => result = Some(outcome),
                    _ => {}
                }
            }
            let has_size = |file: &Path, size| {
                File::open(file)
                    .and_then(|file| file.metadata())
                    .is_ok_and(|file| file.len() == size)
            };
            unseen_files.retain(|(file, size)| !has_size(file, *size));
            let is_complete = match &result {
                Some(Ok(_)) => unseen_files.is_empty(),
                Some(Err(_)) => !queued,
                None => false,
            };
            if !is_complete && !queued && deadline.is_none() {
                // A job that ended by itself has written a result, which may not be visible yet.
                let failed =
                    despite_outages(|| self.queue.last_job_failed(key))?.unwrap_or(!was_queued);
                deadline =
                    Some(Instant::now() + if failed { Duration::ZERO } else { MAX_FILE_DELAY });
            }
            if is_complete || deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                self.queue.record_change();
                return Ok(result.filter(|_| is_complete));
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
