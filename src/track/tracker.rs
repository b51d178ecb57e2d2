//! Writes the event log of a running command. Nothing that goes wrong here fails a run.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use super::log::{EVENTS, FILE, FORMAT, LogEvent, Record, State, Texts, TrackedStatus};
use super::sender::Courier;
use super::settings::Destination;
use crate::files;

pub struct Journal {
    pub folder: PathBuf,
    inner: Mutex<Inner>,
}

struct Inner {
    file: File,
    state: State,
    /// The runs that this command has begun.
    begun: HashSet<String>,
}

impl Journal {
    pub fn state(&self) -> State {
        self.inner.lock().unwrap().state.clone()
    }

    /// Appends the event, unless the log has it already.
    fn record(&self, event: LogEvent) {
        let record =
            Record { format: FORMAT, time: jiff::Timestamp::now().as_millisecond(), event };
        let line = serde_json::to_string(&record).expect("events are plain data") + "\n";
        let Inner { file, state, begun } = &mut *self.inner.lock().unwrap();
        if let LogEvent::Status { run, status: TrackedStatus::Running } = &record.event {
            begun.insert(run.clone());
        }
        if state.apply(record) {
            // On a full disk the jobs have more to say about it, and a rerun fills the gap.
            let _ = file.write_all(line.as_bytes());
        }
    }

    /// Marks what this command began and did not end.
    pub fn kill_the_rest(&self) {
        let unfinished: Vec<String> = {
            let Inner { state, begun, .. } = &*self.inner.lock().unwrap();
            let runs = state.runs.iter().filter(|run| run.status == TrackedStatus::Running);
            runs.map(|run| run.id.clone()).filter(|id| begun.contains(id)).collect()
        };
        unfinished
            .into_iter()
            .for_each(|run| self.record(LogEvent::Status { run, status: TrackedStatus::Killed }));
    }
}

pub struct Tracker {
    /// The parent run's id.
    pub id: String,
    /// What each run that does any work is tagged with.
    pub tags: Texts,
    journal: Arc<Journal>,
    courier: Mutex<Option<(Courier, Destination)>>,
}

impl Tracker {
    /// Opens the log of this id, to go on where an earlier command left it.
    pub fn open(cache: &Path, id: String, tags: Texts) -> Result<Self> {
        let folder = cache.join(EVENTS).join(&id);
        fs::create_dir_all(&folder)?;
        let mut file =
            File::options().create(true).read(true).append(true).open(folder.join(FILE))?;
        file.lock_shared()?;
        if fs::read(folder.join(FILE))?.last().is_some_and(|&byte| byte != b'\n') {
            file.write_all(b"\n")?;
        }
        let inner = Inner { file, state: State::read(&folder)?, begun: HashSet::new() };
        let journal = Arc::new(Journal { folder, inner: inner.into() });
        Ok(Self { id, tags, journal, courier: Mutex::default() })
    }

    pub fn record(&self, event: LogEvent) {
        self.journal.record(event);
    }

    /// Whether the log has a run as finished.
    pub fn has_finished(&self, run: &str) -> bool {
        let inner = self.journal.inner.lock().unwrap();
        inner.state.run(run).is_some_and(|run| run.status == TrackedStatus::Finished)
    }

    /// From now on the log is sent as it grows. The parent has to be declared first.
    pub fn send_to(&self, destination: Destination) {
        let courier = Courier::start(self.journal.clone(), destination.clone());
        *self.courier.lock().unwrap() = Some((courier, destination));
    }

    /// Keeps the named files of `out` as the parent's artifacts, and puts a copy of the log there.
    pub fn attach(&self, out: &Path, names: &[&str]) -> Result<()> {
        for &name in names {
            let content = fs::read(out.join(name))?;
            files::write(&self.journal.folder.join(name), &content)?;
            self.record(LogEvent::Artifact {
                name: name.into(),
                hash: blake3::hash(&content).to_string(),
            });
        }
        files::write(&out.join(FILE), fs::read(self.journal.folder.join(FILE))?)
    }

    /// Waits a little for the server to have it all, and returns the server if there is one.
    pub fn close(&self) -> Result<Option<Destination>> {
        let Some((courier, destination)) = self.courier.lock().unwrap().take() else {
            self.journal.kill_the_rest();
            return Ok(None);
        };
        courier.finish().with_context(|| format!("MLflow at {destination} is behind"))?;
        Ok(Some(destination))
    }
}

impl Drop for Tracker {
    fn drop(&mut self) {
        // The command has failed, and has more to say than this.
        let _ = self.close();
    }
}
