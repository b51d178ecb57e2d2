//! Hashes of content, of code and of steps.

use std::fs::File;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fmt, io};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::files;

/// The hash of a file's or a folder's content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Digest(pub blake3::Hash);

impl Digest {
    pub fn of_file(file: &File) -> io::Result<Self> {
        Ok(Self(blake3::Hasher::new().update_reader(file)?.finalize()))
    }

    /// A folder's digest, from its files' paths and digests in order.
    pub fn of_folder<'a>(files: impl IntoIterator<Item = (&'a Path, Self)>) -> Self {
        let mut hasher = blake3::Hasher::new_derive_key("cb folder");
        for (path, digest) in files {
            hasher.update(path.as_os_str().as_encoded_bytes()).update(&[0]);
            hasher.update(digest.0.as_bytes());
        }
        Self(hasher.finalize())
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.0.to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = blake3::HexError;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        hex.parse().map(Self)
    }
}

/// A step's cache key: the hash of its kind, its code and all its fields that are not [`Unkeyed`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(blake3::Hash);

impl Key {
    pub const SHORT: usize = 16;

    pub fn new(kind: &str, code: &[&str], fields: &impl Serialize) -> Result<Self> {
        let mut identity = json!([kind, code, serde_json::to_value(fields)?]);
        drop_unkeyed(&mut identity);
        identity.sort_all_objects();
        Ok(Self(blake3::hash(identity.to_string().as_bytes())))
    }

    /// The key of the same step with one more input.
    pub fn with(self, input: Digest) -> Self {
        Self(blake3::keyed_hash(self.0.as_bytes(), input.0.as_bytes()))
    }

    /// The first [`Key::SHORT`] hex digits, which prefix the names of all the key's cache entries.
    pub fn short(self) -> String {
        self.0.to_hex()[..Self::SHORT].to_owned()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// A step's field that cannot change its result, and so is excluded from its cache key.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Unkeyed<T> {
    #[serde(rename = "$unkeyed")]
    pub value: T,
}

impl<T> From<T> for Unkeyed<T> {
    fn from(value: T) -> Self {
        Self { value }
    }
}

fn drop_unkeyed(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_unkeyed),
        Value::Object(fields) => {
            fields.remove("$unkeyed");
            fields.values_mut().for_each(drop_unkeyed);
        }
        _ => {}
    }
}

/// A file or folder that a step reads. The cache key covers its content, not its path.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Input {
    content: Digest,
    path: Unkeyed<PathBuf>,
}

impl Input {
    pub(super) fn new(path: PathBuf, content: Digest) -> Self {
        Self { content, path: path.into() }
    }

    /// A folder that a running step has written, and passes to code that expects an input.
    pub fn of_folder(folder: &Path) -> Result<Self> {
        let names = files::list_recursive(folder)?;
        let digests = names
            .iter()
            .map(|name| Ok((name.as_path(), Digest::of_file(&File::open(folder.join(name))?)?)));
        Ok(Self::new(folder.into(), Digest::of_folder(digests.collect::<Result<Vec<_>>>()?)))
    }

    /// Every input among a step's fields.
    pub(super) fn all_in(step: &impl Serialize) -> Result<Vec<Self>> {
        fn collect(value: &Value) -> Vec<Input> {
            match (value, Input::deserialize(value)) {
                (Value::Object(_), Ok(input)) => vec![input],
                (Value::Object(fields), _) => fields.values().flat_map(collect).collect(),
                (Value::Array(items), _) => items.iter().flat_map(collect).collect(),
                _ => Vec::new(),
            }
        }
        Ok(collect(&serde_json::to_value(step)?))
    }

    /// Fails unless this file still has the content that it had when it was keyed.
    pub fn require_unchanged(&self) -> Result<()> {
        ensure!(Digest::of_file(&File::open(&**self)?)? == self.content, self.changed_message());
        Ok(())
    }

    pub(super) fn changed_message(&self) -> String {
        format!("{} changed during this run; start it again", self.display())
    }

    pub fn hash(&self) -> String {
        self.content.into()
    }

    pub fn same_content(&self, other: &Self) -> bool {
        self.content == other.content
    }
}

impl Deref for Input {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path.value
    }
}

/// The hash of the source that a module depends on, as `build/source` computed it.
pub fn fingerprint(module_path: &str) -> &'static str {
    const TABLE: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/fingerprints.rs"));
    let index = TABLE.binary_search_by_key(&module_path, |(module, _)| module);
    // Test-only modules are not in the table.
    index.map_or_else(|_| executable(), |index| TABLE[index].1)
}

/// The hash of this whole program, for code whose source the build did not see.
pub fn executable() -> &'static str {
    static HASH: LazyLock<String> = LazyLock::new(|| {
        let digest = File::open(crate::linux::OWN_PROGRAM).and_then(|file| Digest::of_file(&file));
        digest.expect("a program can read itself").into()
    });
    &HASH
}
