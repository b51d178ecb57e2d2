//! pyedmine's text format: a header that names the fields, then a line for each field of a learner.

use anyhow::Result;

use super::answer::{SequenceAnswer, parse_response, push_answer, split_list};
use super::lines::{non_blank_lines, read_text};
use crate::data::io::{Cell, DataFile};
use crate::data::raw::{RawTable, SplitHint};
use crate::error::{bad_input, require};

pub const RESULTS: &str = "correctness_seq";

pub fn read(file: DataFile, table: &mut RawTable) -> Result<()> {
    let (text, name) = (read_text(file)?, file.path.display());
    let lines = non_blank_lines(&text);
    let fields: Vec<&str> = lines[0].1.split([',', ';']).map(str::trim).collect();
    let find = |field: &str| fields.iter().position(|&found| found == field);
    let (items, times) = (find("question_seq"), find("time_seq"));
    let (Some(learner), Some(concepts), Some(results)) =
        (find("user_id"), find("concept_seq").or(items), find(RESULTS))
    else {
        return Err(bad_input!(
            "{name}: the header must name `user_id`, `question_seq` and `{RESULTS}`"
        ));
    };

    for record in lines[1..].chunks(fields.len()) {
        require!(record.len() == fields.len(), "{name} ends inside a learner's record");
        let at = |field: usize| {
            move |problem: String| {
                bad_input!("{}, line {}: {problem}", file.path.display(), record[field].0)
            }
        };
        let values = |field: usize| split_list(record[field].1).map_err(at(field));
        let answers = values(results)?;
        let list = |field: usize| {
            let list = values(field)?;
            let problem = format!("found {} values for {} answers", list.len(), answers.len());
            if list.len() == answers.len() { Ok(list) } else { Err(at(field)(problem)) }
        };
        let (concept_list, item_list) = (list(concepts)?, items.map(list).transpose()?);
        let time_list =
            times.map(|field| Ok::<_, anyhow::Error>((field, list(field)?))).transpose()?;
        // Histories may be padded to one length.
        let length = match find("seq_len") {
            Some(field) => Cell::text(record[field].1).integer().map_err(at(field))? as usize,
            None => answers.len(),
        };
        let id = table.learner_id(&Cell::text(record[learner].1)).map_err(at(learner))?;
        for (step, result) in answers.iter().enumerate().take(length) {
            let time = |(field, list): &(usize, Vec<&str>)| {
                Cell::text(list[step]).number().map_err(at(*field))
            };
            let answer = SequenceAnswer {
                concept: concept_list[step],
                item: item_list.as_ref().map(|list| list[step]),
                time: time_list.as_ref().map(time).transpose()?,
                correct: parse_response(result).map_err(at(results))?,
            };
            push_answer(table, id, SplitHint::Unassigned, &answer).map_err(at(concepts))?;
        }
    }
    Ok(())
}
