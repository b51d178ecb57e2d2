//! Inputs from outside the cache, which can change at any time.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Result, anyhow, ensure};

use super::key::Input;
use super::step::Step;
use super::store::{ArtifactStore, FileIdentity, file_identity};
use crate::files;

/// The paths of all the external inputs of this command.
#[derive(Default)]
pub struct ExternalInputs(Mutex<BTreeSet<PathBuf>>);

impl ExternalInputs {
    pub fn add(&self, path: &Path) {
        self.0.lock().unwrap().insert(path.to_owned());
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.0.lock().unwrap().iter().cloned().collect()
    }

    /// The state of a step's external inputs. Fails unless each has the content in the step's key.
    pub fn snapshot(&self, step: &impl Step, store: &ArtifactStore) -> Result<InputSnapshot> {
        let mut inputs = Input::all_in(step)?;
        let external = self.0.lock().unwrap();
        inputs.retain(|input| external.contains(&**input));
        drop(external);
        let observe = |input: Input| {
            let identities = observe(&input, store)?;
            Ok((input, identities))
        };
        Ok(InputSnapshot(inputs.into_iter().map(observe).collect::<Result<_>>()?))
    }
}

pub struct InputSnapshot(Vec<(Input, Vec<FileIdentity>)>);

impl InputSnapshot {
    /// Fails if an input was written to or replaced since the snapshot, even if its content was
    /// then restored: the step may have read it in between.
    pub fn require_unchanged(&self, store: &ArtifactStore) -> Result<()> {
        for (input, identities) in &self.0 {
            ensure!(observe(input, store)? == *identities, input.changed_message());
        }
        Ok(())
    }
}

/// The identity of each of an input's files, if its content is still what was hashed.
fn observe(input: &Input, store: &ArtifactStore) -> Result<Vec<FileIdentity>> {
    let attempt = || {
        let names = if input.is_dir() { files::list_recursive(input).ok()? } else { Vec::new() };
        let paths = names.iter().map(|name| input.join(name));
        let paths = paths.chain(input.is_file().then(|| input.to_path_buf()));
        let identities: Option<_> =
            paths.map(|path| Some(file_identity(&fs::metadata(path).ok()?))).collect();
        identities.filter(|_| store.input(input).is_ok_and(|now| now.same_content(input)))
    };
    attempt().ok_or_else(|| anyhow!(input.changed_message()))
}
