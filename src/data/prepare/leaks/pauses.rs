//! Finds a `time` that is when each question was answered, and not when it was shown.
//!
//! Right and wrong answers take different times. A row's response time is part of the pause after
//! it if `time` is when questions were shown, and otherwise of the pause before it, which models see.

use super::baseline::{Baseline, quantile_bins, shifted};
use super::leak::{Finding, LeakKind};
use crate::data::prepare::histories::LearnerRows;
use crate::data::raw::RawTable;

/// A longer pause, in seconds, is a break in which the learner may really forget.
const MAX_PAUSE: f64 = 600.0;
/// On real logs the pause before a question removes up to 0.5% of the log loss, and one that holds
/// the response time 4% or more.
const MIN_GAIN: f64 = 0.01;

/// `column` is the name of the times.
pub fn find(table: &RawTable, histories: &[LearnerRows], column: &str) -> Option<Finding> {
    let baseline = Baseline::fit(table, histories, false);
    let previous = &baseline.scopes[0].previous;
    let time = |at: usize| table.columns.time[baseline.rows[at]];
    let pause = |(at, before): (usize, &Option<u32>)| {
        let pause = before.map(|before| time(at) - time(before as usize));
        pause.filter(|pause| (0.0..=MAX_PAUSE).contains(pause)).unwrap_or(f64::NAN)
    };
    let pauses = Vec::from_iter(previous.iter().enumerate().map(pause));
    let before = quantile_bins(&pauses);
    // Whether there was a break, and a learner's pace, are known in either case.
    let has_pause = Vec::from_iter(before.iter().map(|&bin| bin.min(1)));
    let control = baseline.gain(&shifted(&before, previous)).max(baseline.gain(&has_pause));
    baseline.is_evident(baseline.gain(&before) - control, MIN_GAIN).then(|| {
        let what = "is the time of the answer: the pause before a row tells whether it is right";
        Finding::in_column(LeakKind::AnswerTime, column, table.answers(), what)
    })
}
