//! Reads files that have one history a record.

mod lines;
mod pykt;

use std::io::Read;
use std::path::Path;

use anyhow::Result;

use super::config::SplitName;
use super::file::{Cell, open_text, unreadable};
use super::sheet::{Given, Sheet};
use crate::error::require;

pub fn read(path: &Path, role: Option<SplitName>, sheet: &mut Sheet) -> Result<()> {
    let mut start = Vec::new();
    open_text(path)?.take(4096).read_to_end(&mut start).map_err(unreadable(path))?;
    let start = String::from_utf8_lossy(&start).to_lowercase();
    if ["responses", "concepts", "uid"].iter().any(|column| start.contains(column)) {
        pykt::read(path, sheet)?;
    } else {
        lines::read(path, role, sheet)?;
    }
    for (name, length) in
        [("item ids", sheet.columns.item.len()), ("times", sheet.columns.time.len())]
    {
        let consistent = length == 0 || length == sheet.rows();
        require!(consistent, "{}: some histories have {name} and others none", path.display());
    }
    Ok(())
}

struct Entry<'a> {
    /// Several are joined by `_`, if all are numbers.
    concept: &'a str,
    item: Option<&'a str>,
    correct: bool,
}

fn concept_id(sheet: &mut Sheet, concept: &str) -> u32 {
    let joined = concept.split('_').all(|part| part.parse::<u64>().is_ok());
    sheet.joint_concept(concept.split(if joined { '_' } else { '|' }).map(Into::into).collect())
}

fn push(sheet: &mut Sheet, learner: u32, given: Given, entry: &Entry) {
    let concept = concept_id(sheet, entry.concept);
    sheet.learner.push(learner);
    sheet.given.push(given);
    sheet.columns.concept.to_mut().push(concept);
    sheet.columns.item.to_mut().extend(entry.item.map(|item| sheet.items.id(item)));
    sheet.columns.correct.to_mut().push(entry.correct.into());
}

/// The values of `1,2,3`, which may end in a comma.
fn values(text: &str) -> Result<Vec<&str>, String> {
    let values: Vec<&str> = text.trim().trim_end_matches(',').split(',').map(str::trim).collect();
    match values.iter().position(|value| value.is_empty()) {
        Some(index) => Err(format!("value {} is empty", index + 1)),
        None => Ok(values),
    }
}

fn response(text: &str) -> Result<bool, String> {
    Cell::text(text).flag()
}
