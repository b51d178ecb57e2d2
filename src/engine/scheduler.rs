//! Decides whether a step needs to run, and runs it when there is room.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::Instant;

use anyhow::Result;
use indicatif::HumanBytes;
use serde::Serialize;

use super::artifact::Artifact;
use super::child;
use super::interrupt::{self, InterruptGuard};
use super::key::{Input, Key};
use super::layout::CacheBucket;
use super::progress::Progress;
use super::slots::{ResourcePool, Resources, available_memory};
use super::slurm::{self, Queue, Slurm};
use super::step::{Job, JobEvent, Listener, Placement, Step};
use super::stop::StepError;
use super::store::Store;
use super::worker::{WorkerRequest, catching_panics};
use crate::error::bad_input;
use crate::files;

pub struct EngineOptions {
    pub cache: PathBuf,
    /// The most threads at work at once.
    pub jobs: usize,
    /// The bytes that jobs may hold together; what is available unless given.
    pub memory: Option<u64>,
    /// Start nothing after a step has failed.
    pub fail_fast: bool,
    /// Run nothing: a step that is not cached gives [`StepError::NotCached`].
    pub dry_run: bool,
}

/// How a step is named, followed and sent. None of it is in its key.
#[derive(Clone, Copy)]
pub struct JobOptions<'a> {
    pub subject: &'a str,
    /// Sends a worker's step to the cluster.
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

type Outcome = Result<Artifact, StepError>;

pub struct Engine {
    options: EngineOptions,
    store: Store,
    slots: ResourcePool,
    /// Bounds the steps that wait for another machine, each with its files open.
    away: ResourcePool,
    queue: Queue,
    progress: Progress,
    outcomes: Mutex<HashMap<Key, Arc<OnceLock<Outcome>>>>,
    tally: Mutex<StepCounts>,
    halted: AtomicBool,
    downloading: Mutex<()>,
}

impl Engine {
    pub fn open(options: EngineOptions) -> Result<Self> {
        let store = Store::open(&options.cache).map_err(|error| {
            let cache = options.cache.display();
            bad_input!("cannot use {cache} as the cache: {error:#}; CB_CACHE_DIR moves it")
        })?;
        Ok(Self {
            away: ResourcePool::new(Resources { threads: 256, memory: 0 }),
            queue: Queue::of(&store.layout.root),
            store,
            slots: ResourcePool::new(Resources {
                threads: options.jobs,
                memory: options.memory.unwrap_or_else(available_memory),
            }),
            options,
            progress: Progress::default(),
            outcomes: Mutex::default(),
            tally: Mutex::default(),
            halted: AtomicBool::new(false),
            downloading: Mutex::default(),
        })
    }

    /// The step's artifact: from the cache, from another thread that is making it, or made now.
    pub fn run<S: Step>(&self, step: &S, subject: &str) -> Outcome {
        self.run_with(step, JobOptions::new(subject))
    }

    /// [`Engine::run`], with more said about how.
    pub fn run_with<S: Step>(&self, step: &S, order: JobOptions) -> Outcome {
        let key = Key::of(step)?;
        let outcome = self.outcomes.lock().unwrap().entry(key).or_default().clone();
        let mut is_ours = false;
        let shared = outcome.get_or_init(|| {
            is_ours = true;
            self.obtain(step, key, order)
        });
        // A step that waits for a server may have failed on limits that were another caller's.
        if shared.is_err() && !is_ours && matches!(step.placement(), Placement::Waiting) {
            return self.obtain(step, key, order);
        }
        shared.clone()
    }

    /// What tells a step from every other.
    pub fn key<S: Step>(step: &S) -> Result<String> {
        Ok(Key::of(step)?.to_string())
    }

    /// The step's artifact, only if it is cached.
    pub fn find<S: Step>(&self, step: &S) -> Outcome {
        self.cached(Key::of(step)?).ok_or_else(|| StepError::NotCached(S::KIND.into()))
    }

    /// A user's file or folder, as a step's input.
    pub fn input(&self, path: &Path) -> Result<Input> {
        self.store
            .input(path)
            .map_err(|error| bad_input!("cannot read {}: {error}", path.display()))
    }

    /// Copies a file or a folder's files out of the cache, sparing those that are there already.
    pub fn export(&self, from: &Path, to: &Path) -> Result<()> {
        if from.is_dir() {
            let mut files = files::list_recursive(from)?.into_iter();
            return files.try_for_each(|file| self.export(&from.join(&file), &to.join(&file)));
        }
        let source = self.store.input(from)?;
        if !self.store.input(to).is_ok_and(|copy| copy.same_content(&source)) {
            files::replace(to, |partial| Ok(fs::copy(from, partial).map(drop)?))?;
        }
        Ok(())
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
        // Whoever waited here finds their files fetched, and has nothing to show.
        let _turn = self.downloading.lock().unwrap();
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
    pub fn require_slurm(&self) -> Result<()> {
        self.queue.ask().map(drop).map_err(|error| bad_input!("--executor slurm: {error:#}"))
    }

    pub fn cache(&self) -> &Path {
        &self.options.cache
    }

    pub fn step_counts(&self) -> StepCounts {
        *self.tally.lock().unwrap()
    }

    /// Prints a line on stderr without disturbing the progress bars.
    pub fn log(&self, line: &str) {
        self.progress.log(line);
    }

    fn cached(&self, key: Key) -> Option<Artifact> {
        self.store.find(key).inspect(|_| self.tally.lock().unwrap().cached += 1)
    }

    /// Fails once nothing more is to be started.
    fn may_start(&self) -> Result<(), StepError> {
        interrupt::check()?;
        if self.halted.load(SeqCst) { Err(StepError::Cancelled) } else { Ok(()) }
    }

    fn obtain<S: Step>(&self, step: &S, key: Key, order: JobOptions) -> Outcome {
        if let Some(artifact) = self.cached(key) {
            return Ok(artifact);
        }
        if self.options.dry_run {
            return Err(StepError::NotCached(S::KIND.into()));
        }
        let slots = match (step.placement(), order.slurm) {
            (Placement::Worker { .. }, Some(_)) | (Placement::Waiting, _) => {
                self.away.take(1..=1, 0)
            }
            (Placement::Worker { threads }, None) => {
                self.slots.take(threads..=threads, step.memory())
            }
            (Placement::Inline, _) => self.slots.take(1..=1, step.memory()),
            (Placement::Parallel, _) => self.slots.take(1..=usize::MAX, step.memory()),
        };
        self.may_start()?;
        let label = format!("{:<8} {}", S::KIND, order.subject);
        self.build(step, key, order, &label, slots.share.threads).map_err(|error| {
            let stop = StepError::from(error);
            if !stop.is_inconclusive() {
                self.tally.lock().unwrap().failed += 1;
                self.halted.store(self.options.fail_fast, SeqCst);
                self.log(&format!(" failed  {label}"));
            }
            match stop {
                StepError::Failed(message) => {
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
        order: JobOptions,
        label: &str,
        threads: usize,
    ) -> Result<Artifact> {
        let bar = self.progress.start(label);
        let claim = self.store.claim(key)?;
        // Another process may have built it while we waited.
        if let Some(artifact) = self.cached(key) {
            return Ok(artifact);
        }
        // A worker has a checkpoint to save, and a job has to be cancelled.
        let _hold = matches!(step.placement(), Placement::Worker { .. }).then(InterruptGuard::take);

        let log_path = self.store.layout.log(S::KIND, key);
        let log = File::options().create(true).append(true).open(&log_path)?;
        writeln!(&log, "{label}\n{}", serde_json::to_string(step)?)?;
        let listener = |event: JobEvent| {
            if let JobEvent::Note(line) = &event {
                // A log that cannot be written must not fail the job.
                let _ = writeln!(&log, "{line}");
            }
            (order.listener)(event.clone());
            bar.show(event);
        };
        let checkpoint = claim.place(CacheBucket::Checkpoints);
        let run = || match (step.placement(), order.slurm) {
            (Placement::Worker { threads }, Some(settings)) => {
                let errand = slurm::Errand {
                    queue: &self.queue,
                    settings,
                    claim: &claim,
                    threads,
                    log: &log_path,
                    listener: &listener,
                    may_start: &|| self.may_start(),
                };
                let out = slurm::out(&claim);
                Ok((errand.run(WorkerRequest::new(step, &out, checkpoint)?)?, out))
            }
            (Placement::Worker { threads }, None) => {
                let out = claim.begin()?;
                let request = WorkerRequest::new(step, &out, checkpoint)?;
                Ok((child::run(&request, threads, &log, &listener)?, out))
            }
            (Placement::Inline | Placement::Parallel | Placement::Waiting, _) => {
                let out = claim.begin()?;
                let job = Job::new(&out, checkpoint, &listener);
                let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
                catching_panics(|| pool.install(|| step.run(&job)))?;
                anyhow::Ok((job.seconds(), out.clone()))
            }
        };
        let (seconds, out) =
            run().inspect_err(|error| listener(JobEvent::Note(format!("error: {error:#}"))))?;

        let artifact = claim.commit(&out, S::KIND, order.subject, seconds)?;
        self.tally.lock().unwrap().ran += 1;
        self.log(&format!("{seconds:>6.1}s  {label}"));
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

/// Applies `work` to all items at once, on threads that mostly wait in [`Engine::run`].
pub fn fan_out<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    const MOST_THREADS: usize = 128;
    let next = AtomicUsize::new(0);
    let results: Vec<Mutex<Option<R>>> = items.iter().map(|_| Mutex::default()).collect();
    thread::scope(|scope| {
        for _ in 0..items.len().min(MOST_THREADS) {
            scope.spawn(|| {
                let indices = std::iter::repeat_with(|| next.fetch_add(1, SeqCst));
                for index in indices.take_while(|&index| index < items.len()) {
                    *results[index].lock().unwrap() = Some(work(&items[index]));
                }
            });
        }
    });
    results.into_iter().filter_map(|result| result.into_inner().unwrap()).collect()
}
