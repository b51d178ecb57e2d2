//! Reads the links between concepts.

use std::collections::BTreeSet;

use anyhow::Result;

use super::settings::Edges;
use crate::data::io::{Cell, ColumnSpec, DataFile, read_rows};
use crate::data::raw::CountedMessages;
use crate::error::require;

/// The links, each once and in order, between the `concepts` that the answers have.
pub fn read(
    file: DataFile,
    edges: &Edges,
    concepts: &BTreeSet<String>,
    notes: &mut CountedMessages,
) -> Result<BTreeSet<[String; 2]>> {
    let columns = [edges.from.as_deref().unwrap_or("from"), edges.to.as_deref().unwrap_or("to")];
    let (mut links, mut unknown, mut repeated) = (BTreeSet::new(), Vec::new(), 0);
    read_rows(file, &columns.map(ColumnSpec::required), |row| {
        let ends = [row.read(0, Cell::id)?.into_owned(), row.read(1, Cell::id)?.into_owned()];
        match ends.iter().find(|&end| !concepts.contains(end)) {
            Some(end) => unknown.push(end.clone()),
            None => repeated += usize::from(!links.insert(ends)),
        }
        Ok(())
    })?;
    let example = unknown.first().map_or("", String::as_str);
    require!(
        !links.is_empty(),
        "no row of `data.concepts.edges` links two concepts of the answers: it has `{example}`, and \
         they have `{}`",
        concepts.first().map_or("", String::as_str)
    );
    let text = format!(
        "{{}} [link names|links name] a concept that no answer has, such as `{example}`, and [is|are] left out"
    );
    notes.count(unknown.len(), &text);
    notes.count(repeated, "{} [link is|links are] listed again, and [counts|count] once");
    Ok(links)
}
