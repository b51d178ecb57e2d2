//! Runs a query on each group of files in turn.

use std::fs;
use std::path::Path;

use anyhow::{Error, Result};
use serde::{Deserialize, Serialize};

use super::duckdb;
use super::repeatable::require_repeatable;
use super::row_counts::RowCounts;
use super::schema::{ColumnTypes, Schema};
use super::staging::{NamedFile, require_distinct_names, stage};
use crate::data::formats::ResultColumns;
use crate::data::io::query_result::{NOTE_COLUMN, ROWS, SOURCE_MAP, WARNING_COLUMN};
use crate::data::io::{Cell, ColumnSpec, HeaderFinder, LegacyEncoding, mentions, read_rows};
use crate::error::{bad_input, its_columns};
use crate::json;
use crate::plural::counted;

/// The name of the view of the answers.
pub const ANSWERS: &str = "answers";

pub struct QuerySource<'a> {
    pub query: &'a str,
    /// The files of `path`, or those of each of `train`, `val` and `test`.
    pub answers: Vec<Vec<NamedFile<'a>>>,
    pub tables: Vec<(&'a str, Vec<NamedFile<'a>>)>,
    /// The types that the answers' columns have at least: those that a model was trained with.
    pub min_types: &'a ColumnTypes,
    pub encoding: &'a LegacyEncoding,
}

#[derive(Serialize, Deserialize)]
pub struct QuerySummary {
    pub columns: ResultColumns,
    /// The types of the columns of `answers`.
    pub types: ColumnTypes,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    /// That of the files which are not UTF-8, if there are any.
    pub encoding: Option<String>,
}

/// The subfolder with the result for the group of files with this index.
pub fn result_folder(group: usize) -> String {
    format!("result-{group}")
}

/// Writes a [`result_folder`] into `out` for each group of answers.
pub fn execute(source: &QuerySource, out: &Path) -> Result<QuerySummary> {
    let query = source.query;
    duckdb::check_syntax(query)?;
    let (scratch, finder) = (tempfile::tempdir_in(out)?, HeaderFinder::new(query));
    let view_path = |view| scratch.path().join(duckdb::view_file(view));

    let (mut views, mut notes, mut warnings) = (vec![ANSWERS], Vec::new(), Vec::new());
    for (name, files) in &source.tables {
        let paths = files.iter().map(|file| file.content);
        let mut schema = Schema::infer(paths, &finder, ColumnTypes::new())?;
        stage(files, &mut schema, &finder, view_path(views.len()))?;
        notes.extend(absent_columns(&schema, query));
        views.push(name);
    }
    let paths = source.answers.iter().flatten().map(|file| file.content);
    let mut schema = Schema::infer(paths, &finder, source.min_types.clone())?;
    notes.extend(absent_columns(&schema, query));

    let names = Vec::from_iter(schema.columns.iter().map(|column| &*column.name));
    // A saved model's query is part of it, and cannot be put right any more.
    if source.min_types.is_empty() {
        require_repeatable(query, &names)?;
        source.answers.iter().try_for_each(|files| require_distinct_names(files, query))?;
    }

    let mut columns = ResultColumns::new(names.into_iter());
    let mut counts = RowCounts::default();
    for (group, files) in source.answers.iter().enumerate() {
        let staged = stage(files, &mut schema, &finder, view_path(0))?;
        let outcome = duckdb::run_query(query, &views, scratch.path());
        columns.add(outcome.map_err(|error| explain(error, &schema))?);
        let result = out.join(result_folder(group));
        fs::create_dir_all(&result)?;
        fs::rename(scratch.path().join(ROWS), result.join(ROWS))?;
        json::write(&result.join(SOURCE_MAP), &staged.source_map)?;
        counts.add(staged.rows, &result)?;
        for (column, lines) in [(NOTE_COLUMN, &mut notes), (WARNING_COLUMN, &mut warnings)] {
            if mentions(query, column) {
                add_messages(&result, column, lines)?;
            }
        }
    }
    notes.extend(counts.note());
    let (types, encoding) = (schema.types(), source.encoding.name());
    Ok(QuerySummary { columns, types, notes, warnings, encoding })
}

/// Adds the first few new lines of a `column` in the folder `result`.
fn add_messages(result: &Path, column: &str, messages: &mut Vec<String>) -> Result<()> {
    const MAX_MESSAGES: usize = 20;
    read_rows(result, &[ColumnSpec::optional(column)], |row| {
        if row.cell(0).is_empty() {
            return Ok(());
        }
        for line in row.read(0, Cell::name)?.lines() {
            if messages.len() < MAX_MESSAGES && !messages.iter().any(|known| known == line) {
                messages.push(line.to_owned());
            }
        }
        Ok(())
    })
}

/// A note for each column that the query names and only some of the files have.
fn absent_columns(schema: &Schema, query: &str) -> impl Iterator<Item = String> {
    let partial = schema.columns.iter().filter(|column| column.files < schema.files);
    partial.filter(|column| mentions(query, &column.name)).map(|column| {
        let (files, name) = (schema.files - column.files, &column.name);
        counted(
            files,
            &format!(
                "{{}} [file has|files have] no column `{name}`, so it is null in [its|their] rows"
            ),
        )
    })
}

/// Adds the columns to an error about a missing one, and to one about text why each column that it
/// quotes is text.
fn explain(error: Error, schema: &Schema) -> Error {
    let message = error.to_string();
    if message.contains("Referenced column") {
        let names = Vec::from_iter(schema.columns.iter().map(|column| column.name.clone()));
        return bad_input!("{message}\nThe query reads `{ANSWERS}`; {}", its_columns(&names));
    }
    let quoted = schema.columns.iter().filter(|column| mentions(&message, &column.name));
    let reasons = Vec::from_iter(quoted.filter_map(|column| column.why_text.as_deref()));
    if reasons.is_empty() || !message.contains("VARCHAR") {
        return error;
    }
    bad_input!("{message}\n{}", reasons.join("\n"))
}
