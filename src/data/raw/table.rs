//! All the answers in file order, before sorting and splitting.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::slice;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::interner::Interner;
use super::messages::CountedMessages;
use crate::data::io::Cell;
use crate::data::options::SplitName;
use crate::dataset::{ABSENT, Columns, Groups, Layout, StringTable};

/// The split or fold that the data specifies for a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SplitHint {
    Unassigned,
    Named(SplitName),
    Fold(u16),
}

impl SplitHint {
    /// Parses a split's name, or a fold number as pyKT writes it (-1 for test).
    pub fn parse(cell: &Cell) -> Result<Self, String> {
        let name = cell.name()?;
        match (SplitName::named(&name), cell.integer()) {
            (Some(split), _) => Ok(Self::Named(split)),
            (_, Ok(-1)) => Ok(Self::Named(SplitName::Test)),
            (_, Ok(fold @ 0..=0xffff)) => Ok(Self::Fold(fold as u16)),
            _ => Err(format!("expected train, val, test or a fold's number, found `{name}`")),
        }
    }

    pub fn fold(&self) -> Option<u16> {
        if let Self::Fold(fold) = self { Some(*fold) } else { None }
    }
}

/// A value of the `order` column: a float, plus its rounding error for an integer above 2^53.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
#[repr(Rust, packed(2))]
pub struct SortKey(f64, i16);

impl SortKey {
    /// Parses a number or a date.
    pub fn parse(cell: &Cell) -> Result<Self, String> {
        let value = cell.timestamp()?;
        if value.abs() < 2_f64.powi(53) {
            return Ok(Self(value, 0));
        }
        let exact = cell.name()?.parse().unwrap_or(value as i128);
        let error = i16::try_from(exact - value as i128);
        error
            .map(|error| Self(value, error))
            .map_err(|_| format!("{exact} has too many digits to order by"))
    }
}

impl From<f64> for SortKey {
    fn from(time: f64) -> Self {
        Self(time, 0)
    }
}

/// A column that rows are sliced by, and that no model reads.
pub struct GroupColumn {
    pub name: String,
    pub values: Interner,
    /// Each row's id among `values`, or [`ABSENT`].
    pub rows: Vec<u32>,
}

impl GroupColumn {
    pub fn of_rows(&self, rows: &[u32]) -> Groups {
        let ids = rows.iter().map(|&row| self.rows[row as usize]);
        let values = ids.map(|id| (id != ABSENT).then(|| self.values.name(id)));
        Groups::new(&self.name, &Vec::from_iter(values))
    }
}

#[derive(Default)]
pub struct RawTable {
    pub layout: Layout,
    /// Ids refer to the interners below. `quiz` also holds ids; `position` and `target` are empty.
    pub columns: Columns,
    pub learner: Vec<u32>,
    /// The `order` column, or else the `time` column. Empty if file order is used.
    pub order: Vec<SortKey>,
    pub split_hints: Vec<SplitHint>,
    /// Each row's number from 0 in its source: `path`, `train`, `val` or `test`, whose shards count
    /// as one. Only a reader that leaves rows out needs to fill it.
    pub source_rows: Vec<u32>,
    /// The exclusive end row of each file. The shards of one split count as one file.
    pub file_ends: Vec<usize>,
    pub learners: Interner,
    /// The names of both concepts and options.
    pub labels: Interner,
    /// The members of each label that is a set of concepts. A name may contain `|`, so they cannot
    /// be read from the set's name.
    pub members: FxHashMap<u32, Vec<u32>>,
    pub items: Interner,
    pub tags: Interner,
    pub groups: Vec<GroupColumn>,
    /// For each role, the number of rows whose id has lost digits.
    pub rounded_ids: BTreeMap<&'static str, usize>,
    /// How sound data was read.
    pub notes: CountedMessages,
    /// What the user should look into.
    pub warnings: CountedMessages,
}

impl RawTable {
    pub fn rows(&self) -> usize {
        self.learner.len()
    }

    pub fn learner_id(&mut self, cell: &Cell) -> Result<u32, String> {
        self.count_if_rounded("learner", cell);
        Ok(self.learners.id(&cell.id()?))
    }

    /// The id of a row's item, or `ABSENT` if it is missing.
    pub fn item_id(&mut self, cell: &Cell) -> Result<u32, String> {
        if cell.is_missing() {
            self.notes.count(1, "{} [row has|rows have] no item");
            return Ok(ABSENT);
        }
        self.count_if_rounded("item", cell);
        Ok(self.items.id(&cell.name()?))
    }

    pub fn count_if_rounded(&mut self, role: &'static str, cell: &Cell) {
        if cell.is_rounded() {
            *self.rounded_ids.entry(role).or_default() += 1;
        }
    }

    /// The concept of a question that tests all of `parts`: one id for the whole set.
    pub fn joint_concept(&mut self, mut parts: Vec<Cow<str>>) -> u32 {
        if let [only] = parts.as_slice() {
            return self.labels.id(only);
        }
        sort_unique(&mut parts);
        let set = self.labels.id(&parts.join("|"));
        self.record_members(set, &parts);
        set
    }

    /// Adds `concept` to the concepts of an existing row.
    pub fn add_concept(&mut self, row: usize, concept: u32) {
        let both = [self.columns.concept[row], concept];
        let parts = both.iter().flat_map(|&id| self.labels.name(id).split('|'));
        let mut parts = Vec::from_iter(parts.map(|part| part.to_owned().into()));
        let members_of = |id| self.members.get(id).map_or(slice::from_ref(id), Vec::as_slice);
        let members = both.iter().flat_map(members_of);
        let mut members = Vec::from_iter(members.map(|&id| self.labels.name(id).to_owned().into()));
        sort_unique(&mut parts);
        sort_unique(&mut members);
        let set = self.labels.id(&parts.join("|"));
        self.record_members(set, &members);
        self.columns.concept.to_mut()[row] = set;
    }

    fn record_members(&mut self, set: u32, names: &[Cow<str>]) {
        if names.len() > 1 {
            let ids = || names.iter().map(|name| self.labels.id(name)).collect();
            self.members.entry(set).or_insert_with(ids);
        }
    }

    /// Adds a categorical column, from each row's value.
    pub fn add_tags(&mut self, column: &str, values: &[u32]) {
        append_column(self.columns.tags.to_mut(), self.layout.tags.len(), values);
        self.layout.tags.push(column.to_owned());
    }

    /// Adds a numeric column, from each row's value.
    pub fn add_numbers(&mut self, column: &str, values: &[f32]) {
        append_column(self.columns.numbers.to_mut(), self.layout.numbers.len(), values);
        self.layout.numbers.push(column.to_owned());
    }

    /// Adds a column that is known only after the answer, from each row's value.
    pub fn add_after(&mut self, column: &str, values: &[f32]) {
        append_column(self.columns.after.to_mut(), self.layout.after.len(), values);
        self.layout.after.push(column.to_owned());
    }

    /// The number of rows that are answers. Any candidates follow them.
    pub fn answers(&self) -> usize {
        self.file_ends.last().copied().unwrap_or(0)
    }

    /// Frees what only ordering and splitting needed, and moves the columns to memory-mapped
    /// files in `scratch`, to make room for each split's copy.
    pub fn spill_to_disk(&mut self, scratch: &Path) -> Result<()> {
        (self.learner, self.order, self.split_hints) = Default::default();
        self.columns.save(scratch)?;
        self.columns = Columns::open(scratch)?;
        Ok(())
    }

    /// The id of a categorical column's value.
    pub fn tag(&mut self, column: &str, value: &str) -> u32 {
        self.tags.id(&format!("{column}={value}"))
    }
}

fn sort_unique(names: &mut Vec<Cow<str>>) {
    names.sort_by(|left, right| StringTable::order(&**left, &**right));
    names.dedup();
}

fn append_column<T: Copy>(matrix: &mut Vec<T>, width: usize, values: &[T]) {
    let row = |(row, value)| matrix[row * width..][..width].iter().chain([value]).copied();
    *matrix = values.iter().enumerate().flat_map(row).collect();
}
