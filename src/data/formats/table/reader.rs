//! Reads the rows of a table through a mapping.

use std::path::Path;

use anyhow::{Result, bail};

use super::after::AfterColumns;
use super::choices::ChoiceReader;
use super::extras::{ColumnType, ExtraColumn};
use super::indices::ColumnIndices;
use crate::config::OneOrMany;
use crate::data::formats::mapping::{Mapping, WithoutConcept};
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
    extras: Vec<ExtraColumn<'a>>,
    after: AfterColumns<'a>,
    choices: Option<ChoiceReader>,
    quizzes: Interner,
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
        Self { specs, indices, extras, after, choices, quizzes: Interner::default(), mapping }
    }

    fn push(&mut self, row: &SourceRow, table: &mut RawTable) -> Result<()> {
        let Self { indices, quizzes, .. } = self;
        let concept = match (self.mapping.without_concept, row.cell(indices.concept)) {
            (Some(WithoutConcept::Drop), cell) if cell.is_missing() => {
                table.warnings.count(1, "{} rows have no concept, and are left out");
                return Ok(());
            }
            (Some(WithoutConcept::Keep), cell) if cell.is_missing() => {
                table
                    .warnings
                    .count(1, "{} rows have no concept, and are given one shared concept");
                table.labels.id("(no concept)")
            }
            (None, Cell::Empty) => {
                let problem =
                    "the cell is empty; `columns.without_concept` can drop or keep such rows";
                return Err(row.error(indices.concept, problem));
            }
            _ => table.joint_concept(row.read(indices.concept, Cell::names)?),
        };
        if [indices.learner, indices.concept].iter().any(|&column| row.cell(column).is_missing())
            && self.mapping.without_concept.is_none()
        {
            table.warnings.count(
                1,
                "{} rows have NA or similar as learner or concept, which is read as a name",
            );
        }
        table.learner.push(table.learners.id(&row.read(indices.learner, Cell::name)?));
        table.split_hints.push(
            indices
                .split
                .map_or(Ok(SplitHint::Unassigned), |column| row.read(column, SplitHint::parse))?,
        );
        if let Some(column) = indices.order {
            table.order.push(row.read(column, SortKey::parse)?);
        }

        let columns = &mut table.columns;
        columns.concept.to_mut().push(concept);
        if let Some(column) = indices.item {
            let item = if row.cell(column).is_empty() {
                table.warnings.count(1, "{} rows have no item");
                ABSENT
            } else {
                table.items.id(&row.read(column, Cell::name)?)
            };
            columns.item.to_mut().push(item);
        }
        if let Some(column) = indices.quiz {
            columns.quiz.to_mut().push(quizzes.id(&row.cell(column).name().unwrap_or_default()));
        }
        if let Some(column) = indices.time {
            columns.time.to_mut().push(row.read(column, Cell::timestamp)?);
        }
        if let Some(column) = indices.feedback {
            columns.feedback.to_mut().push(row.read(column, Cell::flag)?.into());
        }
        if let Some(column) = indices.correct {
            columns.correct.to_mut().push(row.read(column, Cell::flag)?.into());
        }
        if let Some(choices) = &mut self.choices {
            choices.push(row, indices, concept, table)?;
        }
        self.after.push(row, table)?;
        self.extras.iter_mut().try_for_each(|extra| extra.push(row))
    }
}

impl<'a> FormatReader<'a> for TableReader<'a> {
    fn default_columns() -> Option<Mapping> {
        Some(Mapping::default())
    }

    fn new(columns: &'a Mapping) -> Self {
        Self::with_nota_last(columns, false)
    }

    fn read(&mut self, path: &Path, _: Option<SplitName>, table: &mut RawTable) -> Result<()> {
        let specs = std::mem::take(&mut self.specs);
        let result = read_rows(path, &specs, |row| self.push(row, table));
        self.specs = specs;
        result
    }

    fn finish(self: Box<Self>, table: &mut RawTable) -> Result<Option<Mapping>> {
        let mut mapping = Mapping { split: None, ..self.mapping.clone() };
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
        let truths = table.columns.truth.len();
        require!(
            truths == 0 || truths == table.columns.options.len(),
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
    if has_rows { Ok(()) } else { result }
}
