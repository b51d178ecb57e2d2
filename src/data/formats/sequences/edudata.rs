//! EduData's JSON: a line for each learner, such as `[[4, 1], [3, 0]]`, of concepts with results.

use anyhow::Result;
use serde_json::Value;

use super::answer::{SequenceAnswer, parse_response, push_answer};
use super::lines::{learner_namer, non_blank_lines, read_text};
use crate::data::io::DataFile;
use crate::data::options::SplitName;
use crate::data::raw::{RawTable, SplitHint};
use crate::error::bad_input;

pub fn read(file: DataFile, split: Option<SplitName>, table: &mut RawTable) -> Result<()> {
    let (text, name) = (read_text(file)?, learner_namer(split, table));
    for (index, (number, line)) in non_blank_lines(&text).into_iter().enumerate() {
        let error =
            |problem: String| bad_input!("{}, line {number}: {problem}", file.path.display());
        let pairs: Vec<[Value; 2]> = serde_json::from_str(line).map_err(|_| {
            error("expected pairs of a concept and a result, as in [[4, 1], [3, 0]]".into())
        })?;
        for pair in pairs {
            let [concept, result] =
                pair.map(|value| value.as_str().map_or(value.to_string(), Into::into));
            let correct = parse_response(&result).map_err(error)?;
            let answer = SequenceAnswer { concept: &concept, item: None, time: None, correct };
            let learner = table.learners.id(&name(index));
            push_answer(table, learner, SplitHint::Unassigned, &answer).map_err(error)?;
        }
    }
    Ok(())
}
