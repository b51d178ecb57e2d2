//! Proposes how to read a file, from its columns' names and values.

mod draft;
mod layouts;
mod outcome;
mod proposal;
mod questions;
mod roles;
mod sample;
mod times;

use std::cmp::Reverse;
use std::path::Path;

use anyhow::Result;

use self::draft::Draft;
pub use self::proposal::{Line, Proposal};
use self::roles::{LEARNER, SPLIT, SUBJECT};
use self::sample::{Column, Sample};
use crate::error::require;

/// `path` is a table, or a folder of them.
pub fn propose(path: &Path) -> Result<Proposal> {
    let sample = Sample::read(path, &format!("{}, {}", layouts::headings(), roles::headings()))?;
    if let Some(proposal) = layouts::recognise(&sample, path) {
        return Ok(proposal);
    }
    let mut draft = Draft::new(&sample);
    require!(
        draft.find(&LEARNER).is_some()
            || sample.columns.iter().all(|it| it.name.parse::<f64>().is_err()),
        "the first line of {} looks like data, and a header that names the columns is needed",
        path.display()
    );
    let learner = learner(&mut draft, path.is_dir());
    let (concept, item) = questions::add(&mut draft);
    outcome::add(&mut draft, learner, concept, item);
    times::add(&mut draft, learner);
    if let Some(split) = draft.take(&SPLIT) {
        draft.set(&SPLIT, split);
    }
    Ok(draft.finish())
}

fn learner<'a>(draft: &mut Draft<'a>, is_folder: bool) -> Option<&'a Column> {
    // Two learners may share a name, but not an id.
    let named = LEARNER.matches(&draft.free).min_by_key(|column| Reverse(column.distinct().len()));
    let learner = if let Some(column) = named.or_else(|| draft.find(&SUBJECT)) {
        draft.set(&LEARNER, column);
        column
    } else if is_folder {
        draft.compute(&LEARNER, "_file", "each file is taken for one learner's");
        return None;
    } else if let Some(column) = draft.only(|column| column.is_label() && column.is_grouped()) {
        draft.guess(&LEARNER, column);
        column
    } else {
        draft.leave_open(&LEARNER, "which column says who answered?");
        return None;
    };
    draft.skip_gaps(learner);
    Some(learner)
}
