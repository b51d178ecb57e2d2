//! A finished step's files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::key::{Digest, Input};
use super::usage::Usage;

#[derive(Debug, Serialize, Deserialize)]
pub struct ArtifactManifest {
    /// The [`Step::KIND`](super::Step::KIND) of the step that wrote the artifact.
    pub kind: String,
    /// The step's label in progress output.
    pub subject: String,
    /// What the step cost when it ran.
    #[serde(flatten)]
    pub usage: Usage,
    pub files: BTreeMap<PathBuf, Digest>,
    /// The state of all that the step's programs read, if it started any.
    pub observed: Option<Digest>,
}

#[derive(Clone, Debug)]
pub struct Artifact {
    pub(super) folder: PathBuf,
    pub(super) manifest: Arc<ArtifactManifest>,
}

impl Artifact {
    pub fn path(&self, part: &str) -> PathBuf {
        self.folder.join(part)
    }

    pub fn usage(&self) -> Usage {
        self.manifest.usage
    }

    /// Identifies all that the step's programs read, if it started any.
    pub fn observed_hash(&self) -> Option<String> {
        self.manifest.observed.map(String::from)
    }

    /// The whole artifact, as another step's input.
    pub fn as_input(&self) -> Input {
        self.part("")
    }

    /// One file or subfolder as an input, so that a change to the others reruns nothing.
    pub fn part(&self, part: &str) -> Input {
        let files = self.manifest.files.iter();
        let inside =
            files.filter_map(|(path, &digest)| Some((path.strip_prefix(part).ok()?, digest)));
        let file = self.manifest.files.get(Path::new(part)).copied();
        Input::new(self.path(part), file.unwrap_or_else(|| Digest::of_folder(inside)))
    }
}
