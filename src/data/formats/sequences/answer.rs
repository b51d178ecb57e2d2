//! The parsing that all sequence layouts share.

use crate::data::io::Cell;
use crate::data::raw::{RawTable, SplitHint};

pub struct SequenceAnswer<'a> {
    /// Several concepts are joined by `|`, or by `_` if all are numbers.
    pub concept: &'a str,
    pub item: Option<&'a str>,
    pub correct: bool,
}

pub fn concept_id(table: &mut RawTable, concept: &str) -> u32 {
    let joined = concept.split('_').all(|part| part.parse::<u64>().is_ok());
    table.joint_concept(concept.split(if joined { '_' } else { '|' }).map(Into::into).collect())
}

pub fn push_answer(table: &mut RawTable, learner: u32, hint: SplitHint, answer: &SequenceAnswer) {
    let concept = concept_id(table, answer.concept);
    table.learner.push(learner);
    table.split_hints.push(hint);
    table.columns.concept.to_mut().push(concept);
    table.columns.item.to_mut().extend(answer.item.map(|item| table.items.id(item)));
    table.columns.correct.to_mut().push(answer.correct.into());
}

/// The values of `1,2,3`, which may end in a comma.
pub fn split_list(text: &str) -> Result<Vec<&str>, String> {
    let values: Vec<&str> = text.trim().trim_end_matches(',').split(',').map(str::trim).collect();
    match values.iter().position(|value| value.is_empty()) {
        Some(index) => Err(format!("value {} is empty", index + 1)),
        None => Ok(values),
    }
}

pub fn parse_response(text: &str) -> Result<bool, String> {
    Cell::text(text).flag()
}
