//! Reads files that have one row an answer.

mod choices;
mod extras;

use std::path::Path;

use anyhow::{Result, bail};

use self::choices::Choices;
use self::extras::{Extra, Sort};
use super::config::SplitName;
use super::file::{Cell, Row, Wanted, read_rows};
use super::interner::Interner;
use super::mapping::{Mapping, WithoutConcept};
use super::sheet::{Given, Order, Sheet};
use crate::config::OneOrMany;
use crate::dataset::ABSENT;
use crate::error::require;

/// The column in which the simulator records each option's true probability.
pub const TRUTH: &str = "simulated_probabilities";

/// Where each mapped column stands among a row's cells.
struct Slots {
    learner: usize,
    concept: usize,
    correct: Option<usize>,
    answer: Option<usize>,
    label: Option<usize>,
    order: Option<usize>,
    item: Option<usize>,
    options: Option<usize>,
    key: Option<usize>,
    split: Option<usize>,
    quiz: Option<usize>,
    time: Option<usize>,
    feedback: Option<usize>,
    truth: usize,
}

pub struct TableReader<'a> {
    wanted: Vec<Wanted<'a>>,
    slots: Slots,
    extras: Vec<Extra<'a>>,
    choices: Option<Choices>,
    quizzes: Interner,
    mapping: &'a Mapping,
}

impl<'a> TableReader<'a> {
    /// With `nota_last`, the last option means "None of the Above" however it is spelled.
    pub fn new(mapping: &'a Mapping, nota_last: bool) -> Self {
        let mut wanted = vec![Wanted::optional(TRUTH)];
        let mut want = |name: Option<&'a String>| {
            wanted.push(Wanted::required(name?));
            Some(wanted.len() - 1)
        };
        let slots = Slots {
            truth: 0,
            learner: want(mapping.learner.as_ref()).expect("the mapping was checked"),
            concept: want(mapping.concept.as_ref()).expect("the mapping was checked"),
            correct: want(mapping.correct.as_ref()),
            answer: want(mapping.answer.as_ref()),
            label: want(mapping.label.as_ref()),
            order: want(mapping.order.as_ref()),
            item: want(mapping.item.as_ref()),
            options: want(mapping.options.as_ref()),
            key: want(mapping.key.as_ref()),
            split: want(mapping.split.as_ref()),
            quiz: want(mapping.quiz.as_ref()),
            time: want(mapping.time.as_ref()),
            feedback: want(mapping.feedback.as_ref()),
        };
        let mut extras = Vec::new();
        extras.extend(
            want(mapping.location.as_ref())
                .map(|slot| Extra::new("location", slot, Sort::Category)),
        );
        extras
            .extend(want(mapping.week.as_ref()).map(|slot| Extra::new("week", slot, Sort::Number)));
        for (names, sort) in [
            (&mapping.extra, Sort::Either),
            (&mapping.numeric, Sort::Number),
            (&mapping.categorical, Sort::Category),
        ] {
            for name in names.iter().flat_map(|names| &names.0) {
                extras.extend(want(Some(name)).map(|slot| Extra::new(name, slot, sort)));
            }
        }
        let choices =
            mapping.has_picks().then(|| Choices::new(nota_last, mapping.all_options.clone()));
        Self { wanted, slots, extras, choices, quizzes: Interner::default(), mapping }
    }

    pub fn read(&mut self, path: &Path, sheet: &mut Sheet) -> Result<()> {
        let wanted = std::mem::take(&mut self.wanted);
        let outcome = read_rows(path, &wanted, |row| self.push(row, sheet));
        self.wanted = wanted;
        outcome
    }

    pub fn check(&self, path: &Path) -> Result<()> {
        let mut has_rows = false;
        let outcome = read_rows(path, &self.wanted, |_| {
            has_rows = true;
            bail!("one row is enough")
        });
        if has_rows { Ok(()) } else { outcome }
    }

    fn push(&mut self, row: &Row, sheet: &mut Sheet) -> Result<()> {
        let Self { slots, quizzes, .. } = self;
        let concept = match (self.mapping.without_concept, row.cell(slots.concept)) {
            (Some(WithoutConcept::Drop), cell) if cell.is_missing() => {
                sheet.warnings.count(1, "{} rows have no concept, and are left out");
                return Ok(());
            }
            (Some(WithoutConcept::Keep), cell) if cell.is_missing() => {
                sheet.warnings.count(1, "{} rows have no concept, and are given one together");
                sheet.labels.id("(no concept)")
            }
            (None, Cell::Empty) => {
                let problem =
                    "the cell is empty; `columns.without_concept` can drop or keep such rows";
                return Err(row.error(slots.concept, problem));
            }
            _ => sheet.joint_concept(row.read(slots.concept, Cell::names)?),
        };
        if [slots.learner, slots.concept].iter().any(|&slot| row.cell(slot).is_missing())
            && self.mapping.without_concept.is_none()
        {
            sheet.warnings.count(
                1,
                "{} rows have NA or the like as learner or concept, which is taken for a name",
            );
        }
        sheet.learner.push(sheet.learners.id(&row.read(slots.learner, Cell::name)?));
        sheet.given.push(slots.split.map_or(Ok(Given::Nothing), |slot| row.read(slot, given))?);
        if let Some(slot) = slots.order {
            sheet.order.push(row.read(slot, order)?);
        }

        let columns = &mut sheet.columns;
        columns.concept.to_mut().push(concept);
        if let Some(slot) = slots.item {
            let item = if row.cell(slot).is_empty() {
                sheet.warnings.count(1, "{} rows have no item");
                ABSENT
            } else {
                sheet.items.id(&row.read(slot, Cell::name)?)
            };
            columns.item.to_mut().push(item);
        }
        if let Some(slot) = slots.quiz {
            columns.quiz.to_mut().push(quizzes.id(&row.cell(slot).name().unwrap_or_default()));
        }
        if let Some(slot) = slots.time {
            columns.time.to_mut().push(row.read(slot, Cell::moment)?);
        }
        if let Some(slot) = slots.feedback {
            columns.feedback.to_mut().push(row.read(slot, Cell::flag)?.into());
        }
        if let Some(slot) = slots.correct {
            columns.correct.to_mut().push(row.read(slot, Cell::flag)?.into());
        }
        if let Some(choices) = &mut self.choices {
            choices.push(row, slots, concept, sheet)?;
        }
        self.extras.iter_mut().try_for_each(|extra| extra.push(row))
    }

    /// Completes the columns that depend on all the rows.
    pub fn finish(self, sheet: &mut Sheet) -> Result<()> {
        let mut mapping = Mapping { split: None, ..self.mapping.clone() };
        if let Some(choices) = self.choices {
            mapping.all_options = choices.finish(sheet)?;
        }
        self.extras.into_iter().try_for_each(|extra| extra.finish(sheet))?;
        for name in mapping.extra.take().into_iter().flat_map(|names| names.0) {
            let list = if sheet.layout.numbers.contains(&name) {
                &mut mapping.numeric
            } else {
                &mut mapping.categorical
            };
            list.get_or_insert(OneOrMany(Vec::new())).0.push(name);
        }
        sheet.mapping = Some(mapping);
        let truths = sheet.columns.truth.len();
        require!(
            truths == 0 || truths == sheet.columns.options.len(),
            "simulated and real answers are mixed: only some rows have `{TRUTH}`"
        );
        Ok(())
    }
}

fn order(cell: &Cell) -> Result<Order, String> {
    let moment = cell.moment()?;
    let loses_digits = moment.abs() >= 2_f64.powi(53);
    Ok(if loses_digits { cell.integer()?.into() } else { Order(moment, 0) })
}

/// Reads a split's name, or a fold's number as pyKT writes it.
pub fn given(cell: &Cell) -> Result<Given, String> {
    let name = cell.name()?;
    match (SplitName::named(&name), cell.integer()) {
        (Some(role), _) => Ok(Given::SplitName(role)),
        (_, Ok(-1)) => Ok(Given::SplitName(SplitName::Test)),
        (_, Ok(fold @ 0..=0xffff)) => Ok(Given::Fold(fold as u16)),
        _ => Err(format!("expected train, val, test or a fold's number, found `{name}`")),
    }
}
