//! The text formats of DKT (count or id, concepts, results) and AKT (ids, items, concepts, results).

use std::io::Read;
use std::path::Path;

use anyhow::Result;

use super::{Entry, push, response, values};
use crate::data::config::SplitName;
use crate::data::file::{open_text, unreadable};
use crate::data::sheet::{Given, Sheet};
use crate::error::{bad_input, require};

/// A line that is not blank, with its number.
type Line<'a> = (usize, &'a str);
/// A line's number, and what is wrong with it.
type Fault = (usize, String);

struct Record<'a> {
    line: usize,
    /// The last value of the record's first line.
    head: &'a str,
    entries: Vec<Entry<'a>>,
}

pub fn read(path: &Path, role: Option<SplitName>, sheet: &mut Sheet) -> Result<()> {
    let mut bytes = Vec::new();
    open_text(path)?.read_to_end(&mut bytes).map_err(unreadable(path))?;
    let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
    let numbered = (1..).zip(text.split(['\n', '\r']));
    let lines: Vec<Line> = numbered.filter(|(_, line)| !line.trim().is_empty()).collect();
    let name = path.display();
    require!(!lines.is_empty(), "{name} is empty");

    let records = match (parse(&lines, 3), parse(&lines, 4)) {
        (Ok(_), Ok(_)) => Err(bad_input!("{name} could have 3 or 4 lines a learner"))?,
        (Ok(records), Err(_)) | (Err(_), Ok(records)) => records,
        // The reading that got further is the likelier one.
        (Err(three), Err(four)) => {
            let (size, (line, problem)) = if four.0 > three.0 { (4, four) } else { (3, three) };
            Err(bad_input!("{name}, line {line}: {problem} (read as {size} lines a learner)"))?
        }
    };

    // DKT's files open a record with its length, and other people's with an id.
    let states_length = |record: &Record| record.head.parse() == Ok(record.entries.len());
    let has_items = records[0].entries[0].item.is_some();
    let counted =
        !has_items && 2 * records.iter().filter(|r| states_length(r)).count() > records.len();
    // Numbers go on from the earlier shards of the same split.
    let prefix = role.map(|role| format!("{role}-")).unwrap_or_default();
    let earlier = (0..sheet.learners.len() as u32)
        .filter(|&id| sheet.learners.name(id).starts_with(&prefix))
        .count();
    for (index, record) in records.iter().enumerate() {
        let Record { line, head, entries } = record;
        require!(
            !counted || states_length(record),
            "{name}, line {line}: announces {head} answers, but {} follow",
            entries.len()
        );
        let name =
            if counted { format!("{prefix}{}", earlier + index) } else { (*head).to_owned() };
        let learner = sheet.learners.id(&name);
        entries.iter().for_each(|entry| push(sheet, learner, Given::Nothing, entry));
    }
    Ok(())
}

fn parse<'a>(lines: &[Line<'a>], size: usize) -> Result<Vec<Record<'a>>, Fault> {
    let record = |block: &[Line<'a>]| {
        let list = |&(number, text): &Line<'a>| values(text).map_err(|problem| (number, problem));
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
        if let Some(odd) = lists.iter().position(|list| list.len() != length) {
            let problem = format!("found {} values after a line of {length}", lists[odd].len());
            return Err((block[odd + 1].0, problem));
        }
        let entry = |index: usize| {
            Ok(Entry {
                item: (size == 4).then(|| lists[0][index]),
                concept: lists[size - 3][index],
                correct: response(lists[size - 2][index]).map_err(|problem| (last, problem))?,
            })
        };
        let entries = (0..length).map(entry).collect::<Result<_, Fault>>()?;
        Ok(Record { line: first, head: head[head.len() - 1], entries })
    };
    lines.chunks(size).map(record).collect()
}
