//! When a question was shown.

use serde::{Deserialize, Serialize};

use super::values::Cells;
use crate::error::Result;

/// Without its duration, a pause counts only in whole steps of this many seconds.
const STEP: f64 = 20.0 * 60.0;
/// In seconds, this is the year 5138. In milliseconds it is 1973.
const MAX_SECONDS: f64 = 1e11;

/// What the training data's times were.
#[derive(Serialize, Deserialize)]
pub enum Clock {
    Shown,
    /// They tell how long the answer took, so a model gets the [`shown_time`] in their place.
    Answered(Option<Durations>),
}

/// The durations of the answers, as one of the `after` columns.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Durations {
    pub column: usize,
    pub units_per_second: f64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct LastAnswer {
    pub shown: f64,
    pub answered: f64,
}

/// The time at which a question was shown, given when it was answered and the seconds `taken`.
///
/// Without a duration that is the time of the answer before, plus any break in whole steps. The
/// steps change at 30, 50 and 70 minutes and so on, which no regular schedule lands on.
pub fn shown_time(answered: f64, taken: Option<f64>, last: Option<LastAnswer>) -> f64 {
    let steps = |start: f64| ((answered - start) / STEP - 0.5).floor();
    match (taken, last) {
        (Some(taken), _) => (answered - taken).max(last.map_or(f64::MIN, |last| last.shown)),
        (None, Some(last)) => last.answered + STEP * steps(last.answered).max(0.0),
        (None, None) => STEP * steps(0.0),
    }
}

pub(super) fn seconds(row: Cells, column: &str) -> Result<f64> {
    let cell = row.required(column)?;
    match cell.parse_number("seconds, which for a date count from 1970")? {
        time if time.abs() < MAX_SECONDS => Ok(time),
        _ => Err(cell.error("expected seconds, and this is too large; is it in milliseconds?")),
    }
}

impl Clock {
    /// `after` has the values of those columns, if the row is an answer.
    pub(super) fn read(
        &self,
        row: Cells,
        after: Option<&[f32]>,
        last: Option<LastAnswer>,
    ) -> Result<LastAnswer> {
        let Self::Answered(durations) = self else {
            return seconds(row, "time").map(|time| LastAnswer { shown: time, answered: time });
        };
        // Where a duration is taken off, it matters which of the two times an answer has.
        let has_answered = match durations {
            Some(_) => {
                after.is_some()
                    || (row.present("time").is_none() && row.present("answered").is_some())
            }
            None => row.present("answered").is_some(),
        };
        let answered = seconds(row, if has_answered { "answered" } else { "time" })?;
        let taken = durations.and_then(|Durations { column, units_per_second }| {
            let duration = after.map_or(Some(0.0), |values| values.get(column).copied())?;
            (duration >= 0.0).then(|| f64::from(duration) / units_per_second)
        });
        Ok(LastAnswer { shown: shown_time(answered, taken, last), answered })
    }
}
