//! The inputs that a step is only seen to have while it runs, because a user's program reads them.
//!
//! They cannot be in the step's key, so its artifact records them. An artifact whose record no
//! longer holds is kept, and the step moves on to a key that includes the present state. Undoing an
//! edit therefore finds the earlier artifact again.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;
use std::sync::LazyLock;
use std::time::SystemTime;
use std::{env, fs, process};

use anyhow::Result;
use serde_json::{Value, json};

use super::artifact::Artifact;
use super::key::{Digest, Key};
use super::step::{READS_FILE, Step};
use super::store::ArtifactStore;
use crate::json;
use crate::observe::{Dependency, Reads, Stamp};

/// The file beside an artifact's manifest that lists its dependencies.
const DEPENDENCIES_FILE: &str = "dependencies.json";

/// Looks at the present state of one step's dependencies.
pub struct ObservedInputs<'a> {
    store: &'a ArtifactStore,
    working_dir: &'a Path,
}

impl<'a> ObservedInputs<'a> {
    pub fn of(step: &'a impl Step, store: &'a ArtifactStore) -> Self {
        Self { store, working_dir: step.working_dir().unwrap_or(Path::new("/")) }
    }

    /// The key that the step has now, starting from that of its fields, and its artifact if cached.
    pub fn resolve(&self, mut key: Key) -> (Key, Option<Artifact>) {
        while let Some(artifact) = self.store.find(key) {
            let Some(recorded) = artifact.manifest.observed else { return (key, Some(artifact)) };
            let Ok(dependencies) = json::read(&artifact.folder.with_file_name(DEPENDENCIES_FILE))
            else {
                break;
            };
            match self.digest(&dependencies) {
                present if present == recorded => return (key, Some(artifact)),
                present => key = key.with(present),
            }
        }
        (key, None)
    }

    /// Moves what a job has read from its output folder to its record, and returns the state of that.
    /// `None` if the job started no program.
    pub fn record(&self, out: &Path) -> Result<Option<Digest>> {
        let file = out.join(READS_FILE);
        if !file.exists() {
            return Ok(None);
        }
        let reads: Reads = json::read(&file)?;
        let digest = self.digest(&reads.dependencies);
        reads.require_unchanged()?;
        json::write(&out.with_file_name(DEPENDENCIES_FILE), &reads.dependencies)?;
        fs::remove_file(file)?;
        Ok(Some(digest))
    }

    fn digest(&self, dependencies: &BTreeSet<Dependency>) -> Digest {
        let states =
            dependencies.iter().map(|dependency| json!([dependency, self.state(dependency)]));
        Digest(blake3::hash(Value::from_iter(states).to_string().as_bytes()))
    }

    fn state(&self, dependency: &Dependency) -> Value {
        static THIS_COMMAND: LazyLock<Value> =
            LazyLock::new(|| json!([process::id(), SystemTime::now()]));
        let at = |path: &Path| self.working_dir.join(path);
        match dependency {
            Dependency::File(path) => json!(self.store.digest(&at(path)).ok()),
            Dependency::Installed(path) => json!(Stamp::of(path)),
            Dependency::Listing(path) => json!(names_in(&at(path))),
            Dependency::Presence(path) => json!(at(path).exists()),
            Dependency::Variable(name) => json!(env::var_os(name)),
            Dependency::Program(name) => {
                let folders = env::var_os("PATH").unwrap_or_default();
                let found =
                    env::split_paths(&folders).find(|folder| at(folder).join(name).is_file());
                json!(found.map(OsString::from))
            }
            Dependency::WorkingDir => json!(self.working_dir.as_os_str()),
            Dependency::Unknown => THIS_COMMAND.clone(),
        }
    }
}

fn names_in(folder: &Path) -> Option<BTreeSet<OsString>> {
    Some(folder.read_dir().ok()?.flatten().map(|entry| entry.file_name()).collect())
}
