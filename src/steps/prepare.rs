//! Reads the source files into splits.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::data::query_result::ROWS;
use crate::data::{self, PrepareOptions, SourceFiles, SplitName};
use crate::engine::{Input, Job, Placement, Step, fingerprint};
use crate::json;

pub const SUMMARY: &str = "summary.json";

#[derive(Serialize, Deserialize)]
pub struct Prepare {
    pub files: Vec<(Option<SplitName>, Input)>,
    pub candidates: Option<Input>,
    pub taxonomy: Option<Input>,
    pub options: PrepareOptions,
}

impl Step for Prepare {
    const KIND: &str = "prepare";

    fn code(&self) -> Vec<&'static str> {
        vec![fingerprint(module_path!())]
    }

    fn placement(&self) -> Placement {
        Placement::Parallel
    }

    /// Compressed answers grow several times as they are read.
    fn memory(&self) -> u64 {
        let size = |file: &Path| file.metadata().map_or(0, |file| file.len());
        // A folder is a query's result.
        let sizes = self.files.iter().map(|(_, file)| size(file).max(size(&file.join(ROWS))));
        8 * sizes.sum::<u64>()
    }

    fn run(&self, job: &Job) -> Result<()> {
        let files = self.files.iter().map(|(split, file)| (*split, &**file)).collect();
        let source = SourceFiles {
            files,
            candidates: self.candidates.as_deref(),
            taxonomy: self.taxonomy.as_deref(),
        };
        json::write(&job.out.join(SUMMARY), &data::prepare(&source, &self.options, job.out)?)
    }
}
