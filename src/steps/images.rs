//! Stores each split's image features from NPZ files.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::data::SplitName;
use crate::data::images::{self, FeatureFiles, ImageStores, SplitItems};
use crate::dataset::{Column, Precision, StringTable};
use crate::engine::{Artifact, Input, Job, Step, fingerprint};
use crate::json;

pub(super) const WARNINGS: &str = "warnings.json";

/// Which image each row shows, so that editing an answer reruns no step on images.
#[derive(Serialize, Deserialize)]
pub struct ImageRows {
    pub precision: Precision,
    /// Each split's item column and vocabulary folder.
    pub splits: BTreeMap<SplitName, (Input, Input)>,
}

impl ImageRows {
    pub fn create_stores(&self, out: &Path) -> Result<ImageStores> {
        let items_of = |(split, (rows, vocabulary)): (&SplitName, &(Input, Input))| {
            let (rows, items) =
                (Column::open_or_empty(rows)?, StringTable::open(&vocabulary.join("items"))?);
            Ok(SplitItems { rows, items, out: out.join(split.name()) })
        };
        ImageStores::create(
            self.splits.iter().map(items_of).collect::<Result<_>>()?,
            self.precision,
        )
    }
}

/// The image features of each split's rows.
pub struct ImageStore {
    pub warnings: Vec<String>,
    artifact: Artifact,
}

impl ImageStore {
    pub(super) fn open(artifact: Artifact) -> Result<Self> {
        Ok(Self { warnings: json::read(&artifact.path(WARNINGS))?, artifact })
    }

    pub fn split(&self, name: SplitName) -> Input {
        self.artifact.part(name.name())
    }
}

#[derive(Serialize, Deserialize)]
pub struct StoreImages {
    pub files: Vec<Input>,
    pub array: Option<String>,
    pub rows: ImageRows,
}

impl Step for StoreImages {
    const KIND: &str = "images";
    type Output = ImageStore;

    fn code(&self) -> Vec<&'static str> {
        vec![fingerprint(module_path!())]
    }

    fn run(&self, job: &Job) -> Result<()> {
        let files = self.files.iter().map(|file| &**file).collect();
        let source = FeatureFiles { files, array: self.array.as_deref() };
        let progress = |done| job.progress(done, self.files.len());
        let warnings = images::import(&source, self.rows.create_stores(job.out)?, progress)?;
        json::write(&job.out.join(WARNINGS), &warnings)
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        ImageStore::open(artifact)
    }
}
