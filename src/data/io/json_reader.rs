//! Reads JSON objects as rows: one on each line, or an array of them.

use std::borrow::Borrow;
use std::io::{BufRead, Read};
use std::path::Path;

use anyhow::Result;
use serde_json::{Map, Value};

use super::cell::Cell;
use super::row::{RowVisitor, Selection, SourceColumn, SourceRow, Typing, Unit};
use super::text::{DataFile, read_error};
use crate::error::bad_input;

type Object = Map<String, Value>;

/// Reads one object from each line.
pub fn read_lines(file: DataFile, selection: Selection, visit: RowVisitor) -> Result<()> {
    read(file.path, Unit::Line, || objects(file), selection, visit)
}

/// Reads a file that is one array of objects, or one object.
pub fn read_document(file: DataFile, selection: Selection, visit: RowVisitor) -> Result<()> {
    let (path, mut text) = (file.path, String::new());
    file.open_text()?.read_to_string(&mut text).map_err(read_error(path))?;
    let text = quote_literals(&text);
    let objects: Vec<Object> = if text.trim_start().starts_with('[') {
        serde_json::from_str(&text).map_err(read_error(path))?
    } else {
        let stream = serde_json::Deserializer::from_str(&text).into_iter();
        stream.collect::<Result<_, _>>().map_err(read_error(path))?
    };
    read(path, Unit::Row, || Ok((1..).zip(&objects).map(Ok)), selection, visit)
}

fn read<O: Borrow<Object>, I: Iterator<Item = Result<(u64, O)>>>(
    path: &Path,
    unit: Unit,
    objects: impl Fn() -> Result<I>,
    selection: Selection,
    visit: RowVisitor,
) -> Result<()> {
    // There is no header, and a writer may leave out the keys whose value is null.
    let mut header: Vec<String> = Vec::new();
    for object in objects()? {
        let new: Vec<String> =
            object?.1.borrow().keys().filter(|key| !header.contains(key)).cloned().collect();
        header.extend(new);
        if let Selection::Named(specs) = selection
            && specs.iter().all(|column| !column.matches(&header).is_empty())
        {
            break;
        }
    }
    let columns = &selection.locate(path, &header, Typing::Typed)?;

    for object in objects()? {
        let (number, object) = object?;
        let field = |at: usize| object.borrow().get(&header[at]).map_or(Cell::Empty, cell);
        let cell = |column: &SourceColumn| column.index.map_or(Cell::NoColumn, field);
        let cells = &Vec::from_iter(columns.iter().map(cell));
        visit(&SourceRow { path, unit, number, columns, cells, queried: None })?;
    }
    Ok(())
}

fn objects(file: DataFile<'_>) -> Result<impl Iterator<Item = Result<(u64, Object)>>> {
    let (path, lines) = (file.path, (1..).zip(file.open_text()?.lines()));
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

fn parse(line: &str) -> serde_json::Result<Object> {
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
