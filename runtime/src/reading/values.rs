//! Converts a row's values to names, numbers and flags.

use std::borrow::Cow;

use super::names::{means_missing, normalize_id};
use crate::error::{Error, Result};
use crate::row::{MAX_EXACT, Row, Value};

/// A state keeps the names that training never saw, so they are bounded.
const MAX_NAME_BYTES: usize = 4096;
/// The most options or concepts of one question.
const MAX_NAMES: usize = 1000;

/// A column's value in one row.
#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    column: &'a str,
    value: &'a Value,
}

/// A row, to be read column by column.
#[derive(Clone, Copy)]
pub(super) struct Cells<'a>(pub &'a Row);

impl<'a> Cells<'a> {
    /// `None` if the row lacks the column.
    pub fn cell(self, column: &'a str) -> Option<Cell<'a>> {
        Some(Cell { column, value: self.0.0.get(column)? })
    }

    /// `None` also if the value is missing.
    pub fn present(self, column: &'a str) -> Option<Cell<'a>> {
        self.cell(column).filter(|cell| !cell.is_missing())
    }

    /// A column whose value may be missing. The row must say so, or a typo would change a prediction.
    pub fn nullable(self, column: &'a str) -> Result<Cell<'a>> {
        let problem = "the model reads this column; give null where it has no value";
        self.cell(column).ok_or_else(|| Error::in_column(column, problem))
    }

    pub fn required(self, column: &'a str) -> Result<Cell<'a>> {
        self.present(column).ok_or_else(|| Error::in_column(column, "the model needs a value"))
    }
}

impl<'a> Cell<'a> {
    pub fn error(self, problem: impl Into<String>) -> Error {
        Error::in_column(self.column, problem)
    }

    fn expected<T>(self, expectation: &str) -> Result<T> {
        let found = match self.value {
            Value::Missing => "null".into(),
            Value::Flag(flag) => flag.to_string(),
            Value::Number(number) => format!("{number:?}"),
            Value::Text(text) => format!("`{text:.60}`"),
            Value::List(_) => "a list".into(),
            Value::Other => "a value of another type".into(),
        };
        Err(self.error(format!("expected {expectation}, found {found}")))
    }

    pub fn is_missing(self) -> bool {
        match self.value {
            Value::Missing => true,
            Value::Text(text) => text.trim().is_empty() || means_missing(text.trim()),
            Value::List(values) => values.is_empty(),
            Value::Flag(_) | Value::Number(_) | Value::Other => false,
        }
    }

    /// Empty for null.
    pub fn name(self) -> Result<Cow<'a, str>> {
        match self.value {
            Value::Missing => Ok("".into()),
            Value::Flag(flag) => Ok(flag.to_string().into()),
            Value::Number(number) if number.abs() <= MAX_EXACT as f64 => {
                Ok(number.to_string().into())
            }
            Value::Number(_) => self.expected("text, since so large a number has lost digits"),
            Value::Text(text) => self.part(text),
            Value::List(_) | Value::Other => self.expected("text or a number"),
        }
    }

    fn part(self, text: &'a str) -> Result<Cow<'a, str>> {
        match text.len() <= MAX_NAME_BYTES {
            true => Ok(normalize_id(text.trim()).into()),
            false => Err(self.error(format!("a name may have up to {MAX_NAME_BYTES} bytes"))),
        }
    }

    /// A list, or text joined by `separator`.
    pub fn names(self, separator: &str) -> Result<Vec<Cow<'a, str>>> {
        let names: Result<Vec<_>> = match self.value {
            Value::List(values) => values
                .iter()
                .take(MAX_NAMES + 1)
                .map(|value| Self { value, ..self }.name())
                .collect(),
            Value::Text(text) => {
                text.split(separator).take(MAX_NAMES + 1).map(|it| self.part(it)).collect()
            }
            _ => Ok(vec![self.name()?]),
        };
        match names? {
            names if names.len() > MAX_NAMES => {
                Err(self.error(format!("a list may have up to {MAX_NAMES} names")))
            }
            names => Ok(names),
        }
    }

    pub fn number(self) -> Result<f64> {
        self.parse_number("a number")
    }

    pub fn parse_number(self, expectation: &str) -> Result<f64> {
        let number = match self.value {
            Value::Flag(flag) => Some(f64::from(*flag)),
            Value::Number(number) => Some(*number),
            Value::Text(text) => text.trim().parse().ok(),
            Value::Missing | Value::List(_) | Value::Other => None,
        };
        number.filter(|number| number.is_finite()).map_or_else(|| self.expected(expectation), Ok)
    }

    /// A model's input, which is NaN where it is missing.
    pub fn input(self) -> Result<f32> {
        if self.is_missing() { Ok(f32::NAN) } else { Ok(self.number()?.clamp(-1e30, 1e30) as f32) }
    }

    pub fn flag(self) -> Result<bool> {
        match (self.number(), self.value) {
            (Ok(1.0), _) => Ok(true),
            (Ok(0.0), _) => Ok(false),
            (_, Value::Text(text)) if text.eq_ignore_ascii_case("true") => Ok(true),
            (_, Value::Text(text)) if text.eq_ignore_ascii_case("false") => Ok(false),
            _ => self.expected("1 or 0, or true or false"),
        }
    }

    pub fn vector(self, width: usize) -> Result<Vec<f32>> {
        let Value::List(values) = self.value else { return self.expected("a list of numbers") };
        if values.len() != width {
            return Err(self.error(format!("expected {width} numbers, found {}", values.len())));
        }
        let number = |value| Ok(Self { value, ..self }.number()?.clamp(-1e30, 1e30) as f32);
        values.iter().map(number).collect()
    }
}
