//! Finds the columns that put a learner's answers in order.

use std::collections::BTreeMap;
use std::iter::zip;

use jiff::civil::{Date, Time};

use super::draft::Draft;
use super::roles::{ANSWERED, DURATION, ORDER, Role, TIME};
use super::sample::Column;
use crate::data::io::Cell;

const SPELLED_DATES: [&str; 5] = ["%d %B %Y", "%d %b %Y", "%B %d, %Y", "%b %d, %Y", "%d-%b-%Y"];
const CLOCKS: [&str; 4] = ["%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p"];

pub fn add(draft: &mut Draft, learner: Option<&Column>) {
    if let Some(duration) = draft.take(&DURATION) {
        draft.set(&DURATION, duration);
    }
    // A date of birth belongs to the learner. So may the day of a test, but it has times of day.
    let has_clock = draft.only(is_clock).is_some();
    let is_time = |column: &Column| {
        (has_dates(column) || spelled_format(column).is_some())
            && (has_clock || learner.is_none_or(|learner| !column.belongs_to(learner)))
    };
    let mut clock = None;
    for role in [ANSWERED, TIME] {
        if let Some(column) = role.matches(&draft.free).find(|column| is_time(column)) {
            add_time(draft, &role, column);
            clock = Some(column);
        }
    }
    if clock.is_none() {
        clock = draft.only(|it| (it.is_typed_as_date || it.range().is_none()) && is_time(it));
        clock.inspect(|column| add_time(draft, &TIME, column));
    }

    let Some(learner) = learner else { return };
    // A number that starts again in each quiz is no order.
    let is_order = |column: &&Column| column.pairs_with(learner) == column.cells.len();
    if let Some(order) = ORDER.matches(&draft.free).find(is_order) {
        draft.set(&ORDER, order);
    } else if clock.is_some_and(|clock| is_newest_first(clock, learner)) {
        draft.compute(&ORDER, "-_row", "the newest answers come first, and some share a time");
    }
}

fn add_time(draft: &mut Draft, role: &Role, dates: &Column) {
    draft.mark_read(dates);
    draft.skip_gaps(dates);
    let lacks_clock = dates.range().is_none() && dates.values().all(|text| !text.contains(':'));
    if let Some(format) = spelled_format(dates) {
        draft.compute(role, &format!("strptime({}, '{format}')", dates.sql()), role.meaning);
    } else if let Some(clock) = draft.only(is_clock).filter(|_| lacks_clock) {
        draft.mark_read(clock);
        draft.compute(
            role,
            &format!("concat_ws(' ', {}, {})", dates.sql(), clock.sql()),
            role.meaning,
        );
    } else {
        draft.set(role, dates);
    }
}

fn is_clock(column: &Column) -> bool {
    let is_time = |text: &str| CLOCKS.iter().any(|format| Time::strptime(format, text).is_ok());
    !column.has_gaps() && column.values().all(is_time)
}

/// Dates in any order of day and month, or numbers that are a spreadsheet's days or count from 1970.
fn has_dates(column: &Column) -> bool {
    let is_written = |text: &str| {
        let parts =
            Vec::from_iter(text.split(' ').next().unwrap_or_default().split(['/', '.', '-']));
        Cell::text(text).timestamp().is_ok()
            || (parts.len() == 3 && parts.iter().all(|it| it.parse::<u16>().is_ok()))
    };
    match column.range() {
        Some((low, high)) => low > 1.9e7 || (low > 32_000.0 && high < 74_000.0),
        None => column.is_mostly(|text| is_written(text) && Cell::text(text).number().is_err()),
    }
}

/// The format of dates with the name of their month, in terms that DuckDB shares.
fn spelled_format(column: &Column) -> Option<String> {
    let clocks =
        [" ", ", "].into_iter().flat_map(|gap| CLOCKS.map(|clock| format!("{gap}{clock}")));
    let mut formats = clocks
        .chain([String::new()])
        .flat_map(|clock| SPELLED_DATES.map(|date| format!("{date}{clock}")));
    column.values().next()?;
    formats.find(|format| column.values().all(|text| Date::strptime(format, text).is_ok()))
}

/// Whether each learner's times only fall, and some are equal, so that the file's order matters.
fn is_newest_first(clock: &Column, learner: &Column) -> bool {
    let (mut last, mut steps) = (BTreeMap::new(), Vec::new());
    for (learner, text) in zip(&learner.cells, &clock.cells) {
        let Some(time) = text.as_deref().and_then(|text| Cell::text(text).timestamp().ok()) else {
            continue;
        };
        steps.extend(last.insert(learner, time).map(|before| time - before));
    }
    steps.iter().all(|&step| step <= 0.0)
        && steps.contains(&0.0)
        && steps.iter().any(|&step| step < 0.0)
}
