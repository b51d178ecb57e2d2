//! A config value that records where each of its keys was written.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Error, Result};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::explain::explain;
use super::origin::Origin;
use super::parse::{self, Tree};
use super::variant::chooses_variant;
use crate::error::{bad_input, hint};

/// Table keys and list indices, from the root down.
pub(super) type KeyPath = Vec<String>;
pub(super) type Origins = BTreeMap<KeyPath, Origin>;

/// A file, a merge of layers, or a part of either.
#[derive(Clone, Debug)]
pub struct Document {
    value: Value,
    /// The path of this part from the root. The keys of `origins` start from the root too.
    at: KeyPath,
    origins: Arc<Origins>,
}

impl Document {
    pub(super) fn new(value: Value, origins: Origins) -> Self {
        Self { value, at: Vec::new(), origins: Arc::new(origins) }
    }

    /// A value that does not come from a file.
    pub fn literal(value: Value, origin: Origin) -> Self {
        Self::new(value, Origins::from([(Vec::new(), origin)]))
    }

    /// Reads a `.toml` file as TOML, and any other as YAML.
    pub fn read(path: &Path) -> Result<Self> {
        let file = parse::read_source(path)?;
        let is_toml = path.extension().is_some_and(|end| end.eq_ignore_ascii_case("toml"));
        let tree = if is_toml { parse::toml_file(&file) } else { parse::yaml_file(&file) }?;
        let document = Self::from_tree(tree, &|line| Origin::Line(file.clone(), line));
        match document.value {
            Value::Object(_) | Value::Null => Ok(document),
            _ => Err(document.error("expected keys with values")),
        }
    }

    /// Parses each `--set KEY=VALUE` as a layer. Keys that choose a variant come first, so the
    /// order of the flags does not matter.
    pub fn assignments(arguments: &[String]) -> Result<Vec<Self>> {
        let mut layers = arguments
            .iter()
            .map(|argument| Self::assignment(argument))
            .collect::<Result<Vec<_>>>()?;
        layers.sort_by_key(|layer| !layer.entries().iter().any(|(key, _)| chooses_variant(key)));
        Ok(layers)
    }

    /// The value is TOML, or else plain text.
    fn assignment(argument: &str) -> Result<Self> {
        let flag = format!("--set {argument}");
        let (key, text) = argument
            .split_once('=')
            .ok_or_else(|| bad_input!("{flag}: expected KEY=VALUE, as in train.lr=0.001"))?;
        let value = parse::toml_value(text.trim()).unwrap_or(Tree::Scalar(text.trim().into()));
        let tree = Tree::Table(vec![(1, key.trim().to_owned(), value)]);
        Ok(Self::from_tree(tree, &|_| Origin::Flag(flag.clone())))
    }

    fn from_tree(tree: Tree, origin: &impl Fn(usize) -> Origin) -> Self {
        fn unpack(tree: Tree, at: &[String], lines: &mut Vec<(KeyPath, usize)>) -> Value {
            let mut child = |line, key: &str, tree| {
                let path = [at, &[key.to_owned()]].concat();
                lines.push((path.clone(), line));
                unpack(tree, &path, lines)
            };
            match tree {
                Tree::Scalar(value) => value,
                Tree::List(items) => (items.into_iter().enumerate())
                    .map(|(index, (line, item))| child(line, &index.to_string(), item))
                    .collect(),
                Tree::Table(entries) => (entries.into_iter())
                    .map(|(line, key, item)| (key.clone(), child(line, &key, item)))
                    .collect(),
            }
        }
        let mut lines = vec![(Vec::new(), 1)];
        let value = unpack(tree, &[], &mut lines);
        Self::new(value, lines.into_iter().map(|(path, line)| (path, origin(line))).collect())
    }

    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The files that its values come from.
    pub fn files(&self) -> BTreeSet<PathBuf> {
        let file = |origin: &Origin| match origin {
            Origin::Line(file, _) => Some(file.path.clone()),
            Origin::Default | Origin::Flag(_) => None,
        };
        self.origins.values().filter_map(file).collect()
    }

    pub fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    /// The part under a key or list index; it is unset if there is none.
    pub fn get(&self, key: &str) -> Self {
        let value = match &self.value {
            Value::Array(items) => key.parse().ok().and_then(|index: usize| items.get(index)),
            other => other.get(key),
        };
        Self {
            value: value.cloned().unwrap_or_default(),
            at: [&self.at[..], &[key.to_owned()]].concat(),
            origins: self.origins.clone(),
        }
    }

    /// The part at the end of a path of keys.
    pub fn descend(&self, path: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        path.into_iter().fold(self.clone(), |part, key| part.get(key.as_ref()))
    }

    /// A table's entries, or a list's under their indices.
    pub fn entries(&self) -> Vec<(String, Self)> {
        let keys: Vec<String> = match &self.value {
            Value::Object(table) => table.keys().cloned().collect(),
            Value::Array(items) => (0..items.len()).map(|index| index.to_string()).collect(),
            _ => Vec::new(),
        };
        keys.into_iter().map(|key| (key.clone(), self.get(&key))).collect()
    }

    /// This table without one key.
    pub fn without(&self, key: &str) -> Self {
        let mut rest = self.clone();
        rest.value.as_object_mut().map(|table| table.shift_remove(key));
        rest
    }

    /// A new document that holds this one under `key`, which may be dotted.
    pub fn nested(&self, key: &str) -> Self {
        let keys: KeyPath = key.split('.').map(str::to_owned).collect();
        let wrap = |value, key: &String| Value::Object(Map::from_iter([(key.clone(), value)]));
        let value = keys.iter().rev().fold(self.value.clone(), wrap);
        let mut origins: Origins =
            (0..=keys.len()).map(|depth| (keys[..depth].to_vec(), self.origin().clone())).collect();
        origins.extend(self.origins().map(|(path, at)| ([&keys, path].concat(), at.clone())));
        Self::new(value, origins)
    }

    /// The origins of this part's keys, by their paths from it.
    pub(super) fn origins(&self) -> impl Iterator<Item = (&[String], &Origin)> {
        (self.origins.range(self.at.clone()..))
            .map_while(|(path, origin)| Some((path.strip_prefix(self.at.as_slice())?, origin)))
    }

    /// Where this part was written, or else the nearest table around it.
    pub fn origin(&self) -> &Origin {
        let mut depths = (0..=self.at.len()).rev();
        depths.find_map(|depth| self.origins.get(&self.at[..depth])).unwrap_or(&Origin::Default)
    }

    /// An error about this part, with its file, line and key.
    pub fn error(&self, message: impl Display) -> Error {
        let key = self.at.iter().fold(String::new(), |key, part| match part.parse::<usize>() {
            Ok(index) => format!("{key}[{index}]"),
            Err(_) if key.is_empty() => part.clone(),
            Err(_) => format!("{key}.{part}"),
        });
        let key = if key.is_empty() { key } else { format!("`{key}`: ") };
        bad_input!("{}", self.origin().annotate(&format!("{key}{message}")))
    }

    /// Fails with [`Self::error`] unless `condition` holds.
    pub fn require(&self, condition: bool, message: impl Display) -> Result<()> {
        if condition { Ok(()) } else { Err(self.error(message)) }
    }

    /// Converts to a typed config. An unset part counts as an empty table.
    pub fn extract<T: DeserializeOwned>(&self) -> Result<T> {
        let empty = Value::Object(Map::new());
        let value = if self.is_set() { &self.value } else { &empty };
        figment::value::Value::serialize(value)?
            .deserialize()
            .map_err(|error| self.descend(&error.path).error(explain(&error.kind)))
    }

    /// Reads this part as an existing path, relative to the file that set it.
    pub fn existing_path(&self) -> Result<PathBuf> {
        let written: PathBuf = self.extract()?;
        self.require(!written.as_os_str().is_empty(), "the path is empty")?;
        let path = normalise(&match (written.strip_prefix("~"), dirs::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.origin().folder().join(&written),
        });
        if path.exists() {
            return Ok(path);
        }
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        let siblings = folder.unwrap_or(Path::new(".")).read_dir().into_iter().flatten().flatten();
        let names = siblings.map(|entry| entry.file_name().to_string_lossy().into_owned());
        let hint = hint(&path.file_name().unwrap_or_default().to_string_lossy(), names);
        let hint = if hint.ends_with('?') { format!("; {hint}") } else { String::new() };
        Err(self.error(format!("{} does not exist{hint}", path.display())))
    }
}

/// Removes each `folder/..` pair, unless `folder` is a symbolic link.
fn normalise(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for part in path.components() {
        let is_parent = part == Component::ParentDir && result.file_name().is_some();
        if is_parent && result.is_dir() && !result.is_symlink() {
            result.pop();
        } else {
            result.push(part);
        }
    }
    if result.as_os_str().is_empty() { ".".into() } else { result }
}
