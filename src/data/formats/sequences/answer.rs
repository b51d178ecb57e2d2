//! The parsing that all sequence layouts share.

use cb_runtime::reading::is_joined_numbers;

use crate::data::io::{Cell, means_missing};
use crate::data::raw::{RawTable, SplitHint};

pub struct SequenceAnswer<'a> {
    /// Several concepts are joined by `|`, or by `_` if all are numbers.
    pub concept: &'a str,
    pub item: Option<&'a str>,
    /// In seconds.
    pub time: Option<f64>,
    pub correct: bool,
}

pub fn concept_id(table: &mut RawTable, concept: &str) -> Result<u32, String> {
    let parts = concept.split(if is_joined_numbers(concept) { '_' } else { '|' });
    if parts.clone().any(means_missing) {
        return Err(format!("a concept is missing (`{concept}`)"));
    }
    Ok(table.joint_concept(parts.map(Into::into).collect()))
}

pub fn push_answer(
    table: &mut RawTable,
    learner: u32,
    hint: SplitHint,
    answer: &SequenceAnswer,
) -> Result<(), String> {
    let concept = concept_id(table, answer.concept)?;
    let item = answer.item.map(|item| table.item_id(&Cell::text(item))).transpose()?;
    table.learner.push(learner);
    table.split_hints.push(hint);
    table.columns.concept.to_mut().push(concept);
    table.columns.item.to_mut().extend(item);
    table.columns.time.to_mut().extend(answer.time);
    table.columns.correct.to_mut().push(answer.correct.into());
    Ok(())
}

/// The values of `1,2,3`, which may end in a comma.
pub fn split_list(text: &str) -> Result<Vec<&str>, String> {
    let values: Vec<&str> = text.trim().trim_end_matches(',').split(',').map(str::trim).collect();
    match values.iter().position(|value| value.is_empty()) {
        Some(index) => Err(format!("value {} is empty", index + 1)),
        None => Ok(values),
    }
}

/// Converts one of pyKT's timestamps to seconds.
pub fn parse_milliseconds(text: &str) -> Result<f64, String> {
    Ok(Cell::text(text).number()? / 1e3)
}

pub fn parse_response(text: &str) -> Result<bool, String> {
    Cell::text(text).flag()
}
