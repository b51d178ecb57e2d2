//! Passes a data set's files through its query.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;

use super::location::DataLocation;
use crate::data::query::{ColumnTypes, NamedFile, duckdb_version};
use crate::data::{DataConfig, PrepareOptions, SplitName, layout};
use crate::engine::{Engine, Input};
use crate::error::bad_input;
use crate::steps::query::{Query, Shards};

/// A file, or a query's result, with its split if the config gives one.
type SplitInput = (Option<SplitName>, Input);

pub(super) struct QueryPlan {
    query: String,
    has_mapping_file: bool,
    /// The local files of each further table.
    pub tables: BTreeMap<String, Vec<PathBuf>>,
    /// Set if the query is a saved model's, whose `columns` are complete already.
    pub trained_types: Option<ColumnTypes>,
}

pub(super) struct QueryOutput {
    pub results: Vec<SplitInput>,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    /// All that the query read, for the results' provenance.
    pub files: Vec<Input>,
    pub inputs: QueryInputs,
}

/// What is needed to run the query on other answers.
pub struct QueryInputs {
    pub query: String,
    pub tables: BTreeMap<String, Shards>,
    pub types: ColumnTypes,
}

impl QueryPlan {
    /// Finds the tables' files, if there is a query.
    pub fn locate(engine: &Engine, config: &DataConfig) -> Result<Option<Self>> {
        let Some(query) = config.query.clone() else { return Ok(None) };
        let mut tables = BTreeMap::new();
        for (name, path) in config.tables.iter().flatten() {
            let location = DataLocation::list(engine, path)?;
            let shards = layout::shards(&location.name, &location.files)?;
            tables.insert(name.clone(), location.fetch(engine, &shards)?);
        }
        Ok(Some(Self {
            query,
            has_mapping_file: config.mapping.is_some(),
            tables,
            trained_types: None,
        }))
    }

    /// Runs the query on each split's files, and completes `options` from its result.
    pub fn run(
        self,
        engine: &Engine,
        answers: &[SplitInput],
        options: &mut PrepareOptions,
    ) -> Result<QueryOutput> {
        let PrepareOptions { columns, settings, .. } = options;
        let groups = Vec::from_iter(answers.chunk_by(|a, b| a.0 == b.0));
        let answer =
            |(_, file): &SplitInput| Ok((NamedFile::name_for(&self.query, file)?, file.clone()));
        let shards = |group: &&[SplitInput]| group.iter().map(answer).collect::<Result<Shards>>();
        let answers = groups.iter().map(shards).collect::<Result<_>>()?;
        let table = |(name, paths): (String, Vec<PathBuf>)| {
            let shards = paths.iter().map(|path| engine.input(path).map(named));
            Ok((name, shards.collect::<Result<_>>()?))
        };
        let is_saved = self.trained_types.is_some();
        let step = Query {
            query: self.query,
            duckdb_version: duckdb_version()?,
            answers,
            tables: self.tables.into_iter().map(table).collect::<Result<_>>()?,
            min_types: self.trained_types.unwrap_or_default(),
            encoding: settings.encoding.clone(),
        };
        let (summary, results) = engine.run(&step, "answers")?;
        settings.encoding = summary.encoding;
        if !is_saved {
            summary.columns.fill(columns, &step.query)?;
        }
        summary.columns.check(columns, self.has_mapping_file).map_err(|error| {
            let notes =
                summary.notes.iter().chain(&summary.warnings).map(|note| format!("\nNote: {note}"));
            bad_input!("{error:#}{}", String::from_iter(notes))
        })?;

        let mut files = Vec::new();
        for shards in step.answers.iter().chain(step.tables.values()) {
            files.extend(provenance(engine, shards)?);
        }
        Ok(QueryOutput {
            results: groups.iter().map(|group| group[0].0).zip(results).collect(),
            notes: summary.notes,
            warnings: summary.warnings,
            files,
            inputs: QueryInputs { query: step.query, tables: step.tables, types: summary.types },
        })
    }
}

fn named(file: Input) -> (String, Input) {
    (file.file_name().unwrap_or_default().to_string_lossy().into_owned(), file)
}

/// The files or, where there are too many to list in a report, their folders.
fn provenance(engine: &Engine, shards: &Shards) -> Result<Vec<Input>> {
    const MAX_LISTED: usize = 100;
    if shards.len() <= MAX_LISTED {
        return Ok(shards.iter().map(|(_, file)| file.clone()).collect());
    }
    let folders = BTreeSet::from_iter(shards.iter().filter_map(|(_, file)| file.parent()));
    folders.into_iter().map(|folder| engine.input(folder)).collect()
}
