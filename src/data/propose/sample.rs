//! The first rows of a table, column by column.

use std::collections::BTreeSet;
use std::iter::zip;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::data::io::{Cell, HeaderFinder, Typing, read_whole_rows};
use crate::error::{bad_input, require};
use crate::files;

const MAX_CELLS: usize = 1_000_000;

pub struct Sample {
    pub columns: Vec<Column>,
}

pub struct Column {
    pub name: String,
    /// The name's words, in lower case: `userId` has `user` and `id`.
    pub words: Vec<String>,
    pub is_typed_as_date: bool,
    /// As text. `None` where the value is missing.
    pub cells: Vec<Option<String>>,
}

impl Sample {
    /// Reads a file, or a folder's first. `headings` lists names that show which line is the header.
    pub fn read(path: &Path, headings: &str) -> Result<Self> {
        let (file, mut columns, mut rows) = (first_file(path)?, Vec::<Column>::new(), 0);
        let outcome = read_whole_rows(file.as_path().into(), &HeaderFinder::new(headings), |row| {
            // A JSON file's later rows may have more keys.
            let new = row.columns.iter().skip(columns.len());
            columns.extend(new.map(|column| Column {
                name: column.name.clone(),
                words: words(&column.name),
                is_typed_as_date: column.typing == Typing::Timestamp,
                cells: vec![None; rows],
            }));
            let cells = row.cells.iter().map(text).chain(std::iter::repeat(None));
            zip(&mut columns, cells).for_each(|(column, cell)| column.cells.push(cell));
            rows += 1;
            ensure!(rows * columns.len() < MAX_CELLS, "the sample is full");
            Ok(())
        });
        if rows * columns.len() < MAX_CELLS {
            outcome?;
        }
        require!(rows > 0, "{} holds no answers", file.display());
        Ok(Self { columns })
    }

    pub fn has(&self, name: &str) -> bool {
        self.columns.iter().any(|column| column.name.eq_ignore_ascii_case(name))
    }
}

fn first_file(path: &Path) -> Result<PathBuf> {
    if !path.is_dir() {
        return Ok(path.into());
    }
    let is_hidden =
        |name: &PathBuf| name.iter().any(|part| part.to_string_lossy().starts_with(['.', '_']));
    let first = files::list_recursive(path)?.into_iter().find(|name| !is_hidden(name));
    Ok(path.join(first.ok_or_else(|| bad_input!("{} has no files", path.display()))?))
}

fn text(cell: &Cell) -> Option<String> {
    (!cell.is_missing()).then(|| cell.names("\0").unwrap_or_default().join("|"))
}

fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut follows_lower_case) = (String::new(), false);
    for letter in name.chars() {
        spaced.extend((follows_lower_case && letter.is_uppercase()).then_some(' '));
        spaced.extend(letter.to_lowercase());
        follows_lower_case = letter.is_lowercase();
    }
    let words = spaced.split(|letter: char| !letter.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(String::from).collect()
}

impl Column {
    /// The cells that are not missing.
    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().flatten().map(String::as_str)
    }

    pub fn distinct(&self) -> BTreeSet<&str> {
        self.values().collect()
    }

    pub fn has_gaps(&self) -> bool {
        self.cells.contains(&None)
    }

    /// Whether it has values, and all pass the test.
    pub fn is_all(&self, test: impl Fn(&Cell) -> bool) -> bool {
        self.values().next().is_some() && self.values().all(|text| test(&Cell::text(text)))
    }

    pub fn is_flags(&self) -> bool {
        self.is_all(|cell| cell.flag().is_ok())
    }

    /// The lowest and the highest value, if all are numbers.
    pub fn range(&self) -> Option<(f64, f64)> {
        let numbers = self.values().map(|text| Cell::text(text).number().ok());
        let pairs = numbers.map(|number| Some((number?, number?)));
        pairs.reduce(|a, b| Some((a?.0.min(b?.0), a?.1.max(b?.1))))?
    }

    /// The number of different pairs of cells in a row of this and of `other`.
    pub fn pairs_with(&self, other: &Self) -> usize {
        BTreeSet::from_iter(zip(&self.cells, &other.cells)).len()
    }

    /// Whether rows with the same value here have the same in `other`.
    pub fn determines(&self, other: &Self) -> bool {
        self.pairs_with(other) == self.pairs_with(self)
    }

    /// Whether the rows of each value are together.
    pub fn is_grouped(&self) -> bool {
        self.cells.chunk_by(|a, b| a == b).count() == self.distinct().len()
    }
}
