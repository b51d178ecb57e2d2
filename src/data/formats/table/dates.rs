//! Dates such as 3/13/2021, whose order of month and day only the whole column can show.

use anyhow::{Error, Result};
use jiff::civil::{Date, Time};
use jiff::tz::Offset;

use crate::data::formats::advice;
use crate::data::io::{Cell, SourceRow};

const AMBIGUOUS: &str = "the order of its day, month and year is ambiguous; if the year is last, \
                         set `data.columns.day_first` to true or false";
const ADVICE: &str = "write dates as 2024-03-31";

#[derive(Clone, Copy, PartialEq)]
enum First {
    Month,
    Day,
}

/// A column of numbers or dates.
pub struct DateColumn<T> {
    values: Vec<T>,
    first: Option<First>,
    /// The order to take if no row shows it.
    given: Option<First>,
    /// The rows that can be read both ways, with their day-first reading.
    day_first: Vec<(usize, f64)>,
    /// The error for the first such row, reported if no other row settles the order.
    ambiguity: Option<Error>,
}

impl<T: From<f64>> DateColumn<T> {
    pub fn new(day_first: Option<bool>) -> Self {
        let given = day_first.map(|day_first| if day_first { First::Day } else { First::Month });
        Self { values: Vec::new(), first: None, given, day_first: Vec::new(), ambiguity: None }
    }

    /// `parse` reads the cells that have only one reading: numbers and ISO dates.
    pub fn push(
        &mut self,
        row: &SourceRow,
        column: usize,
        parse: fn(&Cell) -> Result<T, String>,
    ) -> Result<()> {
        let value = match (parse(row.cell(column)), row.cell(column)) {
            (Err(problem), Cell::Text(text)) => match self.read(text, row, column)? {
                Some(seconds) => seconds.into(),
                None if row.cell(column).is_missing() => {
                    return Err(advice::missing_value(row, column, &problem));
                }
                None => {
                    let advice = advice::date_format(row, column, "%d %B %Y %H:%M");
                    return Err(row.error(column, &format!("{problem}; {ADVICE}, or {advice}")));
                }
            },
            (Err(problem), Cell::Empty) => {
                return Err(advice::missing_value(row, column, &problem));
            }
            (parsed, _) => row.read(column, |_| parsed)?,
        };
        self.values.push(value);
        Ok(())
    }

    fn read(&mut self, text: &str, row: &SourceRow, column: usize) -> Result<Option<f64>> {
        let error = |problem: &str| {
            let advice = advice::date_format(row, column, "%m/%d/%Y %H:%M");
            row.error(column, &format!("found `{text}`, and {problem}; {ADVICE}, or {advice}"))
        };
        let Some(date) = YearLast::parse(text) else { return Ok(None) };
        let (first, seconds) = match (date.seconds(First::Month), date.seconds(First::Day)) {
            (None, None) => return Ok(None),
            (Some(month_first), Some(day_first)) => {
                if month_first != day_first {
                    self.day_first.push((self.values.len(), day_first));
                    self.ambiguity.get_or_insert_with(|| error(AMBIGUOUS));
                }
                return Ok(Some(month_first));
            }
            (Some(seconds), None) => (First::Month, seconds),
            // 21/03/13 may also start with its year.
            (None, Some(_)) if date.has_short_year && self.given != Some(First::Day) => {
                return Err(error(AMBIGUOUS));
            }
            (None, Some(seconds)) => (First::Day, seconds),
        };
        if *self.first.get_or_insert(first) != first {
            return Err(error("earlier rows have day and month the other way round"));
        }
        Ok(Some(seconds))
    }

    /// Whether the dates start with the day, if any has shown it.
    pub fn day_first(&self) -> Option<bool> {
        self.first.map(|first| first == First::Day)
    }

    pub fn finish(mut self) -> Result<Vec<T>> {
        match self.first.or(self.given) {
            None => self.ambiguity.map_or(Ok(()), Err)?,
            Some(First::Month) => {}
            Some(First::Day) => {
                self.day_first.into_iter().for_each(|(row, day)| self.values[row] = day.into());
            }
        }
        Ok(self.values)
    }
}

/// A date that ends in its year, and optionally a time of day.
struct YearLast {
    parts: [i8; 2],
    year: i16,
    has_short_year: bool,
    time: Time,
}

impl YearLast {
    fn parse(text: &str) -> Option<Self> {
        const TIMES: [&str; 4] = ["%H:%M", "%H:%M:%S%.f", "%I:%M %p", "%I:%M:%S %p"];
        let (date, time) = text.split_once(' ').unwrap_or((text, "0:00"));
        let [a, b, year] = Vec::from_iter(date.split(['/', '.', '-']))[..] else { return None };
        let has_short_year = year.len() == 2;
        let format = if has_short_year { "%y" } else { "%Y" };
        Some(Self {
            parts: [a.parse().ok()?, b.parse().ok()?],
            year: jiff::fmt::strtime::parse(format, year).ok()?.year()?,
            has_short_year,
            time: TIMES.iter().find_map(|format| Time::strptime(format, time.trim()).ok())?,
        })
    }

    fn seconds(&self, first: First) -> Option<f64> {
        let [a, b] = self.parts;
        let (month, day) = if first == First::Month { (a, b) } else { (b, a) };
        let moment = Date::new(self.year, month, day).ok()?.to_datetime(self.time);
        Some(Offset::UTC.to_timestamp(moment).ok()?.as_duration().as_secs_f64())
    }
}
