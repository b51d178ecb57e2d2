//! The text formats with 3 lines for each learner (DKT), 4 (AKT) or 6 (pyKT's `data.txt`).

use std::io;

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::answer::{SequenceAnswer, parse_milliseconds, parse_response, push_answer, split_list};
use crate::data::io::{Cell, DataFile, means_missing, read_error};
use crate::data::options::SplitName;
use crate::data::raw::{RawTable, SplitHint};
use crate::error::{bad_input, require};

/// A line that is not blank, with its number.
type NumberedLine<'a> = (usize, &'a str);
/// A line's number, and what is wrong with it.
type LineError = (usize, String);

struct LearnerRecord<'a> {
    line: usize,
    /// The one or two values of the record's first line.
    head: Vec<&'a str>,
    answers: Vec<SequenceAnswer<'a>>,
}

pub fn read_text(file: DataFile) -> Result<String> {
    io::read_to_string(file.open_text()?).map_err(read_error(file.path))
}

pub fn non_blank_lines(text: &str) -> Vec<NumberedLine<'_>> {
    (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()).collect()
}

/// Names a learner by their record's index, continuing from the earlier shards of the same split.
pub fn learner_namer(
    split: Option<SplitName>,
    table: &RawTable,
) -> impl Fn(usize) -> String + use<> {
    let prefix = split.map(|split| format!("{split}-")).unwrap_or_default();
    let earlier = (0..table.learners.len() as u32)
        .filter(|&id| table.learners.name(id).starts_with(&prefix))
        .count();
    move |index| format!("{prefix}{}", earlier + index)
}

pub fn read(file: DataFile, split: Option<SplitName>, table: &mut RawTable) -> Result<()> {
    let text = read_text(file)?;
    let lines = non_blank_lines(&text);
    let name = file.path.display();
    require!(!lines.is_empty(), "{name} is empty");

    let records = match (parse(&lines, 3), parse(&lines, 4)) {
        (Ok(_), Ok(_)) => Err(bad_input!("{name} could have 3 or 4 lines per learner"))?,
        (Ok(records), Err(_)) | (Err(_), Ok(records)) => records,
        (Err(three), Err(four)) => parse(&lines, 6).map_err(|six| {
            // Report the error of the layout that parsed the most lines.
            let errors = [(6, six), (4, four), (3, three)].into_iter();
            let (size, (line, problem)) =
                errors.max_by_key(|(_, error)| error.0).expect("three errors");
            bad_input!("{name}, line {line}: {problem} (read as {size} lines per learner)")
        })?,
    };

    // A record's first line ends in its length in some files, and in a learner's id in others.
    let states_length = |record: &&LearnerRecord| {
        record.head.last().is_some_and(|last| last.parse() == Ok(record.answers.len()))
    };
    let has_counts = 2 * records.iter().filter(states_length).count() > records.len();
    let generated_name = learner_namer(split, table);
    let mut seen = FxHashSet::default();
    for (index, record) in records.iter().enumerate() {
        let LearnerRecord { line, head, answers } = record;
        let error = |problem| bad_input!("{name}, record at line {line}: {problem}");
        require!(
            !has_counts || states_length(&record),
            "{name}, line {line}: the count is {} answers, but {} follow",
            head[head.len() - 1],
            answers.len()
        );
        let learner = match head[..head.len() - usize::from(has_counts)].last() {
            Some(id) => table.learner_id(&Cell::text(id)).map_err(error)?,
            None => table.learners.id(&generated_name(index)),
        };
        let text = "{} [record starts|records start] with the id of an earlier record, and [is|are] joined to it";
        table.notes.count(usize::from(!seen.insert(learner)), text);
        for answer in answers {
            push_answer(table, learner, SplitHint::Unassigned, answer).map_err(error)?;
        }
    }
    Ok(())
}

fn parse<'a>(lines: &[NumberedLine<'a>], size: usize) -> Result<Vec<LearnerRecord<'a>>, LineError> {
    lines.chunks(size).map(|block| parse_record(block, size)).collect()
}

fn parse_record<'a>(
    block: &[NumberedLine<'a>],
    size: usize,
) -> Result<LearnerRecord<'a>, LineError> {
    let at = |index: usize| move |problem: String| (block[index].0, problem);
    let list = |index: usize| split_list(block[index].1).map_err(at(index));
    let head = list(0)?;
    if head.len() > 2 {
        return Err(at(0)("expected a learner's id or a count".to_owned()));
    }
    let lists = (0..block.len()).map(list).collect::<Result<Vec<_>, _>>()?;
    if block.len() < size {
        return Err(at(block.len() - 1)("the file ends inside a learner's record".to_owned()));
    }
    // pyKT writes a line of just `NA` for what a data set lacks.
    let given = |index: usize| Some(index).filter(|_| !means_missing(block[index].1.trim()));
    let (items, concepts, results, times) = match size {
        3 => (None, 1, 2, None),
        4 => (Some(1), 2, 3, None),
        _ => (given(1), given(2).unwrap_or(1), 3, given(4)),
    };
    let length = lists[items.unwrap_or(concepts)].len();
    let mut used = [concepts, results].into_iter().chain(times);
    if let Some(index) = used.find(|&index| lists[index].len() != length) {
        return Err(at(index)(format!(
            "found {} values after a line of {length}",
            lists[index].len()
        )));
    }
    let answer = |step: usize| {
        let time = |index: usize| parse_milliseconds(lists[index][step]).map_err(at(index));
        Ok(SequenceAnswer {
            item: items.map(|index| lists[index][step]),
            concept: lists[concepts][step],
            time: times.map(time).transpose()?,
            correct: parse_response(lists[results][step]).map_err(at(results))?,
        })
    };
    let answers = (0..length).map(answer).collect::<Result<_, LineError>>()?;
    Ok(LearnerRecord { line: block[0].0, head, answers })
}
