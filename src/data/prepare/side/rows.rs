//! Reads a table of items or concepts.

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::settings::{SideTable, names};
use crate::data::formats::{ColumnType, ColumnValues, ExtraColumn};
use crate::data::io::{Cell, ColumnSpec, DataFile, SourceRow, means_missing, read_rows};
use crate::dataset::Entity;

/// What the table says of one id.
pub struct Entry {
    /// Its row among the values of the attributes.
    pub index: usize,
    pub name: Option<String>,
    pub text: Option<String>,
    /// Those of all its rows, since a Q-matrix may have a row for each concept of an item.
    pub concepts: Vec<String>,
    /// The cells of its first row, but for the concepts.
    cells: Vec<Option<String>>,
}

#[derive(Default)]
pub struct SideRows<'a> {
    pub entries: FxHashMap<String, Entry>,
    pub attributes: Vec<(&'a str, ColumnValues)>,
    pub first_id: Option<String>,
    /// The rows that have no id.
    pub blank: usize,
    /// The rows that say again what an earlier one says.
    pub repeated: usize,
    /// The id of each row that contradicts an earlier one.
    pub conflicts: Vec<String>,
}

impl<'a> SideRows<'a> {
    pub fn read(file: DataFile, entity: Entity, table: &'a SideTable) -> Result<Self> {
        let mut specs = vec![ColumnSpec::required(table.id.as_deref().unwrap_or(entity.name()))];
        let mut add = |names: &'a [String]| {
            specs.extend(names.iter().map(|name| ColumnSpec::required(name)));
            specs.len() - names.len()..specs.len()
        };
        let (name, text) = (add(table.name.as_slice()), add(names(&table.text)));
        let mut attributes = Vec::new();
        for (list, column_type) in [
            (&table.extra, ColumnType::Inferred),
            (&table.numeric, ColumnType::Numeric),
            (&table.categorical, ColumnType::Categorical),
        ] {
            let columns = names(list).iter().zip(add(names(list)));
            attributes.extend(columns.map(|(name, at)| ExtraColumn::new(name, at, column_type)));
        }
        let concepts = add(names(&table.concept));

        let mut rows = Self::default();
        read_rows(file, &specs, |row| {
            if row.cell(0).is_missing() {
                rows.blank += 1;
                return Ok(());
            }
            let id = row.read(0, Cell::name)?.into_owned();
            let cells = Vec::from_iter((0..concepts.start).map(|column| text_of(row.cell(column))));
            let listed = read_concepts(row, concepts.start, names(&table.concept))?;
            if let Some(entry) = rows.entries.get_mut(&id) {
                let agrees = |(first, own): (&Option<_>, &Option<_>)| own.is_none() || own == first;
                if !entry.cells.iter().zip(&cells).all(agrees) {
                    rows.conflicts.push(id);
                } else if listed.iter().all(|concept| entry.concepts.contains(concept)) {
                    rows.repeated += 1;
                }
                entry.concepts.extend(listed);
                return Ok(());
            }
            attributes.iter_mut().try_for_each(|attribute| attribute.push(row))?;
            let joined = |cells: &[Option<String>]| {
                cells.iter().flatten().cloned().reduce(|text, next| text + " " + &next)
            };
            let (name, text) = (joined(&cells[name.clone()]), joined(&cells[text.clone()]));
            rows.first_id.get_or_insert_with(|| id.clone());
            let entry = Entry { index: rows.entries.len(), name, text, concepts: listed, cells };
            rows.entries.insert(id, entry);
            Ok(())
        })?;
        for attribute in attributes {
            rows.attributes.push((attribute.name, attribute.into_values()?));
        }
        Ok(rows)
    }
}

/// A cell as text, or `None` if it is missing.
fn text_of(cell: &Cell) -> Option<String> {
    match cell {
        Cell::List(cells) => {
            cells.iter().filter_map(text_of).reduce(|text, next| text + " " + &next)
        }
        _ if cell.is_missing() => None,
        _ => cell.name().ok().map(Into::into),
    }
}

/// The Q-matrix's `columns` are the last of the row, from `first` on.
fn read_concepts(row: &SourceRow, first: usize, columns: &[String]) -> Result<Vec<String>> {
    let mut concepts = Vec::new();
    for (at, name) in (first..).zip(columns).filter(|&(at, _)| !row.cell(at).is_missing()) {
        if columns.len() == 1 {
            let listed = row.read(at, |cell| cell.names("|"))?.into_iter();
            concepts.extend(listed.filter(|name| !means_missing(name)).map(Into::into));
        } else if row.read(at, Cell::flag)? {
            concepts.push(name.clone());
        }
    }
    Ok(concepts)
}
