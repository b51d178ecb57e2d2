//! pyKT's CSV: a line for each history, or for each padded window of one.

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::answer::{
    SequenceAnswer, concept_id, parse_milliseconds, parse_response, push_answer, split_list,
};
use crate::data::io::{Cell, ColumnSpec, DataFile, SourceRow, read_rows};
use crate::data::raw::{RawTable, SplitHint};

const UID: usize = 0;
const CONCEPTS: usize = 1;
const RESPONSES: usize = 2;
const FOLD: usize = 3;
const QUESTIONS: usize = 4;
const TIMESTAMPS: usize = 5;
const SELECTED: usize = 6;
const IS_REPEAT: usize = 7;

/// `started` holds the learners who have a line in this file, or in an earlier shard of it.
pub fn read(file: DataFile, started: &mut FxHashSet<u32>, table: &mut RawTable) -> Result<()> {
    let required = ["uid", "concepts", "responses"].map(ColumnSpec::required);
    let optional = ["fold", "questions", "timestamps", "selectmasks", "is_repeat"];
    let specs: Vec<ColumnSpec> =
        required.into_iter().chain(optional.map(ColumnSpec::optional)).collect();
    read_rows(file, &specs, |row| read_line(row, started, table))
}

fn read_line(row: &SourceRow, started: &mut FxHashSet<u32>, table: &mut RawTable) -> Result<()> {
    let learner = row.read(UID, |cell| table.learner_id(cell))?;
    let fold = if row.cell(FOLD).is_missing() {
        SplitHint::Unassigned
    } else {
        row.read(FOLD, SplitHint::parse)?
    };
    let concepts = row.read(CONCEPTS, Cell::id)?;
    let concepts = row.read(CONCEPTS, |_| split_list(&concepts))?;
    let list = |column: usize| {
        row.read(column, |cell| {
            if cell.is_missing() && column != RESPONSES {
                return Ok(Vec::new());
            }
            let list: Vec<String> =
                split_list(&cell.name()?)?.into_iter().map(Into::into).collect();
            let (found, expected) = (list.len(), concepts.len());
            (found == expected)
                .then_some(list)
                .ok_or_else(|| format!("found {found} values for {expected} concepts"))
        })
    };
    let (responses, questions, times) = (list(RESPONSES)?, list(QUESTIONS)?, list(TIMESTAMPS)?);
    let (selected, repeats) = (list(SELECTED)?, list(IS_REPEAT)?);

    // Question-level files never select a learner's first question, so it is only ever context.
    let first_selected = selected.iter().position(|mask| mask != "-1");
    let new_context = first_selected.filter(|_| started.insert(learner)).unwrap_or(0);

    for (index, &concept) in concepts.iter().enumerate() {
        let is = |list: &[String], value: &str| list.get(index).is_some_and(|found| found == value);
        // Padding, or context that an earlier window already contains.
        if (is(&selected, "-1") && index >= new_context)
            || (is(&responses, "-1") && concept == "-1")
        {
            continue;
        }
        if is(&repeats, "1") && table.learner.last() == Some(&learner) {
            let concept = row.read(CONCEPTS, |_| concept_id(table, concept))?;
            table.add_concept(table.rows() - 1, concept);
            table.notes.count(1, "{} [row|rows] marked `is_repeat` [is merged into its question|are merged into their questions]");
            continue;
        }
        let time = times.get(index).map(|time| parse_milliseconds(time));
        let answer = SequenceAnswer {
            concept,
            item: questions.get(index).map(String::as_str),
            time: row.read(TIMESTAMPS, |_| time.transpose())?,
            correct: row.read(RESPONSES, |_| parse_response(&responses[index]))?,
        };
        row.read(CONCEPTS, |_| push_answer(table, learner, fold, &answer))?;
    }
    Ok(())
}
