//! Looks steps up in the cache, and runs the missing ones when resources are free.

use std::collections::HashMap;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use anyhow::Result;
use indicatif::HumanBytes;
use serde::Serialize;

use super::artifact::Artifact;
use super::child::{WorkerPool, WorkerSetup};
use super::error::StepError;
use super::external::ExternalInputs;
use super::fan_out::allow_waiting_threads;
use super::gpus::GpuPool;
use super::interrupt::{self, InterruptGuard};
use super::job_log::JobLog;
use super::key::{Input, Key};
use super::layout::CacheBucket;
use super::observed::ObservedInputs;
use super::panic::catch_panics;
use super::progress::Progress;
use super::resources::{ResourcePool, Resources};
use super::slurm::{self, Slurm, SlurmQueues};
use super::step::{Job, JobEvent, Listener, Placement, Step};
use super::store::ArtifactStore;
use super::usage::Scope;
use super::worker::WorkerRequest;
use crate::error::bad_input;
use crate::files::{self, TemporaryFolder};
use crate::linux::available_memory;

/// Enough threads wait for each of `--jobs` that one is ready whenever a job ends.
const WAITING_THREADS_PER_JOB: usize = 8;

pub struct EngineOptions {
    pub cache: PathBuf,
    /// The maximum number of busy threads.
    pub jobs: usize,
    /// The memory limit for all jobs together, in bytes. Defaults to the available memory.
    pub memory: Option<u64>,
    /// The most jobs that share one GPU.
    pub jobs_per_gpu: usize,
    /// Start nothing after a step has failed.
    pub fail_fast: bool,
    /// Run nothing: a step that is not cached gives [`StepError::NotCached`].
    pub dry_run: bool,
    /// Keep the steps' files in a temporary folder, and leave none of them in the cache.
    pub is_private: bool,
}

/// Options for running one step. They are not part of its cache key.
#[derive(Clone, Copy)]
pub struct JobOptions<'a> {
    pub subject: &'a str,
    /// If set, a worker step runs as a Slurm job.
    pub slurm: Option<&'a Slurm>,
    pub listener: Listener<'a>,
}

impl<'a> JobOptions<'a> {
    pub fn new(subject: &'a str) -> Self {
        Self { subject, slurm: None, listener: &drop }
    }
}

/// Counts of distinct steps.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct StepCounts {
    pub ran: usize,
    pub cached: usize,
    pub failed: usize,
}

type StepResult = Result<Artifact, StepError>;

pub struct Engine {
    options: EngineOptions,
    store: ArtifactStore,
    external: ExternalInputs,
    local_pool: ResourcePool,
    /// Limits the steps that wait for a cluster, since each keeps files open.
    remote_pool: ResourcePool,
    /// Limits the steps that call a server, since each has threads for its requests.
    request_pool: ResourcePool,
    gpus: GpuPool,
    workers: WorkerPool,
    queues: SlurmQueues,
    progress: Progress,
    results: Mutex<HashMap<Key, Arc<OnceLock<StepResult>>>>,
    counts: Mutex<StepCounts>,
    halted: AtomicBool,
    download_lock: Mutex<()>,
    /// It is last, so that it is removed after the store has closed.
    private_store: Option<TemporaryFolder>,
}

impl Engine {
    pub fn open(options: EngineOptions) -> Result<Self> {
        let private_store =
            options.is_private.then(|| TemporaryFolder::new_in(&env::temp_dir())).transpose()?;
        let store = ArtifactStore::open(private_store.as_deref().unwrap_or(&options.cache))
            .map_err(|error| {
                let cache = options.cache.display();
                bad_input!("cannot use {cache} as the cache: {error:#}; CB_CACHE_DIR moves it")
            })?;
        allow_waiting_threads(options.jobs.saturating_mul(WAITING_THREADS_PER_JOB));
        Ok(Self {
            request_pool: ResourcePool::new(Resources { threads: options.jobs.max(2), memory: 0 }),
            gpus: GpuPool::of_this_machine(options.jobs_per_gpu),
            workers: WorkerPool::default(),
            remote_pool: ResourcePool::new(Resources { threads: 256, memory: 0 }),
            queues: SlurmQueues::default(),
            store,
            external: ExternalInputs::default(),
            local_pool: ResourcePool::new(Resources {
                threads: options.jobs,
                memory: options.memory.unwrap_or_else(available_memory),
            }),
            options,
            progress: Progress::default(),
            results: Mutex::default(),
            counts: Mutex::default(),
            halted: AtomicBool::new(false),
            download_lock: Mutex::default(),
            private_store,
        })
    }

    /// Returns the step's output: from the cache, from another thread that is building it, or by
    /// running the step.
    pub fn run<S: Step>(&self, step: &S, subject: &str) -> Result<S::Output> {
        self.run_with(step, JobOptions::new(subject))
    }

    /// Like [`Engine::run`], with options.
    pub fn run_with<S: Step>(&self, step: &S, options: JobOptions) -> Result<S::Output> {
        let key = key_of(step)?;
        let cell = self.results.lock().unwrap().entry(key).or_default().clone();
        let mut ran_here = false;
        let shared = cell.get_or_init(|| {
            ran_here = true;
            self.find_or_build(step, key, options)
        });
        // A step that calls a server may have failed on another caller's request limits.
        if shared.is_err() && !ran_here && matches!(step.placement(), Placement::Waiting) {
            return step.output(self.find_or_build(step, key, options)?);
        }
        step.output(shared.clone()?)
    }

    /// The step's cache key, in hex.
    pub fn key<S: Step>(&self, step: &S) -> Result<String> {
        Ok(ObservedInputs::of(step, &self.store).resolve(key_of(step)?).0.to_string())
    }

    /// The step's output, only if it is cached.
    pub fn find<S: Step>(&self, step: &S) -> Result<S::Output> {
        let (_, artifact) = self.cached(step, key_of(step)?);
        step.output(artifact.ok_or_else(|| StepError::NotCached(S::KIND.into()))?)
    }

    /// A user's file or folder, as a step's input.
    pub fn input(&self, path: &Path) -> Result<Input> {
        self.external.add(path);
        self.store
            .input(path)
            .map_err(|error| bad_input!("cannot read {}: {error}", path.display()))
    }

    /// Every file that has been given to [`Engine::input`].
    pub fn input_files(&self) -> Vec<PathBuf> {
        self.external.paths().into_iter().filter(|path| path.is_file()).collect()
    }

    /// Runs a download with a progress bar, unless this is a dry run. Downloads are not steps,
    /// since they resume in place.
    pub fn download<T>(
        &self,
        subject: &str,
        work: impl FnOnce(&dyn Fn(usize, usize)) -> Result<T>,
    ) -> Result<T> {
        if self.options.dry_run {
            return Err(StepError::NotCached("download".into()).into());
        }
        // One download at a time. A thread that waited for the same files finds them present.
        let _lock = self.download_lock.lock().unwrap();
        let (label, started) = (format!("download {subject}"), Instant::now());
        let (bar, tenths) = (self.progress.start(&label), AtomicUsize::new(0));
        work(&|done, total| {
            let amount = format!("{} of {}", HumanBytes(done as u64), HumanBytes(total as u64));
            if tenths.fetch_max(10 * done / total, SeqCst) < 10 * done / total
                && (done == total || self.progress.is_plain())
            {
                self.log(&format!("{:>6.1}s  {label}: {amount}", started.elapsed().as_secs_f64()));
            }
            bar.show(JobEvent::Progress { done, total });
            bar.show(JobEvent::Note(amount));
        })
    }

    /// Fails unless Slurm's controller answers.
    pub fn require_slurm(&self, settings: &Slurm) -> Result<()> {
        self.queues
            .get(&self.store.layout.root, settings.clusters())
            .require_controller()
            .map_err(|error| bad_input!("--executor slurm: {error:#}"))
    }

    pub fn jobs(&self) -> usize {
        self.options.jobs
    }

    pub fn cache(&self) -> &Path {
        &self.options.cache
    }

    pub fn step_counts(&self) -> StepCounts {
        *self.counts.lock().unwrap()
    }

    /// Prints a line on stderr without disturbing the progress bars.
    pub fn log(&self, line: &str) {
        self.progress.log(line);
    }

    /// The key that the step has once its observed inputs are included, and its artifact if cached.
    fn cached(&self, step: &impl Step, key: Key) -> (Key, Option<Artifact>) {
        let (key, artifact) = ObservedInputs::of(step, &self.store).resolve(key);
        self.counts.lock().unwrap().cached += usize::from(artifact.is_some());
        (key, artifact)
    }

    /// Fails after an interrupt, or after a failure with `fail_fast`.
    fn check_cancelled(&self) -> Result<(), StepError> {
        interrupt::check()?;
        if self.halted.load(SeqCst) { Err(StepError::Cancelled) } else { Ok(()) }
    }

    fn find_or_build<S: Step>(&self, step: &S, key: Key, options: JobOptions) -> StepResult {
        let key = match self.cached(step, key) {
            (_, Some(artifact)) => return Ok(artifact),
            (key, None) => key,
        };
        if self.options.dry_run {
            return Err(StepError::NotCached(S::KIND.into()));
        }
        let needs_gpu = matches!(
            (step.placement(), options.slurm),
            (Placement::Worker { gpu: true, .. }, None)
        );
        let gpu = needs_gpu.then(|| self.gpus.acquire());
        let permit = match (step.placement(), options.slurm) {
            (Placement::Worker { .. }, Some(_)) => self.remote_pool.acquire(1..=1, 0),
            (Placement::Waiting, _) => self.request_pool.acquire(1..=1, 0),
            (Placement::Worker { threads, .. }, None) => {
                self.local_pool.acquire(threads..=threads, step.memory())
            }
            (Placement::Inline, _) => self.local_pool.acquire(1..=1, step.memory()),
            (Placement::Parallel, _) => self.local_pool.acquire(1..=usize::MAX, step.memory()),
        };
        self.check_cancelled()?;
        let label = format!("{:<8} {}", S::KIND, options.subject);
        let gpu_id = gpu.as_ref().and_then(|gpu| gpu.id());
        self.build(step, key, options, &label, permit.granted.threads, gpu_id).map_err(|error| {
            let error = StepError::from(error);
            if !error.is_inconclusive() {
                self.counts.lock().unwrap().failed += 1;
                self.halted.store(self.options.fail_fast, SeqCst);
                self.log(&format!(" failed  {label}"));
            }
            match error {
                StepError::Failed(message) if self.private_store.is_none() => {
                    let log = self.store.layout.log(S::KIND, key);
                    StepError::Failed(format!("{message} (log: {})", log.display()))
                }
                other => other,
            }
        })
    }

    fn build<S: Step>(
        &self,
        step: &S,
        key: Key,
        options: JobOptions,
        label: &str,
        threads: usize,
        gpu: Option<&str>,
    ) -> Result<Artifact> {
        let bar = self.progress.start(label);
        let build_lock = self.store.lock(key)?;
        // Another process may have built it while we waited, or built it from other observed inputs.
        match self.cached(step, key) {
            (_, Some(artifact)) => return Ok(artifact),
            (next, None) if next != key => {
                drop((bar, build_lock));
                return self.build(step, next, options, label, threads, gpu);
            }
            (_, None) => {}
        }
        // Delay shutdown until the worker has saved its checkpoint, or its job is cancelled.
        let _guard = matches!(step.placement(), Placement::Worker { .. }).then(InterruptGuard::new);

        let log_path = self.store.layout.log(S::KIND, key);
        let log = JobLog::open(&log_path)?;
        log.write_line(&format!("{label}\n{}", serde_json::to_string(step)?))?;
        let listener = |event: JobEvent| {
            if let JobEvent::Note(line) = &event {
                // A log that cannot be written must not fail the job.
                let _ = log.write_line(line);
            }
            (options.listener)(event.clone());
            bar.show(event);
        };
        let checkpoint = build_lock.entry_path(CacheBucket::Checkpoints);
        let run = || match (step.placement(), options.slurm) {
            (Placement::Worker { threads, .. }, Some(settings)) => {
                let job = slurm::SlurmJob {
                    queue: &self.queues.get(&self.store.layout.root, settings.clusters()),
                    warn: &|problem| self.log(&format!("warning: {problem}")),
                    settings,
                    build_lock: &build_lock,
                    threads,
                    log: &log_path,
                    listener: &listener,
                    check_cancelled: &|| self.check_cancelled(),
                };
                let out = slurm::output_folder(&build_lock);
                Ok((job.run(WorkerRequest::new(step, &out, checkpoint, &log_path)?)?, out))
            }
            (Placement::Worker { threads, .. }, None) => {
                let out = build_lock.create_output_folder()?;
                let request = WorkerRequest::new(step, &out, checkpoint, &log_path)?;
                let setup = WorkerSetup { threads, gpu: gpu.map(str::to_owned) };
                let parallelism = || self.local_pool.parallelism();
                let usage = self.workers.run(&request, setup, &parallelism, &listener);
                let _ = log.trim();
                Ok((usage?, out))
            }
            (Placement::Inline | Placement::Parallel | Placement::Waiting, _) => {
                let out = build_lock.create_output_folder()?;
                let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
                let run = || Job::run(step, &out, checkpoint, &listener, Scope::Thread);
                anyhow::Ok((catch_panics(|| pool.install(run))?, out))
            }
        };
        let run_on_keyed_inputs = || {
            let inputs = self.external.snapshot(step, &self.store)?;
            let result = run();
            let observed = inputs.require_unchanged(&self.store).and_then(|()| match &result {
                Ok((_, out)) => ObservedInputs::of(step, &self.store).record(out),
                Err(_) => Ok(None),
            });
            if observed.is_err() {
                // Nothing that was computed from other content may stay under this key.
                for bucket in [CacheBucket::Checkpoints, CacheBucket::Slurm] {
                    files::remove(&build_lock.entry_path(bucket))?;
                }
            }
            anyhow::Ok((observed?, result?))
        };
        let (observed, (usage, out)) = run_on_keyed_inputs()
            .inspect_err(|error| listener(JobEvent::Note(format!("error: {error:#}"))))?;

        let artifact = build_lock.commit(&out, S::KIND, options.subject, usage, observed)?;
        self.counts.lock().unwrap().ran += 1;
        self.log(&format!("{:>6.1}s  {label}", usage.seconds));
        Ok(artifact)
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // The artifacts are safe without the index; the next run would only hash them again.
        if let Err(error) = self.store.save_index() {
            self.log(&format!("warning: {error:#}"));
        }
    }
}

fn key_of<S: Step>(step: &S) -> Result<Key> {
    Key::new(S::KIND, &step.code(), step)
}
