//! Reads JSON Lines: one object per line.

use std::io::BufRead;
use std::path::Path;

use anyhow::Result;
use serde_json::{Map, Value};

use super::cell::Cell;
use super::row::{ColumnSpec, RowVisitor, SourceRow, locate};
use super::text::{open_text, read_error};
use crate::error::bad_input;

pub fn read(path: &Path, specs: &[ColumnSpec], visit: RowVisitor) -> Result<()> {
    // There is no header, and a writer may leave out the keys whose value is null.
    let mut header: Vec<String> = Vec::new();
    for object in objects(path)? {
        let new: Vec<String> =
            object?.1.keys().filter(|key| !header.contains(key)).cloned().collect();
        header.extend(new);
        if specs.iter().all(|column| !column.matches(&header).is_empty()) {
            break;
        }
    }
    let columns = locate(path, &header, specs)?;

    for object in objects(path)? {
        let (number, object) = object?;
        let cell = |column: &Option<usize>| {
            column.map_or(Cell::NoColumn, |at| object.get(&header[at]).map_or(Cell::Empty, cell))
        };
        let cells: Vec<Cell> = columns.iter().map(cell).collect();
        visit(&SourceRow { path, unit: "line", number, specs, cells: &cells })?;
    }
    Ok(())
}

fn objects(path: &Path) -> Result<impl Iterator<Item = Result<(u64, Map<String, Value>)>>> {
    let lines = (1..).zip(open_text(path)?.lines());
    let non_blank =
        lines.filter(|(_, line)| !line.as_ref().is_ok_and(|line| line.trim().is_empty()));
    Ok(non_blank.map(move |(number, line)| {
        let object = parse(&line.map_err(read_error(path))?).map_err(|error| {
            let column = error.column();
            bad_input!(
                "{}, line {number}: not one JSON object (see column {column})",
                path.display()
            )
        })?;
        Ok((number, object))
    }))
}

fn parse(line: &str) -> serde_json::Result<Map<String, Value>> {
    match serde_json::from_str::<Map<_, _>>(line) {
        Ok(object) if !object.values().any(may_be_rounded) => Ok(object),
        first => serde_json::from_str(&quote_literals(line)).or(first),
    }
}

/// `serde_json` rounds an integer of more than 64 bits to a float.
fn may_be_rounded(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.is_f64() && cell(value).is_rounded(),
        Value::Array(items) => items.iter().any(may_be_rounded),
        _ => false,
    }
}

/// Turns long integers, and the `NaN` that Python writes, into strings.
fn quote_literals(line: &str) -> String {
    const MAX_EXACT_DIGITS: usize = 18;
    let (mut quoted, mut in_string, mut escaped) = (String::new(), false, false);
    let ends_token = |c: char| "\"\\,:[]{}".contains(c);
    for piece in line.split_inclusive(ends_token) {
        let (token, end) = piece.split_at(piece.trim_end_matches(ends_token).len());
        let digits = token.trim().trim_start_matches('-');
        let is_long = digits.len() > MAX_EXACT_DIGITS && digits.bytes().all(|c| c.is_ascii_digit());
        let quote = if !in_string && (is_long || digits == "NaN") { "\"" } else { "" };
        quoted.extend([quote, token, quote, end]);
        let is_escaped = escaped && token.is_empty();
        in_string ^= end == "\"" && !is_escaped;
        escaped = end == "\\" && !is_escaped;
    }
    quoted
}

fn cell(value: &Value) -> Cell<'_> {
    match value {
        Value::Null => Cell::Empty,
        Value::Bool(flag) => Cell::Bool(*flag),
        Value::Number(number) if number.is_f64() => {
            number.as_f64().map_or(Cell::Empty, Cell::Float)
        }
        Value::Number(number) => {
            number.as_i64().map_or(Cell::Text(number.to_string().into()), Cell::Int)
        }
        Value::String(text) => Cell::text(text),
        Value::Array(items) => Cell::List(items.iter().map(cell).collect()),
        Value::Object(_) => Cell::Text(value.to_string().into()),
    }
}
