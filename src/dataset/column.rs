//! A column of plain values: a file mapped into memory, or a vector.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::ops::Deref;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bytemuck::Pod;
use memmap2::Mmap;

const _: () = assert!(cfg!(target_endian = "little"), "column files are little-endian");

/// An empty column is stored as no file.
#[derive(Debug)]
pub enum Column<T> {
    Mapped(Mmap),
    Owned(Vec<T>),
}

impl<T: Pod> Column<T> {
    /// Memory-maps a file that must exist.
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        // SAFETY: column files are written once, before they are published, and never changed.
        let map = unsafe { Mmap::map(&file) }?;
        ensure!(map.len().is_multiple_of(size_of::<T>()), "{} is truncated", path.display());
        Ok(if map.is_empty() { Self::default() } else { Self::Mapped(map) })
    }

    /// Memory-maps a file, or returns an empty column if it does not exist.
    pub fn open_or_empty(path: &Path) -> Result<Self> {
        if path.exists() { Self::open(path) } else { Ok(Self::default()) }
    }

    pub fn save(values: &[T], path: &Path) -> Result<()> {
        fs::write(path, bytemuck::cast_slice(values))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn save_unless_empty(&self, path: &Path) -> Result<()> {
        if self.is_empty() { Ok(()) } else { Self::save(self, path) }
    }

    /// The values as a mutable vector, copied first if they were mapped.
    pub fn to_mut(&mut self) -> &mut Vec<T> {
        match self {
            Self::Owned(values) => values,
            Self::Mapped(_) => {
                *self = Self::Owned(self.to_vec());
                self.to_mut()
            }
        }
    }

    /// Copies the given rows. The column is a row-major matrix with `total` rows.
    pub fn gather(&self, rows: &[u32], total: usize) -> Self {
        let width = self.len().checked_div(total).unwrap_or(0);
        let mut values = Vec::with_capacity(rows.len() * width);
        for &row in rows {
            values.extend_from_slice(&self[row as usize * width..][..width]);
        }
        values.into()
    }

    /// Truncates or pads each row from one width to another.
    pub fn reshape(&mut self, from: usize, to: usize, padding: T) {
        if from != to && !self.is_empty() {
            let padded = |row: &[T]| {
                row.iter().copied().chain(std::iter::repeat(padding)).take(to).collect::<Vec<_>>()
            };
            *self = Self::Owned(self.chunks(from).flat_map(padded).collect());
        }
    }
}

impl<T> Default for Column<T> {
    fn default() -> Self {
        Self::Owned(Vec::new())
    }
}

impl<T: Pod + PartialEq> PartialEq for Column<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T> From<Vec<T>> for Column<T> {
    fn from(values: Vec<T>) -> Self {
        Self::Owned(values)
    }
}

impl<T: Pod> Deref for Column<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::Mapped(map) => bytemuck::cast_slice(map),
            Self::Owned(values) => values,
        }
    }
}

/// Writes a column in chunks, so that it need not fit in memory.
pub struct ColumnWriter {
    file: BufWriter<File>,
    path: PathBuf,
}

impl ColumnWriter {
    pub fn create(path: PathBuf) -> Result<Self> {
        Ok(Self { file: BufWriter::new(File::create(&path)?), path })
    }

    pub fn append<T: Pod>(&mut self, values: &[T]) -> Result<()> {
        let written = self.file.write_all(bytemuck::cast_slice(values));
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }

    pub fn finish(mut self) -> Result<()> {
        self.file.flush().with_context(|| format!("cannot write {}", self.path.display()))
    }
}
