//! Reads the rows of a table through a mapping.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};

use super::after::AfterColumns;
use super::choices::ChoiceReader;
use super::concepts::ConceptReader;
use super::dates::DateColumn;
use super::extras::{ColumnType, ExtraColumn};
use super::indices::ColumnIndices;
use super::lists::for_each_answer;
use crate::config::OneOrMany;
use crate::data::formats::advice;
use crate::data::formats::mapping::Mapping;
use crate::data::formats::reader::FormatReader;
use crate::data::io::layout::TRUE_PROBABILITIES;
use crate::data::io::{Cell, ColumnSpec, SourceRow, read_rows};
use crate::data::options::SplitName;
use crate::data::raw::{Interner, RawTable, SortKey, SplitHint};
use crate::dataset::ABSENT;
use crate::error::require;

pub struct TableReader<'a> {
    specs: Vec<ColumnSpec<'a>>,
    indices: ColumnIndices,
    concepts: ConceptReader<'a>,
    order: DateColumn<SortKey>,
    time: DateColumn<f64>,
    extras: Vec<ExtraColumn<'a>>,
    after: AfterColumns<'a>,
    choices: Option<ChoiceReader>,
    quizzes: Interner,
    /// The number of rows read so far from each source, including those left out.
    rows_read: BTreeMap<Option<SplitName>, u32>,
    has_candidates: bool,
    mapping: &'a Mapping,
}

impl<'a> TableReader<'a> {
    /// With `nota_last`, the last option is read as "None of the Above" (NOTA), whatever its text.
    pub fn with_nota_last(mapping: &'a Mapping, nota_last: bool) -> Self {
        let mut specs = vec![ColumnSpec::optional(TRUE_PROBABILITIES)];
        let mut add_column = |name: Option<&'a String>| {
            specs.push(ColumnSpec::required(name?));
            Some(specs.len() - 1)
        };
        let indices = ColumnIndices {
            truth: 0,
            learner: add_column(mapping.learner.as_ref()).expect("the mapping was checked"),
            concept: add_column(mapping.concept.as_ref()).expect("the mapping was checked"),
            correct: add_column(mapping.correct.as_ref()),
            answer: add_column(mapping.answer.as_ref()),
            label: add_column(mapping.label.as_ref()),
            order: add_column(mapping.order.as_ref()),
            item: add_column(mapping.item.as_ref()),
            options: add_column(mapping.options.as_ref()),
            key: add_column(mapping.key.as_ref()),
            split: add_column(mapping.split.as_ref()),
            quiz: add_column(mapping.quiz.as_ref()),
            time: add_column(mapping.time.as_ref()),
            feedback: add_column(mapping.feedback.as_ref()),
        };
        let mut extras = Vec::new();
        extras.extend(
            add_column(mapping.location.as_ref())
                .map(|column| ExtraColumn::new("location", column, ColumnType::Categorical)),
        );
        extras.extend(
            add_column(mapping.week.as_ref())
                .map(|column| ExtraColumn::new("week", column, ColumnType::Numeric)),
        );
        for (names, column_type) in [
            (&mapping.extra, ColumnType::Inferred),
            (&mapping.numeric, ColumnType::Numeric),
            (&mapping.categorical, ColumnType::Categorical),
        ] {
            for name in names.iter().flat_map(|names| &names.0) {
                extras.extend(
                    add_column(Some(name))
                        .map(|column| ExtraColumn::new(name, column, column_type)),
                );
            }
        }
        let after = AfterColumns::new(mapping.after_columns(), &mut specs);
        let choices =
            mapping.has_picks().then(|| ChoiceReader::new(nota_last, mapping.all_options.clone()));
        let concepts = ConceptReader::new(mapping);
        let (order, time) = (DateColumn::new(), DateColumn::new());
        Self {
            specs,
            indices,
            concepts,
            order,
            time,
            extras,
            after,
            choices,
            quizzes: Interner::default(),
            rows_read: BTreeMap::new(),
            has_candidates: false,
            mapping,
        }
    }

    fn push(&mut self, row: &SourceRow, number: u32, table: &mut RawTable) -> Result<()> {
        let Self { indices, quizzes, .. } = self;
        let Some(concept) = self.concepts.read(row, indices, table)? else { return Ok(()) };
        let learner = row.read(indices.learner, |cell| table.learner_id(cell))?;
        table.learner.push(learner);
        table.source_rows.push(number);
        table.split_hints.push(
            indices
                .split
                .map_or(Ok(SplitHint::Unassigned), |column| row.read(column, SplitHint::parse))?,
        );
        if let Some(column) = indices.order {
            self.order.push(row, column, SortKey::parse)?;
        }
        if let Some(column) = indices.time {
            self.time.push(row, column, |cell| cell.timestamp())?;
        }
        if let Some(column) = indices.item {
            let item = row.read(column, |cell| table.item_id(cell))?;
            table.columns.item.to_mut().push(item);
        }

        let columns = &mut table.columns;
        columns.concept.to_mut().push(concept);
        if let Some(column) = indices.quiz {
            let quiz = row.cell(column).id().unwrap_or_default();
            table.warnings.count(quiz.is_empty().into(), "{} rows have no quiz");
            columns.quiz.to_mut().push(quizzes.id(&quiz));
        }
        if let Some(column) = indices.feedback {
            columns.feedback.to_mut().push(row.read(column, Cell::flag)?.into());
        }
        if let Some(column) = indices.correct {
            let advise = |problem| format!("{problem}; {}", advice::bad_outcome(row, column));
            let correct = row.read(column, |cell| cell.flag().map_err(advise))?;
            columns.correct.to_mut().push(correct.into());
        }
        if let Some(choices) = &mut self.choices {
            choices.push(row, indices, concept, table)?;
        }
        if self.has_candidates {
            self.push_placeholders(table);
        } else {
            self.after.push(row, table)?;
        }
        self.extras.iter_mut().try_for_each(|extra| extra.push(row))
    }

    /// Fills the columns of a candidate that only an answer has.
    fn push_placeholders(&self, RawTable { columns, .. }: &mut RawTable) {
        columns.correct.to_mut().extend(self.mapping.correct.as_ref().map(|_| 1));
        columns.feedback.to_mut().extend(self.mapping.feedback.as_ref().map(|_| 1));
        columns.after.to_mut().extend(self.after.indices().map(|_| f32::NAN));
    }
}

impl<'a> FormatReader<'a> for TableReader<'a> {
    fn default_columns() -> Option<Mapping> {
        Some(Mapping::default())
    }

    fn new(columns: &'a Mapping) -> Self {
        Self::with_nota_last(columns, false)
    }

    fn read(&mut self, path: &Path, split: Option<SplitName>, table: &mut RawTable) -> Result<()> {
        let specs = std::mem::take(&mut self.specs);
        let mut number = self.rows_read.get(&split).copied().unwrap_or(0);
        let parallel = [self.indices.concept, self.indices.outcome()];
        let result = read_rows(path, &specs, |row| {
            let source_row = row.queried.map_or(number, |row| row.source_row.unwrap_or(ABSENT));
            number += 1;
            for_each_answer(row, parallel, |answer| self.push(answer, source_row, table))
        });
        self.rows_read.insert(split, number);
        self.specs = specs;
        result
            .map_err(|error| advice::suggest_datashop(error, path, self.mapping.learner.as_deref()))
    }

    fn read_candidates(&mut self, path: &Path, table: &mut RawTable) -> Result<()> {
        self.has_candidates = true;
        let mut specs = self.specs.clone();
        for column in self.indices.take_answer_columns().chain(self.after.indices()) {
            specs[column].required = false;
        }
        let mut number = 0;
        read_rows(path, &specs, |row| {
            let source_row = row.queried.map_or(number, |row| row.source_row.unwrap_or(ABSENT));
            number += 1;
            self.push(row, source_row, table)
        })
    }

    fn finish(self: Box<Self>, table: &mut RawTable) -> Result<Option<Mapping>> {
        let (order, time) = (self.order.finish()?, self.time.finish()?);
        table.order =
            if order.is_empty() { time.iter().map(|&time| time.into()).collect() } else { order };
        table.columns.time.to_mut().extend(time);
        let separator = self.concepts.finish(table);
        let mut mapping = Mapping { split: None, separator, ..self.mapping.clone() };
        if let Some(choices) = self.choices {
            mapping.all_options = choices.finish(table)?;
        }
        self.after.finish(table);
        self.extras.into_iter().try_for_each(|extra| extra.finish(table))?;
        for name in mapping.extra.take().into_iter().flat_map(|names| names.0) {
            let list = if table.layout.numbers.contains(&name) {
                &mut mapping.numeric
            } else {
                &mut mapping.categorical
            };
            list.get_or_insert(OneOrMany(Vec::new())).0.push(name);
        }
        let (truths, options) = (table.columns.truth.len(), table.columns.options.len());
        if self.has_candidates && truths > 0 && truths != options {
            table.columns.truth = vec![f32::NAN; options].into();
            return Ok(Some(mapping));
        }
        require!(
            truths == 0 || truths == options,
            "simulated and real answers are mixed: only some rows have `{TRUE_PROBABILITIES}`"
        );
        Ok(Some(mapping))
    }
}

/// Checks that a file has the mapping's columns, without reading past its first row.
pub fn check_columns(path: &Path, mapping: &Mapping) -> Result<()> {
    let mut has_rows = false;
    let result = read_rows(path, &TableReader::new(mapping).specs, |_| {
        has_rows = true;
        bail!("stop after the first row")
    });
    if has_rows {
        Ok(())
    } else {
        result.map_err(|error| advice::suggest_datashop(error, path, mapping.learner.as_deref()))
    }
}
