//! The first rows of a table, column by column.

use std::collections::BTreeSet;
use std::iter::zip;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::data::formats::identifier;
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

    /// Whether nine in ten of its values pass the test. The reader names any other.
    pub fn is_mostly(&self, test: impl Fn(&str) -> bool) -> bool {
        10 * self.values().filter(|text| test(text)).count() > 9 * self.values().count()
    }

    /// For each row, its number if it has one.
    pub fn numbers(&self) -> impl Iterator<Item = Option<f64>> {
        self.cells.iter().map(|cell| Cell::text(cell.as_deref()?).number().ok())
    }

    /// The lowest and the highest value, if all are numbers.
    pub fn range(&self) -> Option<(f64, f64)> {
        let extreme = |pick: fn(f64, f64) -> f64| self.numbers().flatten().reduce(pick);
        self.is_all(|cell| cell.number().is_ok())
            .then(|| extreme(f64::min).zip(extreme(f64::max)))?
    }

    /// Whether it could name learners, concepts or items: its values recur, and are no measurements.
    pub fn is_label(&self) -> bool {
        let is_name = |cell: &Cell| cell.integer().is_ok() || cell.timestamp().is_err();
        (2..=self.cells.len() / 2).contains(&self.distinct().len())
            && !self.is_flags()
            && self.is_all(is_name)
    }

    /// Whether some of its values differ only in letter case.
    pub fn has_case_variants(&self) -> bool {
        let distinct = self.distinct();
        BTreeSet::from_iter(distinct.iter().map(|text| text.to_lowercase())).len() < distinct.len()
    }

    pub fn sql(&self) -> String {
        identifier(&self.name)
    }

    /// Whether it has one value for each of `owner`'s, over too many rows for that to be chance.
    pub fn belongs_to(&self, owner: &Self) -> bool {
        let owners = owner.distinct().len();
        owners > 1 && self.cells.len() >= 4 * owners.max(5) && owner.determines(self)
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
