//! Brings the private copy of an older model up to today's format. No other code knows the old ones.
//!
//! Some changes need no step, since what they added is optional:
//!
//! - Kind format 2 of `logistic`, `mlp`, `species_classifier` and `tracer` added the ranges that
//!   inputs are clipped to.
//! - Kind format 2 of `xgboost` added the input that its trees correct.
//! - Kind format 4 of `tracer` added the simple models.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::home::Home;
use super::manifest::Manifest;
use super::reading::{Reading, SavedEncoder, SavedQuery};
use super::roster::{Entry, Roster};
use crate::data::query::ColumnTypes;
use crate::data::{Format, Inferable, Mapping, MultiConcept, TimeUnit};
use crate::dataset::{ByEntity, Column, Precision};
use crate::error::{bad_input, require};
use crate::remote::Address;
use crate::{files, json};

/// A folder of format 1, whose manifest hashed only the files of the fit.
pub struct Old<'a> {
    pub path: &'a Path,
    pub manifest: &'a [u8],
    pub cache: &'a Path,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OldReading {
    format: Format,
    columns: Option<Mapping>,
    collapse_repeats: Option<bool>,
    #[serde(default)]
    multi_concept: MultiConcept,
    backbone: Option<String>,
    image_precision: Option<Precision>,
    query: Option<String>,
    #[serde(default)]
    tables: BTreeMap<String, PathBuf>,
}

#[derive(Deserialize)]
struct OldTypes {
    columns: ColumnTypes,
}

#[derive(Deserialize)]
struct OldEncoder {
    encoder: String,
    hashes: Vec<String>,
    images: PathBuf,
}

impl Old<'_> {
    fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let file = self.path.join(name);
        if !file.exists() {
            return Ok(None);
        }
        serde_json::from_slice(&files::read_inside(self.path, name.as_ref())?)
            .map_err(|error| bad_input!("cannot read {}: {error}", file.display()))
    }

    /// A fit used to write the manifest, so the cache that it was trained with has the same one.
    fn is_in_cache(&self) -> bool {
        let mut artifacts =
            self.cache.join("v1/artifacts").read_dir().into_iter().flatten().flatten();
        artifacts.any(|artifact| {
            fs::read(artifact.path().join("files").join(Manifest::FILE))
                .is_ok_and(|found| found == self.manifest)
        })
    }
}

/// Adds to `copy` the files that the manifest did not list.
pub fn folder(old: &Old, copy: &Path, home: &mut Option<Home>) -> Result<()> {
    roster(copy)?;
    if home.is_none() && old.is_in_cache() {
        *home = Some(Home::default());
    }
    let shards = files::list_recursive(&old.path.join(Reading::TABLES)).unwrap_or_default();
    let shards = shards.into_iter().map(|name| Path::new(Reading::TABLES).join(name));
    for name in shards.chain([Reading::TAXONOMY.into()]).filter(|name| old.path.join(name).exists())
    {
        files::write(&copy.join(&name), files::read_inside(old.path, &name)?)?;
    }

    let Some(reading) = old.read::<OldReading>(Reading::FILE)? else { return Ok(()) };
    let types = old.read::<OldTypes>("column_types.json")?.map(|types| types.columns);
    let encoder = old.read::<OldEncoder>("image_encoder.json")?;
    if let (Some(home), Some(encoder)) = (home, &encoder) {
        home.images = Some(encoder.images.clone());
        home.encoder = Some(encoder.encoder.clone().into());
    }
    let reading = Reading {
        inferred: Inferable {
            collapse_repeats: reading.collapse_repeats,
            // Every number was a count of seconds, and all other text than UTF-8 was Latin-1.
            time_unit: reading.columns.is_some().then_some(TimeUnit::S),
            encoding: Some("windows-1252".into()),
            ..Inferable::default()
        },
        query: reading.query.map(|sql| SavedQuery {
            sql,
            types: types.unwrap_or_default(),
            tables: reading.tables.into_iter().map(|(name, shards)| (name, Some(shards))).collect(),
        }),
        encoder: encoder.map(|OldEncoder { encoder, hashes, .. }| SavedEncoder {
            address: Some(encoder).filter(|name| name.starts_with(Address::SCHEME)),
            hashes,
        }),
        side: ByEntity::default(),
        text_encoder: None,
        format: reading.format,
        columns: reading.columns,
        multi_concept: reading.multi_concept,
        backbone: reading.backbone,
        image_precision: reading.image_precision,
    };
    json::write(&copy.join(Reading::FILE), &reading)
}

/// Gives a model the settings and the files with which today's kind predicts what it did.
pub fn kind(manifest: &mut Manifest, copy: &Path) -> Result<()> {
    let settings = &mut manifest.model.settings;
    match (manifest.model.kind.as_str(), manifest.kind_format) {
        // It was a penalty in training only.
        ("akt", _) => drop(settings.remove("difficulty_l2")),
        ("lm_seq2seq", format @ ..3) => {
            settings.insert("none_of_the_above".into(), json!("unlisted"));
            settings.insert("guess_unseen".into(), json!(format == 2));
        }
        // It read the pauses and the first `after` column through features.
        ("lpkt", _) if manifest.format == 1 => {
            let inputs: Value = json::read(&copy.join("inputs.json"))?;
            let features = inputs["features"].as_array().into_iter().flatten();
            let names = Vec::from_iter(features.filter_map(|feature| feature["name"].as_str()));
            let time = names.contains(&"user_pause").then_some("time");
            let after = names.iter().find_map(|name| name.strip_prefix("last_of_"));
            json::write(
                &copy.join("columns.json"),
                &Vec::from_iter(time.into_iter().chain(after)),
            )?;
        }
        ("torch", 1) => json::write(&copy.join("seed.json"), &0)?,
        ("tracer", ..3) => {
            if let Value::Array(without) = settings.entry("without").or_insert(json!([])) {
                without.extend(["items", "forgetting", "states", "trees"].map(Value::from));
            }
        }
        _ => {}
    }
    // The settings of a newer format may not parse.
    let supported = manifest.model.build().map_or(1, |model| model.format());
    require!(
        manifest.kind_format <= supported,
        "the folder holds a `{}` model of format {}, which needs a newer cb",
        manifest.model.kind,
        manifest.kind_format
    );
    Ok(())
}

/// Its entries had only a name's hash and a position.
fn roster(copy: &Path) -> Result<()> {
    let file = copy.join(Roster::FILE);
    let entry =
        |&[name, last]: &[u64; 2]| Entry { name, last_position: last as u32, ..Entry::default() };
    let entries = Vec::from_iter(Column::open_or_empty(&file)?.iter().map(entry));
    Column::save_unless_empty(&entries.into(), &file)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::fs::File;

    use super::*;
    use crate::models::ModelKind;

    /// The manifests in `tests/stored/models-FORMAT.zip`, whose predictions `tests/cli` checks.
    fn samples(format: u32) -> Vec<Manifest> {
        let file = format!("{}/tests/stored/models-{format}.zip", env!("CARGO_MANIFEST_DIR"));
        let mut archive = zip::ZipArchive::new(File::open(&file).expect(&file)).unwrap();
        let mut names = Vec::from_iter(archive.file_names().map(|name| name.unwrap().into_owned()));
        names.retain(|name| name.ends_with(Manifest::FILE));
        let read = |name: &String| serde_json::from_reader(archive.by_name(name).unwrap()).unwrap();
        names.iter().map(read).collect()
    }

    #[test]
    fn every_kind_has_a_stored_sample_of_its_format() {
        let mut covered = BTreeSet::new();
        for mut sample in (1..=Manifest::FORMAT).flat_map(samples) {
            sample.model.settings.remove("difficulty_l2");
            if sample.model.build().unwrap().format() == sample.kind_format {
                covered.insert(sample.model.kind);
            }
        }
        let mut missing = Vec::from_iter(ModelKind::all().iter().map(|kind| kind.name));
        missing.retain(|&kind| !covered.contains(kind) && !kind.starts_with("leaky_"));
        assert!(missing.is_empty(), "add samples of {missing:?}, as tests/stored/README.md says");
    }
}
