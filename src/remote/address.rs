//! `hf://[datasets/|models/]owner/name[@revision][/path]`

use std::fmt;
use std::path::{Component, Path, PathBuf};

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub is_dataset: bool,
    /// `owner/name`.
    pub name: String,
    /// A branch, tag or commit, with any `/` in it as `%2F`.
    pub revision: String,
    /// A file or folder in the repository; empty for all of it.
    pub path: PathBuf,
}

/// Whether a path is relative and has no `..`, so that it cannot escape its base folder.
pub(super) fn is_contained(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_)))
}

impl Address {
    pub const SCHEME: &str = "hf://";
    pub const FORM: &str = "hf://datasets/OWNER/NAME[@REVISION][/PATH]";

    /// Parses an address, with or without its scheme.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix(Self::SCHEME).unwrap_or(text);
        let dataset = text.strip_prefix("datasets/");
        let mut parts = dataset.or(text.strip_prefix("models/")).unwrap_or(text).splitn(3, '/');
        let (owner, versioned) = (parts.next()?, parts.next()?);
        let (name, revision) = versioned.split_once('@').unwrap_or((versioned, "main"));
        let rest = parts.next().unwrap_or_default();
        // The Hub's own revisions, such as `refs/convert/parquet` and `refs/pr/1`, need no escapes.
        let mut steps = rest.splitn(3, '/');
        let (revision, path) = match (revision, steps.next(), steps.next()) {
            ("refs", Some(kind @ ("convert" | "pr")), Some(last)) => {
                (format!("refs%2F{kind}%2F{last}"), PathBuf::from(steps.next().unwrap_or_default()))
            }
            _ => (revision.to_owned(), PathBuf::from(rest)),
        };
        let is_identifier = |word: &str| {
            word.starts_with(|c: char| c.is_ascii_alphanumeric())
                && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.%".contains(c))
        };
        ([owner, name, &revision].into_iter().all(is_identifier) && is_contained(&path)).then(
            || Self {
                is_dataset: dataset.is_some(),
                name: format!("{owner}/{name}"),
                revision,
                path,
            },
        )
    }

    /// The repository type, as the Hub's API routes spell it.
    pub(super) fn repo_type(&self) -> &'static str {
        if self.is_dataset { "datasets" } else { "models" }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let repo_type = if self.is_dataset { "datasets/" } else { "" };
        write!(formatter, "{}{repo_type}{}", Self::SCHEME, self.name)
    }
}
