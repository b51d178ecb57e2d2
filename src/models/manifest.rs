//! What a model's folder says about itself.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::dataset::{Column, History, Split};
use crate::error::{bad_input, require};
use crate::models::ModelSpec;
use crate::rng::stable_hash;
use crate::{files, json};

#[derive(Serialize, Deserialize)]
pub struct ModelManifest {
    format: u32,
    pub model: ModelSpec,
    /// Whether it was trained on simulated data.
    pub simulated: bool,
    /// The BLAKE3 hash of each file that the fit wrote.
    files: BTreeMap<PathBuf, String>,
}

fn hash(file: &Path) -> Result<String> {
    Ok(blake3::Hasher::new().update_reader(File::open(file)?)?.finalize().to_string())
}

impl ModelManifest {
    pub const FILE: &str = "model.json";
    const FORMAT: u32 = 1;

    /// Describes what is in `folder` now.
    pub fn write(model: ModelSpec, simulated: bool, folder: &Path) -> Result<()> {
        let entry = |file: PathBuf| Ok((file.clone(), hash(&folder.join(file))?));
        let files = files::list_recursive(folder)?.into_iter().map(entry).collect::<Result<_>>()?;
        json::write(
            &folder.join(Self::FILE),
            &Self { format: Self::FORMAT, model, simulated, files },
        )
    }

    /// Reads a folder's card, and checks its files against it.
    pub fn read(folder: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let (file, damaged) = (folder.join(Self::FILE), |error| bad_input!("{error:#}"));
        let Versioned { format } = json::read(&file).map_err(damaged)?;
        require!(
            format == Self::FORMAT,
            "{} is of format {format}, which needs a newer cb",
            file.display()
        );
        let card: Self = json::read(&file).map_err(damaged)?;
        for (name, expected) in &card.files {
            let file = folder.join(name);
            require!(
                hash(&file).is_ok_and(|found| found == *expected),
                "{} is missing or damaged",
                file.display()
            );
        }
        Ok(card)
    }
}

/// Who a model was trained on: a hash of each learner's name, and their last position.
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

    /// How many of a split's learners have rows that training seems to have had.
    pub fn overlap(&self, split: &Split) -> usize {
        let was_trained_on = |history: &History| {
            let first = history.rows.clone().find(|&row| split.is_target(row));
            let last = self.0.get(&stable_hash("roster", history.learner));
            first
                .zip(last)
                .is_some_and(|(row, &last)| u64::from(split.columns.position[row]) <= last)
        };
        split.histories().filter(was_trained_on).count()
    }
}
