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
use super::times::TimeColumn;
use super::wide::Matrix;
use crate::config::OneOrMany;
use crate::data::formats::advice;
use crate::data::formats::mapping::Mapping;
use crate::data::formats::reader::{ColumnNames, FormatReader};
use crate::data::io::layout::TRUE_PROBABILITIES;
use crate::data::io::{Cell, ColumnSpec, DataFile, SourceRow, read_rows};
use crate::data::options::{SplitName, TimeUnit};
use crate::data::raw::{Interner, RawTable, SortKey, SplitHint};
use crate::dataset::ABSENT;
use crate::error::{bad_input, require};

pub struct TableReader<'a> {
    specs: Vec<ColumnSpec<'a>>,
    indices: ColumnIndices,
    concepts: ConceptReader<'a>,
    order: DateColumn<SortKey>,
    clock: TimeColumn<'a>,
    answered: TimeColumn<'a>,
    extras: Vec<ExtraColumn<'a>>,
    groups: Vec<ExtraColumn<'a>>,
    after: AfterColumns<'a>,
    choices: Option<ChoiceReader>,
    quizzes: Interner,
    /// The number of rows read so far from each source, including those left out.
    rows_read: BTreeMap<Option<SplitName>, u32>,
    has_candidates: bool,
    /// The heading under which a wide matrix was found to have its learners' ids.
    matrix_ids: Option<String>,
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
            clock: add_column(mapping.clock()),
            answered: add_column(mapping.answered.as_ref().filter(|_| mapping.time.is_some())),
            feedback: add_column(mapping.feedback.as_ref()),
            location: add_column(mapping.location.as_ref()),
            week: add_column(mapping.week.as_ref()),
        };
        let mut extras = Vec::new();
        extras.extend(
            indices
                .location
                .map(|column| ExtraColumn::new("location", column, ColumnType::Categorical)),
        );
        extras.extend(
            indices.week.map(|column| ExtraColumn::new("week", column, ColumnType::Numeric)),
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
        let group = |name: &'a String| {
            Some(ExtraColumn::new(name, add_column(Some(name))?, ColumnType::Categorical))
        };
        let groups = mapping.groups.iter().flat_map(|names| &names.0).filter_map(group).collect();
        let after = AfterColumns::new(mapping.after_columns().collect(), &mut specs);
        let choices =
            mapping.has_picks().then(|| ChoiceReader::new(nota_last, mapping.all_options.clone()));
        let concepts = ConceptReader::new(mapping);
        let times = |name: Option<&'a String>| {
            TimeColumn::new(name.map_or("", String::as_str), mapping.day_first)
        };
        Self {
            specs,
            indices,
            concepts,
            order: DateColumn::new(mapping.day_first),
            clock: times(mapping.clock()),
            answered: times(mapping.answered.as_ref()),
            extras,
            groups,
            after,
            choices,
            quizzes: Interner::default(),
            rows_read: BTreeMap::new(),
            has_candidates: false,
            matrix_ids: None,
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
        if let Some(column) = indices.clock {
            self.clock.push(row, column)?;
        }
        if self.mapping.time.is_some() && self.mapping.answered.is_some() {
            // A candidate's own time is a placeholder.
            self.answered
                .push(row, indices.answered.or(indices.clock).expect("there is a time"))?;
        }
        if let Some(column) = indices.item {
            let item = row.read(column, |cell| table.item_id(cell))?;
            table.columns.item.to_mut().push(item);
        }

        let columns = &mut table.columns;
        columns.concept.to_mut().push(concept);
        if let Some(column) = indices.quiz {
            let quiz = row.cell(column).id().unwrap_or_default();
            table.notes.count(quiz.is_empty().into(), "{} [row has|rows have] no quiz");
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
        self.extras.iter_mut().chain(&mut self.groups).try_for_each(|extra| extra.push(row))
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

    fn read(
        &mut self,
        file: DataFile,
        split: Option<SplitName>,
        table: &mut RawTable,
    ) -> Result<()> {
        let (specs, mapping) = (self.specs.clone(), self.mapping);
        let mut number = self.rows_read.get(&split).copied().unwrap_or(0);
        if mapping.wide == Some(true) {
            let ignored = mapping.ignore.as_ref().map_or(&[][..], |names| &names.0);
            let matrix = Matrix::inspect(file, &specs, ignored)?;
            number = matrix.read(file, &specs, number, |row, at| self.push(row, at, table))?;
            self.matrix_ids = matrix.ids;
        } else {
            let parallel = [self.indices.concept, self.indices.outcome()];
            let result = read_rows(file, &specs, |row| {
                let source_row = row.queried.map_or(number, |row| row.source_row.unwrap_or(ABSENT));
                number += 1;
                for_each_answer(row, parallel, |answer| self.push(answer, source_row, table))
            });
            result.map_err(|error| {
                advice::suggest_datashop(error, file.path, mapping.learner.as_deref())
            })?;
        }
        self.rows_read.insert(split, number);
        Ok(())
    }

    fn read_candidates(
        &mut self,
        file: DataFile,
        names: ColumnNames,
        table: &mut RawTable,
    ) -> Result<()> {
        self.has_candidates = true;
        let mut specs = self.specs.clone();
        for column in self.indices.take_answer_columns().chain(self.after.indices()) {
            specs[column].required = false;
        }
        if names == ColumnNames::Own {
            for (role, column) in self.indices.question_roles() {
                specs[column].names = vec![role];
            }
            if let (Some(column), None) = (self.indices.clock, &self.mapping.time) {
                specs[column].names.push("answered");
            }
            // Under a Q-matrix, each item is its own concept until the matrix is read.
            if self.mapping.concept == self.mapping.item {
                specs[self.indices.concept].names = vec!["item"];
            }
        }
        let mut number = 0;
        let result = read_rows(file, &specs, |row| {
            number += 1;
            self.push(row, number - 1, table)
        });
        result.map_err(|error| match names {
            ColumnNames::Own => bad_input!("{error:#}\n{}", advice::CANDIDATES_SKIP_QUERY),
            ColumnNames::Mapped => error,
        })
    }

    fn finish(
        self: Box<Self>,
        table: &mut RawTable,
        time_unit: &mut Option<TimeUnit>,
    ) -> Result<Option<Mapping>> {
        let day_first = self.clock.dates.day_first().or(self.order.day_first());
        let answered = self.answered.finish(table, &mut time_unit.clone())?;
        let (order, time) = (self.order.finish()?, self.clock.finish(table, time_unit)?);
        self.after.finish(table);
        if let (Some(name), None, false) =
            (&self.mapping.answered, &self.mapping.duration, answered.is_empty())
        {
            let durations = answered.iter().zip(&time).map(|(end, start)| (end - start) as f32);
            table.add_after(name, &Vec::from_iter(durations));
        }
        table.order =
            if order.is_empty() { time.iter().map(|&time| time.into()).collect() } else { order };
        table.columns.time.to_mut().extend(time);
        let separator = self.concepts.finish(table);
        let mut mapping = Mapping { split: None, groups: None, separator, ..self.mapping.clone() };
        mapping.day_first = day_first.or(mapping.day_first);
        mapping.learner = self.matrix_ids.or(mapping.learner);
        if let Some(choices) = self.choices {
            mapping.all_options = choices.finish(table)?;
        }
        self.extras.into_iter().try_for_each(|extra| extra.finish(table))?;
        table.groups = self.groups.into_iter().map(ExtraColumn::into_groups).collect();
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
