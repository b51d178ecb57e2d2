//! Decides whether a step needs to run, and runs it when there is room.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;
use std::{fmt, thread};

use anyhow::Result;
use indicatif::HumanBytes;
use serde::{Deserialize, Serialize};

use super::artifact::Artifact;
use super::key::{Input, Key};
use super::progress::Progress;
use super::slots::{Resources, Slots, available_memory};
use super::step::{Event, Job, Placement, Step};
use super::store::Store;
use super::worker::{catching_panics, run_in_child};
use crate::error::{BadInput, bad_input};
use crate::files;

pub struct Options {
    pub cache: PathBuf,
    /// The most threads at work at once.
    pub jobs: usize,
    /// The bytes that jobs may hold together; what is available unless given.
    pub memory: Option<u64>,
    /// Start nothing after a step has failed.
    pub fail_fast: bool,
    /// Run nothing: a step that is not cached gives [`Stop::NotCached`].
    pub dry_run: bool,
}

/// Why there is no artifact. Everything that waited for the step gets a copy.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Stop {
    BadInput(String),
    Failed(String),
    Cancelled,
    /// Holds the kind of the step.
    NotCached(String),
}

impl fmt::Display for Stop {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BadInput(message) | Self::Failed(message) => formatter.write_str(message),
            Self::Cancelled => formatter.write_str("another job failed, and --fail-fast is on"),
            Self::NotCached(kind) => write!(formatter, "the {kind} step is not cached"),
        }
    }
}

impl std::error::Error for Stop {}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        match error.downcast_ref::<Self>() {
            Some(stop) => stop.clone(),
            None if error.is::<BadInput>() => Self::BadInput(format!("{error:#}")),
            None => Self::Failed(format!("{error:#}")),
        }
    }
}

/// Counts of distinct steps.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Tally {
    pub ran: usize,
    pub cached: usize,
    pub failed: usize,
}

type Outcome = Result<Artifact, Stop>;

pub struct Engine {
    options: Options,
    store: Store,
    slots: Slots,
    progress: Progress,
    outcomes: Mutex<HashMap<Key, Arc<OnceLock<Outcome>>>>,
    tally: Mutex<Tally>,
    halted: AtomicBool,
    downloading: Mutex<()>,
}

impl Engine {
    pub fn open(options: Options) -> Result<Self> {
        let store = Store::open(&options.cache).map_err(|error| {
            let cache = options.cache.display();
            bad_input!("cannot use {cache} as the cache: {error:#}; CB_CACHE_DIR moves it")
        })?;
        Ok(Self {
            store,
            slots: Slots::new(Resources {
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
        let key = Key::of(step)?;
        let outcome = self.outcomes.lock().unwrap().entry(key).or_default().clone();
        outcome.get_or_init(|| self.obtain(step, key, subject)).clone()
    }

    /// The step's artifact, only if it is cached.
    pub fn find<S: Step>(&self, step: &S) -> Outcome {
        self.cached(Key::of(step)?).ok_or_else(|| Stop::NotCached(S::KIND.into()))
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
            let mut files = files::below(from)?.into_iter();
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
            return Err(Stop::NotCached("download".into()).into());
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
                self.say(&format!("{:>6.1}s  {label}: {amount}", started.elapsed().as_secs_f64()));
            }
            bar.show(Event::Progress { done, total });
            bar.show(Event::Note(amount));
        })
    }

    pub fn cache(&self) -> &Path {
        &self.options.cache
    }

    pub fn tally(&self) -> Tally {
        *self.tally.lock().unwrap()
    }

    /// Prints a line on stderr without disturbing the progress bars.
    pub fn say(&self, line: &str) {
        self.progress.say(line);
    }

    fn cached(&self, key: Key) -> Option<Artifact> {
        self.store.find(key).inspect(|_| self.tally.lock().unwrap().cached += 1)
    }

    fn obtain<S: Step>(&self, step: &S, key: Key, subject: &str) -> Outcome {
        if let Some(artifact) = self.cached(key) {
            return Ok(artifact);
        }
        if self.options.dry_run {
            return Err(Stop::NotCached(S::KIND.into()));
        }
        let threads = match step.placement() {
            Placement::Inline => 1..=1,
            Placement::Parallel => 1..=usize::MAX,
            Placement::Worker { threads } => threads..=threads,
        };
        let slots = self.slots.take(threads, step.memory());
        if self.halted.load(SeqCst) {
            return Err(Stop::Cancelled);
        }
        let label = format!("{:<8} {subject}", S::KIND);
        self.build(step, key, &label, slots.share.threads).map_err(|error| {
            self.tally.lock().unwrap().failed += 1;
            self.halted.store(self.options.fail_fast, SeqCst);
            self.say(&format!(" failed  {label}"));
            match Stop::from(error) {
                Stop::Failed(message) => {
                    let log = self.store.log_path(S::KIND, key);
                    Stop::Failed(format!("{message} (log: {})", log.display()))
                }
                other => other,
            }
        })
    }

    fn build<S: Step>(&self, step: &S, key: Key, label: &str, threads: usize) -> Result<Artifact> {
        let bar = self.progress.start(label);
        let claim = self.store.claim(key)?;
        // Another process may have built it while we waited.
        if let Some(artifact) = self.cached(key) {
            return Ok(artifact);
        }

        let log = File::create(self.store.log_path(S::KIND, key))?;
        writeln!(&log, "{label}\n{}", serde_json::to_string(step)?)?;
        let listener = |event: Event| {
            if let Event::Note(line) = &event {
                // A log that cannot be written must not fail the job.
                let _ = writeln!(&log, "{line}");
            }
            bar.show(event);
        };
        let job = Job { out: &claim.begin()?, listener: &listener };
        let started = Instant::now();
        match step.placement() {
            Placement::Worker { threads } => run_in_child(step, &job, threads, &log),
            Placement::Inline | Placement::Parallel => {
                let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
                catching_panics(|| pool.install(|| step.run(&job)))
            }
        }
        .inspect_err(|error| job.note(format!("error: {error:#}")))?;

        let seconds = started.elapsed().as_secs_f64();
        let artifact = claim.commit(S::KIND, seconds)?;
        self.tally.lock().unwrap().ran += 1;
        self.say(&format!("{seconds:>6.1}s  {label}"));
        Ok(artifact)
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // The artifacts are safe without the index; the next run would only hash them again.
        if let Err(error) = self.store.save_index() {
            self.say(&format!("warning: {error:#}"));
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
