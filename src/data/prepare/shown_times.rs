//! Turns the times of answers into times at which the questions were shown.

use cb_runtime::reading::{LastAnswer, shown_time};

use super::histories::LearnerRows;
use crate::data::options::TimeUnit;
use crate::data::raw::RawTable;

/// The durations of the answers, as one of the table's `after` columns.
#[derive(Clone, Copy)]
pub struct Durations {
    pub column: usize,
    pub unit: TimeUnit,
}

impl Durations {
    /// The longest unit in which the answers fit between each other, and take a plausible time.
    pub fn infer(table: &RawTable, histories: &[LearnerRows], column: usize) -> Option<Self> {
        /// Of a typical answer, in seconds. A longer one is plausible if it fills its pause.
        const PLAUSIBLE: std::ops::Range<f64> = 0.1..600.0;
        let time = &table.columns.time;
        TimeUnit::OF_CLOCKS.map(|unit| Self { column, unit }).into_iter().find(|durations| {
            let with_pause =
                |(before, row)| Some((durations.seconds(table, row)?, time[row] - time[before]));
            let rows = Vec::from_iter(
                histories.iter().flat_map(LearnerRows::pairs).filter_map(with_pause),
            );
            let share = |holds: fn(f64, f64) -> bool| {
                rows.iter().filter(|&&(taken, pause)| holds(taken, pause)).count() as f64
                    / rows.len() as f64
            };
            // The clock may count whole seconds.
            share(|taken, pause| taken <= pause + 1.0) >= 0.9
                && share(|taken, _| taken >= PLAUSIBLE.start) >= 0.5
                && share(|taken, pause| taken < PLAUSIBLE.end || taken > pause / 10.0) >= 0.5
        })
    }

    fn seconds(self, table: &RawTable, row: usize) -> Option<f64> {
        let value = table.columns.after[row * table.layout.after.len() + self.column];
        (value >= 0.0).then(|| self.unit.to_seconds(value.into()))
    }
}

/// The time at which each row was shown, given that the table has when it was answered.
pub fn derive(
    table: &RawTable,
    histories: &[LearnerRows],
    durations: Option<Durations>,
) -> Vec<f64> {
    let (answered, mut shown) = (&table.columns.time, table.columns.time.to_vec());
    for history in histories {
        let mut last = None;
        for row in history.rows.iter().map(|&row| row as usize) {
            let is_answer = row < table.answers();
            let taken =
                durations.and_then(|it| if is_answer { it.seconds(table, row) } else { Some(0.0) });
            shown[row] = shown_time(answered[row], taken, last);
            if is_answer {
                last = Some(LastAnswer { shown: shown[row], answered: answered[row] });
            }
        }
    }
    shown
}
