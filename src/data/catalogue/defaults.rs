//! Fills a `data` section from the catalogue entry that it names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::entry::CatalogueEntry;
use crate::config::{self, Document, Origin};
use crate::error::hint;

/// For a key that the user sets, the entry's keys that would contradict it.
const REPLACED: [(&str, &[&str]); 5] = [
    ("path", &["train", "val", "test"]),
    ("train", &["path"]),
    ("val", &["fold"]),
    ("split", &["fold"]),
    ("mapping", &["columns", "query"]),
];

/// The section, with its entry's values for the keys that it does not set.
pub fn with_defaults(section: &Document) -> Result<Document> {
    let setting = section.get("dataset");
    if !setting.is_set() {
        return Ok(section.clone());
    }
    let name: String = setting.extract()?;
    let entry = CatalogueEntry::named(&name).ok_or_else(|| {
        let hint = hint(&name, CatalogueEntry::all().iter().map(|entry| entry.name));
        setting.error(format!("`{name}` is not in the catalogue (`cb data list`); {hint}"))
    })?;
    let format = section.get("format");
    format
        .require(format.value() != "simulated", "`dataset` names real data; remove one of them")?;

    // In another format, the user's files are not the ones that the entry describes.
    if format.is_set() && Some(format.value()) != entry.data.get("format") {
        return Ok(section.clone());
    }
    let (section, found) = find_user_files(entry, section)?;
    let layers = [
        Document::literal(json!({ "data": defaults(entry, &section) }), Origin::Default),
        section.nested("data"),
        Document::literal(found.into(), Origin::Default),
    ];
    Ok(config::merge(&layers)?.get("data"))
}

fn defaults(entry: &CatalogueEntry, section: &Document) -> Map<String, Value> {
    let is_set = |key: &str| section.get(key).is_set();
    let mut defaults = entry.data.clone();
    defaults.insert("dataset".into(), entry.name.into());
    if let Some(both) = entry.train_and_val.as_deref().filter(|_| is_set("fold")) {
        defaults.insert("train".into(), both.into());
        defaults.remove("val");
    }
    for (_, replaced) in REPLACED.into_iter().filter(|(key, _)| is_set(key)) {
        defaults.retain(|key, _| !replaced.contains(&key.as_str()));
    }
    defaults
}

/// Looks around the user's `path` for the files that they bring and did not name. Returns the
/// section, less `path` if that was only a place to look, and each file by its dotted key.
fn find_user_files(
    entry: &CatalogueEntry,
    section: &Document,
) -> Result<(Document, Map<String, Value>)> {
    let mut found = Map::new();
    let Some(usual) = entry.user_files.first() else { return Ok((section.clone(), found)) };
    let CatalogueEntry { name, source, .. } = entry;
    let start = ["path", "train"].map(|key| section.get(key)).into_iter().find(Document::is_set);
    let start = start.ok_or_else(|| {
        let files = Vec::from_iter(usual.values().map(|file| file.to_string_lossy()));
        section.get("dataset").error(format!(
            "`{name}` is not downloaded for you: get {} from {source}, and set `data.path` to \
             the file or to the folder that you unpacked",
            files.join(", ")
        ))
    })?;
    let place = start.existing_path()?;
    let has_place = |files: &&BTreeMap<_, PathBuf>| {
        files.values().any(|file| file.file_name() == place.file_name())
    };
    for (key, file) in entry.user_files.iter().find(has_place).unwrap_or(usual) {
        let path = match key.as_str() {
            "path" if section.get("path").is_set() => find_in(&place, file),
            "path" => None,
            "train" if place.is_file() => Some(place.clone()),
            _ if section.descend(key.split('.')).is_set() => None,
            _ => Some(find_near(&place, file).ok_or_else(|| {
                let (file, place) = (file.display(), place.display());
                start.error(format!(
                    "`{name}` also needs {file} from {source}, which is not in or beside {place}; \
                     give it as `data.{key}`"
                ))
            })?),
        };
        found.extend(path.map(|path| (format!("data.{key}"), path.to_string_lossy().into())));
    }
    let has_splits = usual.contains_key("train");
    Ok((if has_splits { section.without("path") } else { section.clone() }, found))
}

/// `file` in `folder`, with or without the folders that the archive has it in.
fn find_in(folder: &Path, file: &Path) -> Option<PathBuf> {
    let candidate = |skipped| PathBuf::from_iter(folder.iter().chain(file.iter().skip(skipped)));
    (0..file.iter().count()).map(candidate).find(|path| path.exists())
}

/// `file` in `place`, or in one of the two folders above it.
fn find_near(place: &Path, file: &Path) -> Option<PathBuf> {
    std::path::absolute(place).ok()?.ancestors().take(3).find_map(|folder| find_in(folder, file))
}
