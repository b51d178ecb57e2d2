//! Stores each split's photo features.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::data::Role;
use crate::data::photos::{self, Request};
use crate::engine::{Input, Job, Step, fingerprint};
use crate::json;
use crate::quiz::{Column, Names};

pub const WARNINGS: &str = "warnings.json";

/// It reads which photo each row shows and no more, so changing an answer does not repeat it.
#[derive(Serialize, Deserialize)]
pub struct StorePhotos {
    pub files: Vec<Input>,
    /// Each split's item column and vocabulary folder.
    pub splits: BTreeMap<Role, (Input, Input)>,
}

impl Step for StorePhotos {
    const KIND: &str = "photos";

    fn code(&self) -> Vec<&'static str> {
        vec![fingerprint(module_path!())]
    }

    fn run(&self, job: &Job) -> Result<()> {
        let request = |(role, (rows, vocabulary)): (&Role, &(Input, Input))| {
            let (rows, items) = (Column::open(rows)?, Names::open(&vocabulary.join("items"))?);
            Ok(Request { rows, items, out: job.out.join(role.name()) })
        };
        let requests = self.splits.iter().map(request).collect::<Result<_>>()?;
        let files: Vec<_> = self.files.iter().map(|file| &**file).collect();
        let warnings = photos::import(&files, requests, |done| job.progress(done, files.len()))?;
        json::write(&job.out.join(WARNINGS), &warnings)
    }
}
