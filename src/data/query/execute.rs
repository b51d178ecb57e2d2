//! Runs a query on each group of files in turn.

use std::fs;
use std::path::Path;

use anyhow::{Error, Result};
use serde::{Deserialize, Serialize};

use super::duckdb;
use super::placeholders::{Placeholders, Questions};
use super::repeatable::require_repeatable;
use super::row_counts::RowCounts;
use super::schema::{ColumnTypes, Schema};
use super::staging::{NamedFile, StagedRows, require_distinct_names, stage};
use crate::data::formats::ResultColumns;
use crate::data::io::query_result::{NOTE_COLUMN, ROW_COLUMN, ROWS, SOURCE_MAP, WARNING_COLUMN};
use crate::data::io::{Cell, ColumnSpec, HeaderFinder, LegacyEncoding, mentions, read_rows};
use crate::error::bad_input;
use crate::json;

/// The name of the view of the answers.
pub const ANSWERS: &str = "answers";

pub struct QuerySource<'a> {
    pub query: &'a str,
    /// The files of `path`, or those of each of `train`, `val` and `test`.
    pub answers: Vec<Vec<NamedFile<'a>>>,
    /// Set if the last of `answers` holds candidates, which lack the columns of the answer: the
    /// result's columns that describe a question.
    pub question_columns: Option<&'a [String]>,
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
        stage(files, &mut schema, &finder, &[], view_path(views.len()))?;
        notes.extend(absent_columns(&schema, query));
        views.push(name);
    }
    let paths = source.answers.iter().flatten().map(|file| file.content);
    let schema = Schema::infer(paths, &finder, source.min_types.clone())?;
    if source.question_columns.is_none() {
        notes.extend(absent_columns(&schema, query));
    }

    let names = Vec::from_iter(schema.columns.iter().map(|column| &*column.name));
    // A saved model's query is part of it, and cannot be put right any more.
    if source.min_types.is_empty() {
        require_repeatable(query, &names)?;
        source.answers.iter().try_for_each(|files| require_distinct_names(files, query))?;
    }

    let mut columns = ResultColumns::new(names.into_iter());
    let mut runner = Runner { query, views, scratch: scratch.path(), finder, schema };
    let mut counts = RowCounts::default();
    for (group, files) in source.answers.iter().enumerate() {
        let result = out.join(result_folder(group));
        let outcome = match source.question_columns.filter(|_| group + 1 == source.answers.len()) {
            None => runner.run(files, &[], &result)?,
            Some(question_columns) => {
                let (input, input_result) = (&source.answers[0], out.join(result_folder(0)));
                let placeholders =
                    Placeholders::find(input, &input_result, &mut runner.schema, &runner.finder)?;
                let outcome =
                    runner.run_on_candidates(files, &placeholders, question_columns, &result)?;
                runner.require_row_by_row(
                    [input, files],
                    &placeholders,
                    question_columns,
                    (&outcome, &result),
                )?;
                outcome
            }
        };
        columns.add(outcome.columns);
        counts.add(outcome.staged.rows, &result)?;
        for (column, lines) in [(NOTE_COLUMN, &mut notes), (WARNING_COLUMN, &mut warnings)] {
            if mentions(query, column) {
                add_messages(&result, column, lines)?;
            }
        }
    }
    notes.extend(counts.note());
    let (types, encoding) = (runner.schema.types(), source.encoding.name());
    Ok(QuerySummary { columns, types, notes, warnings, encoding })
}

/// Runs a query whose views, other than the answers, are already in `scratch`.
struct Runner<'a> {
    query: &'a str,
    views: Vec<&'a str>,
    scratch: &'a Path,
    finder: HeaderFinder<'a>,
    schema: Schema,
}

struct Outcome {
    staged: StagedRows,
    /// As [`duckdb::run_query`] returns them.
    columns: Vec<(String, u64)>,
}

impl Runner<'_> {
    /// Writes the result for the answers in `files` into the folder `result`.
    fn run(
        &mut self,
        files: &[NamedFile],
        placeholders: &[Cell<'static>],
        result: &Path,
    ) -> Result<Outcome> {
        let view = self.scratch.join(duckdb::view_file(0));
        let staged = stage(files, &mut self.schema, &self.finder, placeholders, view)?;
        let columns = duckdb::run_query(self.query, &self.views, self.scratch)
            .map_err(|error| explain_types(error, &self.schema))?;
        fs::create_dir_all(result)?;
        fs::rename(self.scratch.join(ROWS), result.join(ROWS))?;
        json::write(&result.join(SOURCE_MAP), &staged.source_map)?;
        Ok(Outcome { staged, columns })
    }

    /// Fails if other placeholders would make the candidates other questions.
    fn run_on_candidates(
        &mut self,
        files: &[NamedFile],
        placeholders: &Placeholders,
        question_columns: &[String],
        result: &Path,
    ) -> Result<Outcome> {
        let outcome = self.run(files, &placeholders.values(&[]), result)?;
        let questions = Questions::read(result, question_columns)?;
        let trial = self.scratch.join("trial");
        let changes_questions = |runner: &mut Self, varied: &[usize]| -> Result<bool> {
            runner.run(files, &placeholders.values(varied), &trial)?;
            Ok(questions.difference(&Questions::read(&trial, question_columns)?, 0).is_some())
        };
        let (varying, constant): (Vec<usize>, Vec<usize>) =
            outcome.staged.absent.iter().partition(|&&place| placeholders.varies(place));
        let missing = |name: &str| {
            let file = files[0].content.path.display();
            bad_input!(
                "{file} has no column `{name}`, which `data.query` needs to describe a question"
            )
        };
        if !varying.is_empty() && changes_questions(self, &varying)? {
            for place in varying {
                if changes_questions(self, &[place])? {
                    return Err(missing(&self.schema.columns[place].name));
                }
            }
        }
        // These get a made-up value, on which a query may fail, so each is tried alone.
        for place in constant {
            let name = self.schema.columns[place].name.clone();
            let is_used = mentions(self.query, &name) || question_columns.contains(&name);
            if is_used && changes_questions(self, &[place]).unwrap_or(false) {
                return Err(missing(&name));
            }
        }
        Ok(outcome)
    }

    /// Fails if the candidates would be other questions after the input than they are `alone`.
    fn require_row_by_row(
        &mut self,
        [input, candidates]: [&[NamedFile]; 2],
        placeholders: &Placeholders,
        question_columns: &[String],
        (outcome, alone): (&Outcome, &Path),
    ) -> Result<()> {
        let selects = self.query.to_lowercase().matches("select").count();
        if selects < 2
            && !["over", "group", "distinct"].iter().any(|word| mentions(self.query, word))
        {
            return Ok(());
        }
        let trial = self.scratch.join("trial");
        let both = self.run(&[input, candidates].concat(), &placeholders.values(&[]), &trial)?;
        let [alone, together] =
            [alone, &trial].map(|result| Questions::read(result, question_columns));
        let (alone, together) = (alone?, together?);
        let offset = match outcome.columns.iter().any(|(name, _)| name == ROW_COLUMN) {
            true => (both.staged.rows - outcome.staged.rows) as u32,
            false => together.len().saturating_sub(alone.len()),
        };
        alone.difference(&together, offset).map_or(Ok(()), |column| {
            Err(bad_input!(
                "`data.query` computes `{}` across rows, so it would be wrong for candidates; add \
                 that column to the input and to the candidates, and give a query that selects it \
                 with --set data.query=SQL",
                question_columns[column]
            ))
        })
    }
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
