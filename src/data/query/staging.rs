//! Copies the user's files into one parquet file, for DuckDB to read.

use std::collections::BTreeSet;
use std::path::{self, Path, PathBuf};

use anyhow::Result;

use super::column_builder::ColumnBuilder;
use super::column_type::{ColumnType, Scalar};
use super::schema::Schema;
use crate::data::io::query_result::{FILE_COLUMN, FOLDER_COLUMN, ROW_COLUMN, SourceMap};
use crate::data::io::{Cell, DataFile, HeaderFinder, ParquetWriter, mentions, read_whole_rows};
use crate::error::require;

#[derive(Clone, Copy)]
pub struct NamedFile<'a> {
    /// The file's [`NamedFile::name_for`], which unlike its path is part of the cache key.
    pub name: &'a str,
    pub content: DataFile<'a>,
}

impl NamedFile<'_> {
    /// What `query` can know of a file's path: its name, after its folder's if it reads `_folder`.
    pub fn name_for(query: &str, file: &Path) -> Result<String> {
        let depth = if mentions(query, FOLDER_COLUMN) { 2 } else { 1 };
        let file = path::absolute(file)?;
        let parts = Vec::from_iter(file.iter().map(|part| part.to_string_lossy()));
        Ok(parts[parts.len().saturating_sub(depth)..].join("/"))
    }

    fn folder(&self) -> Option<&str> {
        self.name.rsplit_once('/').map(|(folder, _)| folder)
    }

    /// The name without its extension: `u1` for `u1.csv` and for `u1.csv.gz`.
    fn stem(&self) -> &str {
        let name = self.name.rsplit_once('/').map_or(self.name, |(_, name)| name);
        let name = name.strip_suffix(".gz").unwrap_or(name);
        name.rsplit_once('.').map_or(name, |(stem, _)| stem)
    }
}

/// Fails if the query reads `_file` and cannot tell some of the files apart, since they may be one
/// learner's or several. Naming `_folder` settles which.
pub fn require_distinct_names(files: &[NamedFile], query: &str) -> Result<()> {
    let mut names = BTreeSet::new();
    let repeated = files.iter().find(|file| !names.insert(file.stem()));
    require!(
        repeated.is_none() || !mentions(query, FILE_COLUMN) || mentions(query, FOLDER_COLUMN),
        "several files are named `{}`, so `_file` is the same in their rows; if they are different \
         learners', write `_folder || '/' || _file` for it in `data.query`, and if not, select \
         `_folder` too",
        repeated.map_or("", NamedFile::stem)
    );
    Ok(())
}

pub struct StagedRows {
    pub rows: u64,
    pub source_map: SourceMap,
}

/// Writes the files' rows to `to`, with the columns `_file` and `_row` after their own, and then
/// `_folder` if their names have one. A column that a file lacks is null.
pub fn stage(
    files: &[NamedFile],
    schema: &mut Schema,
    finder: &HeaderFinder,
    to: PathBuf,
) -> Result<StagedRows> {
    let is_taken = schema.types().contains_key(FOLDER_COLUMN);
    let has_folder = files[0].folder().is_some() && !is_taken;
    let mut writer = BatchWriter::new(schema, has_folder, to);
    let mut source_map = SourceMap::default();
    source_map.repeats = schema.repeats.clone();
    for file in files {
        let mut sources = None;
        let stem = Cell::Text(file.stem().into());
        let folder = file.folder().filter(|_| has_folder).map(|name| Cell::Text(name.into()));
        read_whole_rows(file.content, finder, |row| {
            let sources = sources.get_or_insert_with(|| {
                let mut sources = vec![None; schema.columns.len()];
                let places = schema.places(row.columns).into_iter().enumerate();
                places.for_each(|(index, place)| sources[place] = Some(index));
                sources
            });
            let number = writer.rows;
            source_map.push(number, Path::new(file.name), row);
            let cells = sources.iter().map(|source| source.map_or(&Cell::Empty, |at| row.cell(at)));
            writer.push(cells.chain([&stem, &Cell::Int(number as i64)]).chain(&folder))
        })?;
    }
    let rows = writer.rows;
    require!(rows > 0, "{} holds no rows", files[0].content.path.display());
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

    fn new(schema: &Schema, has_folder: bool, to: PathBuf) -> Self {
        let own = schema.columns.iter().map(|column| (&*column.name, column.column_type()));
        let added = [(FILE_COLUMN, Scalar::Text), (ROW_COLUMN, Scalar::Int)]
            .into_iter()
            .chain(has_folder.then_some((FOLDER_COLUMN, Scalar::Text)))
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
