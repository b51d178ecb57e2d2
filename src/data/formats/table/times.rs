//! A column of times, whose numbers only all the rows together can give a unit.

use std::ops::Range;

use anyhow::Result;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use rayon::slice::ParallelSliceMut;

use super::dates::DateColumn;
use crate::data::io::{SourceRow, Typing};
use crate::data::options::TimeUnit;
use crate::data::raw::RawTable;
use crate::error::bad_input;

/// From 1990 to 2100, in seconds since 1970. No two units overlap in it.
const PLAUSIBLE_DATES: Range<f64> = 631_152_000.0..4_102_444_800.0;
/// The number that spreadsheets give to the first day of 1970.
const SPREADSHEET_EPOCH: f64 = 25_569.0;
/// Usual pauses between answers, in seconds. In any smaller unit, nobody answers so fast.
const USUAL_PAUSES: Range<f64> = 1.0..2000.0;

pub struct TimeColumn<'a> {
    name: &'a str,
    pub dates: DateColumn<f64>,
    /// For each row, whether it has a number. A date is in seconds already.
    is_number: Vec<bool>,
}

/// How numbers stand for times.
#[derive(Clone, Copy)]
enum Scale {
    /// From any start. This is also how dates since 1970 are counted.
    Count(TimeUnit),
    SpreadsheetDays,
    /// Such as 20240331 or 20240331140500.
    Digits,
}

impl<'a> TimeColumn<'a> {
    pub fn new(name: &'a str, day_first: Option<bool>) -> Self {
        Self { name, dates: DateColumn::new(day_first), is_number: Vec::new() }
    }

    pub fn push(&mut self, row: &SourceRow, column: usize) -> Result<()> {
        let has_unit = matches!(row.columns[column].typing, Typing::Timestamp | Typing::Seconds);
        self.is_number.push(!has_unit && row.cell(column).number().is_ok());
        self.dates.push(row, column, |cell| cell.timestamp())
    }

    /// The times of the table's last rows, in seconds. `unit` becomes what another file needs to be
    /// read alike: nothing, if the numbers are dates.
    pub fn finish(self, table: &mut RawTable, unit: &mut Option<TimeUnit>) -> Result<Vec<f64>> {
        let mut times = self.dates.finish()?;
        let first = table.rows().saturating_sub(times.len());
        let learners = &table.learner[first..];
        let answers = table.answers().saturating_sub(first).min(times.len());
        let (given, mut relative) = (*unit, (answers == 0).then_some(TimeUnit::S));

        for (rows, are_answers) in [(0..answers, true), (answers..times.len(), false)] {
            let rows = Vec::from_iter(rows.filter(|&row| self.is_number[row]));
            let numbers = || rows.iter().map(|&row| times[row]);
            let Some(example) = numbers().next() else { continue };
            let dated = Scale::of_dates(numbers);
            let by_pace = || {
                let stamps = rows.iter().map(|&row| (learners[row], times[row]));
                is_paced_in_seconds(stamps.collect()).then_some(TimeUnit::S)
            };
            let scale = match (given, dated) {
                (Some(TimeUnit::Days), Some(Scale::SpreadsheetDays)) => dated,
                (Some(unit), _) => Some(Scale::Count(unit)),
                (None, _) if are_answers => dated.or_else(|| by_pace().map(Scale::Count)),
                (None, _) if answers == 0 => dated.or(relative.map(Scale::Count)),
                (None, _) => relative.map(Scale::Count).or(dated),
            };
            let scale = scale.ok_or_else(|| {
                bad_input!(
                    "the numbers in `{}`, such as {example}, are not all dates from 1990 to 2100 in \
                     one unit; set `data.time_unit` to s, ms, us, ns or days, or if they only order \
                     the answers, give the column as `data.columns.order`",
                    self.name
                )
            })?;
            let is_dated =
                dated.is_some_and(|dated| dated.seconds(example) == scale.seconds(example));
            if let (Scale::Count(counted), false) = (scale, is_dated) {
                relative = Some(counted);
            }
            if are_answers {
                *unit = relative;
            }
            if given.is_none() && !(is_dated && matches!(scale, Scale::Count(TimeUnit::S))) {
                table.notes.add(&format!("`{}` is read as {}", self.name, scale.describe()));
            }
            rows.iter().for_each(|&row| times[row] = scale.seconds(times[row]).unwrap_or_default());
        }
        Ok(times)
    }
}

impl Scale {
    /// The scale in which all the numbers are plausible dates.
    fn of_dates<I: Iterator<Item = f64>>(numbers: impl Fn() -> I) -> Option<Self> {
        let counts = TimeUnit::OF_CLOCKS.map(Self::Count);
        counts.into_iter().chain([Self::SpreadsheetDays, Self::Digits]).find(|scale| {
            numbers().all(|it| scale.seconds(it).is_some_and(|it| PLAUSIBLE_DATES.contains(&it)))
        })
    }

    fn seconds(self, number: f64) -> Option<f64> {
        match self {
            Self::Count(unit) => Some(unit.to_seconds(number)),
            Self::SpreadsheetDays => Some(TimeUnit::Days.to_seconds(number - SPREADSHEET_EPOCH)),
            Self::Digits => {
                let digits = number.to_string();
                let digits =
                    [8, 12, 14].contains(&digits.len()).then(|| format!("{digits:0<14}"))?;
                let moment = DateTime::strptime("%Y%m%d%H%M%S", digits).ok()?;
                Some(Offset::UTC.to_timestamp(moment).ok()?.as_second() as f64)
            }
        }
    }

    fn describe(self) -> &'static str {
        match self {
            Self::Count(unit) => unit.plural(),
            Self::SpreadsheetDays => "a spreadsheet's days",
            Self::Digits => "dates written like 20240331",
        }
    }
}

/// Whether the median pause between a learner's times is a usual number of seconds, or there is none.
fn is_paced_in_seconds(mut stamps: Vec<(u32, f64)>) -> bool {
    // A date in a smaller unit, among the others, shows that the units are mixed.
    if stamps.iter().any(|(_, time)| *time >= PLAUSIBLE_DATES.end) {
        return false;
    }
    stamps.par_sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let pairs = stamps.windows(2).filter(|pair| pair[0].0 == pair[1].0 && pair[0].1 < pair[1].1);
    let mut pauses = Vec::from_iter(pairs.map(|pair| pair[1].1 - pair[0].1));
    let middle = pauses.len() / 2;
    pauses.is_empty()
        || USUAL_PAUSES.contains(pauses.select_nth_unstable_by(middle, f64::total_cmp).1)
}
