//! Reads the rows of CSV, JSON Lines and parquet files alike, and writes parquet.

mod cell;
mod delimited;
mod json_lines;
mod parquet;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Error, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;

pub use self::cell::{Cell, plain_id};
pub use self::parquet::ParquetWriter;
use crate::error::{bad_input, hint, require};

enum FileKind {
    Delimited,
    JsonLines,
    Parquet,
}

impl FileKind {
    /// Tells by the first bytes, since a file's name is not part of any key.
    fn of(path: &Path) -> Result<Self> {
        let mut start = Vec::new();
        open_text(path)?.take(1024).read_to_end(&mut start).map_err(unreadable(path))?;
        let name = path.display();
        require!(!start.trim_ascii().is_empty(), "{name} is empty");
        require!(
            !start.starts_with(b"PK\x03\x04"),
            "{name} is a zip or Excel file; save it as CSV"
        );
        Ok(match start.trim_ascii_start() {
            [b'P', b'A', b'R', b'1', ..] => Self::Parquet,
            [b'{', ..] => Self::JsonLines,
            _ => Self::Delimited,
        })
    }
}

/// A column to read: any one of its names will do, in any letter case.
pub struct Wanted<'a> {
    pub names: Vec<&'a str>,
    pub required: bool,
}

impl<'a> Wanted<'a> {
    pub fn required(name: &'a str) -> Self {
        Self { names: vec![name], required: true }
    }

    pub fn optional(name: &'a str) -> Self {
        Self { names: vec![name], required: false }
    }

    /// The header's columns that match exactly or, if none does, in another case.
    fn matches(&self, header: &[String]) -> Vec<usize> {
        let find = |same: fn(&str, &str) -> bool| {
            let is_wanted = |column: &str| self.names.iter().any(|name| same(name, column.trim()));
            (0..header.len()).filter(|&index| is_wanted(&header[index])).collect::<Vec<_>>()
        };
        let exact = find(|left, right| left == right);
        if exact.is_empty() { find(|a, b| a.to_lowercase() == b.to_lowercase()) } else { exact }
    }
}

/// Each wanted column's index in the header.
fn locate(path: &Path, header: &[String], wanted: &[Wanted]) -> Result<Vec<Option<usize>>> {
    let locate = |column: &Wanted| {
        let (file, name, found) = (path.display(), column.names[0], column.matches(header));
        require!(found.len() < 2, "{file} has {} columns named `{name}`", found.len());
        let missing = found.is_empty() && column.required;
        require!(!missing, "{file} has no column `{name}`; {}", hint(name, header));
        Ok(found.first().copied())
    };
    wanted.iter().map(locate).collect()
}

/// One row's cells, in the order that they were asked for.
pub struct Row<'a> {
    path: &'a Path,
    /// "line" or "row".
    unit: &'static str,
    number: u64,
    wanted: &'a [Wanted<'a>],
    cells: &'a [Cell<'a>],
}

impl<'a> Row<'a> {
    pub fn cell(&self, column: usize) -> &'a Cell<'a> {
        &self.cells[column]
    }

    /// Converts a cell, and says where it stands if that fails.
    pub fn read<T>(
        &self,
        column: usize,
        convert: impl FnOnce(&'a Cell<'a>) -> Result<T, String>,
    ) -> Result<T> {
        convert(self.cell(column)).map_err(|problem| self.error(column, &problem))
    }

    pub fn error(&self, column: usize, problem: &str) -> Error {
        let Self { path, unit, number, wanted, .. } = self;
        let name = wanted[column].names[0];
        bad_input!("{}, {unit} {number}, column `{name}`: {problem}", path.display())
    }
}

type Visit<'a> = &'a mut dyn FnMut(&Row) -> Result<()>;

/// Calls `visit` with each row that is not blank.
pub fn read_rows(
    path: &Path,
    wanted: &[Wanted],
    mut visit: impl FnMut(&Row) -> Result<()>,
) -> Result<()> {
    match FileKind::of(path)? {
        FileKind::Delimited => delimited::read(path, wanted, &mut visit),
        FileKind::JsonLines => json_lines::read(path, wanted, &mut visit),
        FileKind::Parquet => parquet::read(path, wanted, &mut visit),
    }
}

/// A file's bytes, unzipped if they are gzip and as UTF-8 if they open with a byte order mark.
pub fn open_text(path: &Path) -> Result<impl BufRead + use<>> {
    let mut file = BufReader::new(File::open(path).map_err(unreadable(path))?);
    let zipped = file.fill_buf().map_err(unreadable(path))?.starts_with(&[0x1f, 0x8b]);
    let bytes: Box<dyn Read> =
        if zipped { Box::new(flate2::bufread::MultiGzDecoder::new(file)) } else { Box::new(file) };
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    Ok(BufReader::new(ShortLines { source: text, length: 0 }))
}

/// Fails on a line that no real file has, before it fills memory.
struct ShortLines<R> {
    source: R,
    length: usize,
}

impl<R: Read> Read for ShortLines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        const LONGEST: usize = 16 << 20;
        let most = buffer.len().min(1 << 16);
        let count = self.source.read(&mut buffer[..most])?;
        let since_break = buffer[..count].iter().rev().position(|byte| b"\r\n".contains(byte));
        self.length = since_break.unwrap_or(self.length + count);
        if self.length > LONGEST {
            Err(io::Error::other("a line is longer than 16 MiB"))
        } else {
            Ok(count)
        }
    }
}

pub fn unreadable<E: std::fmt::Display>(path: &Path) -> impl Fn(E) -> Error + '_ {
    move |error| bad_input!("cannot read {}: {error}", path.display())
}
