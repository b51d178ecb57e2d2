//! The text formats of DKT (count or id, concepts, results) and AKT (ids, items, concepts, results).

use std::io::Read;
use std::path::Path;

use anyhow::Result;

use super::answer::{SequenceAnswer, parse_response, push_answer, split_list};
use crate::data::io::{open_text, read_error};
use crate::data::options::SplitName;
use crate::data::raw::{RawTable, SplitHint};
use crate::error::{bad_input, require};

/// A line that is not blank, with its number.
type NumberedLine<'a> = (usize, &'a str);
/// A line's number, and what is wrong with it.
type LineError = (usize, String);

struct LearnerRecord<'a> {
    line: usize,
    /// The last value of the record's first line.
    head: &'a str,
    answers: Vec<SequenceAnswer<'a>>,
}

pub fn read(path: &Path, split: Option<SplitName>, table: &mut RawTable) -> Result<()> {
    let mut bytes = Vec::new();
    open_text(path)?.read_to_end(&mut bytes).map_err(read_error(path))?;
    let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
    let numbered = (1..).zip(text.split(['\n', '\r']));
    let lines: Vec<NumberedLine> = numbered.filter(|(_, line)| !line.trim().is_empty()).collect();
    let name = path.display();
    require!(!lines.is_empty(), "{name} is empty");

    let records = match (parse(&lines, 3), parse(&lines, 4)) {
        (Ok(_), Ok(_)) => Err(bad_input!("{name} could have 3 or 4 lines per learner"))?,
        (Ok(records), Err(_)) | (Err(_), Ok(records)) => records,
        // Report the error of the layout that parsed more lines.
        (Err(three), Err(four)) => {
            let (size, (line, problem)) = if four.0 > three.0 { (4, four) } else { (3, three) };
            Err(bad_input!("{name}, line {line}: {problem} (read as {size} lines per learner)"))?
        }
    };

    // A record starts with its length in DKT's files, and with a learner id in others.
    let states_length = |record: &LearnerRecord| record.head.parse() == Ok(record.answers.len());
    let has_items = records[0].answers[0].item.is_some();
    let starts_with_count =
        !has_items && 2 * records.iter().filter(|r| states_length(r)).count() > records.len();
    // Generated learner names continue from the earlier shards of the same split.
    let prefix = split.map(|split| format!("{split}-")).unwrap_or_default();
    let earlier = (0..table.learners.len() as u32)
        .filter(|&id| table.learners.name(id).starts_with(&prefix))
        .count();
    for (index, record) in records.iter().enumerate() {
        let LearnerRecord { line, head, answers } = record;
        require!(
            !starts_with_count || states_length(record),
            "{name}, line {line}: the count is {head} answers, but {} follow",
            answers.len()
        );
        let name = if starts_with_count {
            format!("{prefix}{}", earlier + index)
        } else {
            (*head).to_owned()
        };
        let learner = table.learners.id(&name);
        answers
            .iter()
            .for_each(|answer| push_answer(table, learner, SplitHint::Unassigned, answer));
    }
    Ok(())
}

fn parse<'a>(lines: &[NumberedLine<'a>], size: usize) -> Result<Vec<LearnerRecord<'a>>, LineError> {
    let record = |block: &[NumberedLine<'a>]| {
        let list = |&(number, text): &NumberedLine<'a>| {
            split_list(text).map_err(|problem| (number, problem))
        };
        let (first, last) = (block[0].0, block[block.len() - 1].0);
        let head = list(&block[0])?;
        if head.len() > 2 {
            return Err((first, "expected a learner's id or a count".to_owned()));
        }
        let lists = block[1..].iter().map(list).collect::<Result<Vec<_>, _>>()?;
        if block.len() < size {
            return Err((last, "the file ends inside a learner's record".to_owned()));
        }
        let length = lists[0].len();
        if let Some(mismatch) = lists.iter().position(|list| list.len() != length) {
            let problem =
                format!("found {} values after a line of {length}", lists[mismatch].len());
            return Err((block[mismatch + 1].0, problem));
        }
        let answer = |index: usize| {
            Ok(SequenceAnswer {
                item: (size == 4).then(|| lists[0][index]),
                concept: lists[size - 3][index],
                correct: parse_response(lists[size - 2][index])
                    .map_err(|problem| (last, problem))?,
            })
        };
        let answers = (0..length).map(answer).collect::<Result<_, LineError>>()?;
        Ok(LearnerRecord { line: first, head: head[head.len() - 1], answers })
    };
    lines.chunks(size).map(record).collect()
}
