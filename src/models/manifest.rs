//! A saved model's metadata: `model.json`, and the learners that it was trained on.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::registry::ModelSpec;
use crate::dataset::{Column, History, Split};
use crate::error::{bad_input, require};
use crate::rng::stable_hash;
use crate::{files, json};

#[derive(Serialize, Deserialize)]
pub struct ModelManifest {
    /// The version of this file.
    format: u32,
    /// The version of the kind's own files, from `Model::format`.
    #[serde(default = "first_format")]
    kind_format: u32,
    pub model: ModelSpec,
    /// Whether it was trained on simulated data.
    pub simulated: bool,
    /// The BLAKE3 hash of each file that the fit wrote.
    pub files: BTreeMap<PathBuf, String>,
}

fn first_format() -> u32 {
    1
}

fn hash(file: &Path) -> Result<String> {
    Ok(files::hash(file)?.to_string())
}

impl ModelManifest {
    pub const FILE: &str = "model.json";
    const FORMAT: u32 = 1;

    /// Writes the manifest for the files in `folder`.
    pub fn write(model: ModelSpec, simulated: bool, folder: &Path) -> Result<()> {
        let entry = |file: PathBuf| Ok((file.clone(), hash(&folder.join(file))?));
        let names = files::list_recursive(folder)?.into_iter().filter(|name| name != Self::FILE);
        let files = names.map(entry).collect::<Result<_>>()?;
        let kind_format = model.build()?.format();
        json::write(
            &folder.join(Self::FILE),
            &Self { format: Self::FORMAT, kind_format, model, simulated, files },
        )
    }

    /// The version of the kind's own files in `folder`.
    pub fn kind_format(folder: &Path) -> Result<u32> {
        Ok(json::read::<Self>(&folder.join(Self::FILE))?.kind_format)
    }

    /// Reads a folder's manifest, and checks its format versions and its files' hashes.
    pub fn read(folder: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct ManifestHeader {
            format: u32,
        }
        let (file, damaged) = (folder.join(Self::FILE), |error| bad_input!("{error:#}"));
        let ManifestHeader { format } = json::read(&file).map_err(damaged)?;
        require!(
            format == Self::FORMAT,
            "{} is of format {format}, which needs a newer cb",
            file.display()
        );
        let manifest: Self = json::read(&file).map_err(damaged)?;
        // The settings of a newer format may not parse.
        let supported = manifest.model.build().map_or(first_format(), |model| model.format());
        require!(
            manifest.kind_format <= supported,
            "{} holds a `{}` model of format {}, which needs a newer cb",
            folder.display(),
            manifest.model.kind,
            manifest.kind_format
        );
        for (name, expected) in &manifest.files {
            let file = folder.join(name);
            require!(
                hash(&file).is_ok_and(|found| found == *expected),
                "{} is missing or damaged",
                file.display()
            );
        }
        Ok(manifest)
    }
}

/// The learners that a model was trained on: a hash of each name, and the last position seen.
pub struct TrainLearners(BTreeMap<u64, u64>);

impl TrainLearners {
    const FILE: &str = "roster";

    pub fn save(train: &Split, folder: &Path) -> Result<()> {
        let entry = |history: History| {
            [
                stable_hash("roster", history.learner),
                train.columns.position[history.rows.end - 1].into(),
            ]
        };
        Column::save(&train.histories().map(entry).collect::<Vec<_>>(), &folder.join(Self::FILE))
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let entries = Column::<[u64; 2]>::open_or_empty(&folder.join(Self::FILE))?;
        Ok(Self(entries.iter().map(|&[learner, last]| (learner, last)).collect()))
    }

    /// The number of learners in `split` whose target rows overlap the training rows, judging by
    /// name and position, and the number of their target rows.
    pub fn overlap(&self, split: &Split) -> (usize, usize) {
        let was_trained_on = |history: &History| {
            let first = history.rows.clone().find(|&row| split.is_target(row));
            let last = self.0.get(&stable_hash("roster", history.learner));
            first
                .zip(last)
                .is_some_and(|(row, &last)| u64::from(split.columns.position[row]) <= last)
        };
        let targets = |history: History| history.rows.filter(|&row| split.is_target(row)).count();
        let counts = Vec::from_iter(split.histories().filter(was_trained_on).map(targets));
        (counts.len(), counts.iter().sum())
    }
}
