//! Copies the user's files into one parquet file, for DuckDB to read.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::column_builder::ColumnBuilder;
use super::column_type::{ColumnType, Scalar};
use super::schema::Schema;
use crate::data::io::query_result::{FILE_COLUMN, ROW_COLUMN, SourceMap};
use crate::data::io::{Cell, HeaderFinder, ParquetWriter, read_whole_rows};
use crate::error::require;

#[derive(Clone, Copy)]
pub struct NamedFile<'a> {
    /// The file's own name, which unlike its path is part of the cache key.
    pub name: &'a str,
    pub path: &'a Path,
}

impl NamedFile<'_> {
    /// The name without its extension: `u1` for `u1.csv` and for `u1.csv.gz`.
    fn stem(&self) -> &str {
        let name = self.name.strip_suffix(".gz").unwrap_or(self.name);
        name.rsplit_once('.').map_or(name, |(stem, _)| stem)
    }
}

pub struct StagedRows {
    pub rows: u64,
    pub source_map: SourceMap,
}

/// Writes the files' rows to `to`, with the columns `_file` and `_row` after their own.
pub fn stage(
    files: &[NamedFile],
    schema: &mut Schema,
    finder: &HeaderFinder,
    to: PathBuf,
) -> Result<StagedRows> {
    let mut writer = BatchWriter::new(schema, to);
    let mut source_map = SourceMap::default();
    source_map.repeats = schema.repeats.clone();
    for file in files {
        let mut sources = None;
        read_whole_rows(file.path, finder, |row| {
            let sources = sources.get_or_insert_with(|| {
                let mut sources = vec![None; schema.columns.len()];
                let places = schema.places(row.columns).into_iter().enumerate();
                places.for_each(|(index, place)| sources[place] = Some(index));
                sources
            });
            let number = writer.rows;
            source_map.push(number, Path::new(file.name), row);
            let cells = sources.iter().map(|source| source.map_or(&Cell::Empty, |at| row.cell(at)));
            writer.push(cells.chain([&Cell::Text(file.stem().into()), &Cell::Int(number as i64)]))
        })?;
    }
    let rows = writer.rows;
    require!(rows > 0, "{} holds no rows", files[0].path.display());
    writer.flush()?;
    writer.file.finish()?;
    Ok(StagedRows { rows, source_map })
}

struct BatchWriter {
    columns: Vec<(String, ColumnBuilder)>,
    file: ParquetWriter,
    rows: u64,
}

impl BatchWriter {
    const BATCH_ROWS: u64 = 8192;

    fn new(schema: &Schema, to: PathBuf) -> Self {
        let own = schema.columns.iter().map(|column| (&*column.name, column.column_type()));
        let added = [(FILE_COLUMN, Scalar::Text), (ROW_COLUMN, Scalar::Int)]
            .map(|(name, scalar)| (name, ColumnType { scalar, depth: 0 }));
        let builder =
            |(name, column_type): (&str, _)| (name.to_owned(), ColumnBuilder::new(column_type));
        let columns = own.chain(added).map(builder).collect();
        Self { columns, file: ParquetWriter::new(to, false), rows: 0 }
    }

    fn push<'a>(&mut self, cells: impl Iterator<Item = &'a Cell<'a>>) -> Result<()> {
        self.columns.iter_mut().zip(cells).for_each(|((_, column), cell)| column.push(cell));
        self.rows += 1;
        if self.rows.is_multiple_of(Self::BATCH_ROWS) { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let batch = self.columns.iter_mut().map(|(name, column)| (name.as_str(), column.finish()));
        self.file.write(batch.collect())
    }
}
