//! Reshapes the source files with `data.query`.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::data::query::{self, ColumnTypes, NamedFile, QuerySource, QuerySummary, result_folder};
use crate::data::{DataFile, LegacyEncoding};
use crate::engine::{Artifact, Input, Job, Step, fingerprint};
use crate::json;

const SUMMARY: &str = "summary.json";

/// The files of one table, each with its name, which a query can read as `_file`.
pub type Shards = Vec<(String, Input)>;

#[derive(Serialize, Deserialize)]
pub struct Query {
    pub query: String,
    pub duckdb_version: String,
    pub answers: Vec<Shards>,
    pub tables: BTreeMap<String, Shards>,
    pub min_types: ColumnTypes,
    pub encoding: Option<String>,
}

impl Step for Query {
    const KIND: &str = "query";
    /// With the result for each of `answers`.
    type Output = (QuerySummary, Vec<Input>);

    fn code(&self) -> Vec<&'static str> {
        vec![fingerprint(module_path!())]
    }

    fn memory(&self) -> u64 {
        let files = self.answers.iter().chain(self.tables.values()).flatten();
        let bytes: u64 = files.filter_map(|(_, file)| Some(file.metadata().ok()?.len())).sum();
        query::MEMORY_LIMIT.min(8 * bytes)
    }

    fn run(&self, job: &Job) -> Result<()> {
        let encoding = &LegacyEncoding::new(self.encoding.as_deref());
        let named = |shards| named(shards, encoding);
        let source = QuerySource {
            query: &self.query,
            answers: self.answers.iter().map(named).collect(),
            tables: self.tables.iter().map(|(name, files)| (&**name, named(files))).collect(),
            min_types: &self.min_types,
            encoding,
        };
        json::write(&job.out.join(SUMMARY), &query::execute(&source, job.out)?)
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        let results = (0..self.answers.len()).map(|group| artifact.part(&result_folder(group)));
        Ok((json::read(&artifact.path(SUMMARY))?, results.collect()))
    }
}

fn named<'a>(shards: &'a Shards, encoding: &'a LegacyEncoding) -> Vec<NamedFile<'a>> {
    shards
        .iter()
        .map(|(name, path)| NamedFile { name, content: DataFile::new(path, encoding) })
        .collect()
}
