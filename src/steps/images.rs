//! Stores each split's image features.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::data::SplitName;
use crate::data::images::{self, FeatureFiles, SplitItems};
use crate::dataset::{Column, Precision, StringTable};
use crate::engine::{Input, Job, Step, fingerprint};
use crate::json;

pub const WARNINGS: &str = "warnings.json";

/// It reads only which image each row shows, so editing an answer does not rerun it.
#[derive(Serialize, Deserialize)]
pub struct StoreImages {
    pub files: Vec<Input>,
    pub array: Option<String>,
    pub precision: Precision,
    /// Each split's item column and vocabulary folder.
    pub splits: BTreeMap<SplitName, (Input, Input)>,
}

impl Step for StoreImages {
    const KIND: &str = "photos";

    fn code(&self) -> Vec<&'static str> {
        vec![fingerprint(module_path!())]
    }

    fn run(&self, job: &Job) -> Result<()> {
        let items_of = |(split, (rows, vocabulary)): (&SplitName, &(Input, Input))| {
            let (rows, items) =
                (Column::open_or_empty(rows)?, StringTable::open(&vocabulary.join("items"))?);
            Ok(SplitItems { rows, items, out: job.out.join(split.name()) })
        };
        let splits = self.splits.iter().map(items_of).collect::<Result<_>>()?;
        let files = self.files.iter().map(|file| &**file).collect();
        let source =
            FeatureFiles { files, array: self.array.as_deref(), precision: self.precision };
        let warnings =
            images::import(&source, splits, |done| job.progress(done, self.files.len()))?;
        json::write(&job.out.join(WARNINGS), &warnings)
    }
}
