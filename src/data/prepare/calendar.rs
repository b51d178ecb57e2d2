//! Splits by date: training is on the past, and the test on the future.

use anyhow::Result;

use super::assign::held_out;
use super::histories::LearnerRows;
use crate::data::options::SplitName;
use crate::data::raw::{RawTable, SplitHint};
use crate::error::require;

/// `cutoffs` are the seconds at which validation and test begin. A split that the data gives is ignored.
pub fn assign(
    table: &mut RawTable,
    histories: &[LearnerRows],
    cutoffs: Option<[f64; 2]>,
) -> Result<Vec<SplitName>> {
    require!(!table.columns.time.is_empty(), "a split by date needs a `time` column");
    // A row is no earlier than those before it in its history, which a model would see with it.
    let mut dated = Vec::new();
    for history in histories {
        let mut latest = f64::MIN;
        dated.extend(history.rows.iter().map(|&row| {
            latest = latest.max(table.columns.time[row as usize]);
            (latest, row as usize)
        }));
    }
    dated.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (first, last, count) = (dated[0].0, dated[dated.len() - 1].0, held_out(dated.len()).max(1));
    let cutoffs =
        cutoffs.unwrap_or([2, 1].map(|parts| dated[dated.len().saturating_sub(parts * count)].0));

    let (mut splits, mut counts) = (vec![SplitName::Train; table.rows()], [0; 3]);
    for (time, row) in dated {
        let index = cutoffs.iter().filter(|&&cutoff| time >= cutoff).count();
        (splits[row], counts[index]) = (SplitName::ALL[index], counts[index] + 1);
    }
    let ([val, test], [first, last]) = (cutoffs.map(date), [first, last].map(date));
    require!(
        !counts.contains(&0),
        "cutoffs at {val} and {test} leave a split empty, since the answers are from {first} to {last}; \
         `data.cutoffs` sets them"
    );
    let ignored = table.split_hints.iter().any(|hint| *hint != SplitHint::Unassigned);
    let ignored = if ignored { "; the data's own splits are pooled" } else { "" };
    table.notes.add(&format!("validation begins at {val}, and the test at {test}{ignored}"));
    Ok(splits)
}

fn date(seconds: f64) -> String {
    jiff::Timestamp::from_second(seconds as i64)
        .map_or(seconds.to_string(), |time| time.to_string())
}
