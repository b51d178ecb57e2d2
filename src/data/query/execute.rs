//! Runs a query on each group of files in turn.

use std::fs;
use std::path::Path;

use anyhow::{Error, Result};
use serde::{Deserialize, Serialize};

use super::duckdb;
use super::row_counts::RowCounts;
use super::schema::{ColumnTypes, Schema};
use super::staging::{AbsentColumns, NamedFile, same_names_warning, stage};
use crate::data::formats::ResultColumns;
use crate::data::io::query_result::{ROWS, SOURCE_MAP, WARNING_COLUMN};
use crate::data::io::{Cell, ColumnSpec, HeaderFinder, mentions, read_rows};
use crate::error::bad_input;
use crate::json;

/// The name of the view of the answers.
pub const ANSWERS: &str = "answers";

pub struct QuerySource<'a> {
    pub query: &'a str,
    /// The files of `path`, or those of each of `train`, `val` and `test`.
    pub answers: Vec<Vec<NamedFile<'a>>>,
    /// Whether the last of `answers` holds candidates, which lack the columns of the answer.
    pub has_candidates: bool,
    pub tables: Vec<(&'a str, Vec<NamedFile<'a>>)>,
    /// The types that the answers' columns have at least: those that a model was trained with.
    pub min_types: &'a ColumnTypes,
}

#[derive(Serialize, Deserialize)]
pub struct QuerySummary {
    pub columns: ResultColumns,
    /// The types of the columns of `answers`.
    pub types: ColumnTypes,
    pub warnings: Vec<String>,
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

    let (mut views, mut warnings) = (vec![ANSWERS], Vec::new());
    for (name, files) in &source.tables {
        let paths = files.iter().map(|file| file.path);
        let mut schema = Schema::infer(paths, &finder, ColumnTypes::new())?;
        stage(files, &mut schema, &finder, AbsentColumns::Null, view_path(views.len()))?;
        warnings.extend(absent_columns(&schema, query));
        views.push(name);
    }
    let paths = source.answers.iter().flatten().map(|file| file.path);
    let mut schema = Schema::infer(paths, &finder, source.min_types.clone())?;
    if !source.has_candidates {
        warnings.extend(absent_columns(&schema, query));
    }

    let mut columns = ResultColumns::new(schema.columns.iter().map(|column| &*column.name));
    let mut counts = RowCounts::default();
    for (group, files) in source.answers.iter().enumerate() {
        let are_candidates = source.has_candidates && group + 1 == source.answers.len();
        let absent = if are_candidates { AbsentColumns::Example } else { AbsentColumns::Null };
        let staged = stage(files, &mut schema, &finder, absent, view_path(0))?;
        if are_candidates {
            warnings.extend(candidate_warnings(query, &staged.filled));
        }
        let outcome = duckdb::run_query(query, &views, scratch.path());
        columns.add(outcome.map_err(|error| explain_types(error, &schema))?);
        let result = out.join(result_folder(group));
        fs::create_dir(&result)?;
        fs::rename(scratch.path().join(ROWS), result.join(ROWS))?;
        json::write(&result.join(SOURCE_MAP), &staged.source_map)?;
        counts.add(staged.rows, &result)?;
        warnings.extend(same_names_warning(files, query));
        if mentions(query, WARNING_COLUMN) {
            warnings.extend(own_warnings(&result)?);
        }
    }
    warnings.extend(counts.warnings(query));
    Ok(QuerySummary { columns, types: schema.types(), warnings })
}

/// What a query may do differently to candidates, whose columns `filled` hold placeholders.
fn candidate_warnings(query: &str, filled: &[String]) -> impl Iterator<Item = String> + use<> {
    let read = Vec::from_iter(filled.iter().filter(|name| mentions(query, name)).cloned());
    let placeholders = (!read.is_empty()).then(|| {
        format!(
            "the candidates lack `{}`, so `data.query` reads a value from the input there; that is \
             harmless only in a column of the answer",
            read.join("`, `")
        )
    });
    let across_rows = ["over", "group", "distinct"].into_iter().find(|word| mentions(query, word));
    placeholders.into_iter().chain(across_rows.map(|word| {
        format!(
            "`data.query` runs on the candidates apart from the input, so what its `{word}` \
             computes across rows may differ from a next question's"
        )
    }))
}

/// The first few different lines of the column `_warning`, in the folder `result`.
fn own_warnings(result: &Path) -> Result<Vec<String>> {
    const MAX_WARNINGS: usize = 20;
    let mut warnings = Vec::<String>::new();
    read_rows(result, &[ColumnSpec::optional(WARNING_COLUMN)], |row| {
        if row.cell(0).is_empty() {
            return Ok(());
        }
        for line in row.read(0, Cell::name)?.lines() {
            if warnings.len() < MAX_WARNINGS && !warnings.iter().any(|known| known == line) {
                warnings.push(line.to_owned());
            }
        }
        Ok(())
    })?;
    Ok(warnings)
}

/// A warning for each column that the query names and only some of the files have.
fn absent_columns(schema: &Schema, query: &str) -> impl Iterator<Item = String> {
    let partial = schema.columns.iter().filter(|column| column.files < schema.files);
    partial.filter(|column| mentions(query, &column.name)).map(|column| {
        let (files, name) = (schema.files - column.files, &column.name);
        format!("{files} files have no column `{name}`, so it is null in their rows")
    })
}

/// Adds to an error about text why each column that it quotes is text.
fn explain_types(error: Error, schema: &Schema) -> Error {
    let message = error.to_string();
    let quoted = schema.columns.iter().filter(|column| mentions(&message, &column.name));
    let reasons = Vec::from_iter(quoted.filter_map(|column| column.why_text.as_deref()));
    if reasons.is_empty() || !message.contains("VARCHAR") {
        return error;
    }
    bad_input!("{message}\n{}", reasons.join("\n"))
}
