//! A fitted model's parameters, as a table with a row for each concept, item or feature.

use std::iter::zip;

/// What a row of [`Parameters`] is about. Its name is in the column of that name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Concept,
    Item,
    Feature,
}

impl Subject {
    fn column(self) -> &'static str {
        match self {
            Self::Concept => "concept",
            Self::Item => "item",
            Self::Feature => "feature",
        }
    }
}

/// Rows with the same subject and columns.
struct Block {
    subject: Subject,
    columns: Vec<String>,
    rows: Vec<(String, Vec<f32>)>,
    /// Empty, or one for each row.
    flags: Vec<Option<&'static str>>,
}

impl Block {
    fn headings(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(String::as_str).chain((!self.flags.is_empty()).then_some("flag"))
    }
}

#[derive(Default)]
pub struct Parameters {
    blocks: Vec<Block>,
    /// What the flags mean.
    pub warning: Option<String>,
}

impl Parameters {
    /// Adds a row for each name and its values, one for each of `columns`.
    pub fn with<'a, V: IntoIterator<Item = f64>>(
        mut self,
        subject: Subject,
        columns: impl IntoIterator<Item = impl Into<String>>,
        rows: impl IntoIterator<Item = (&'a str, V)>,
    ) -> Self {
        let row = |(name, values): (&str, V)| {
            (name.to_owned(), values.into_iter().map(|value| value as f32).collect())
        };
        let (columns, rows) = (columns.into_iter().map(Into::into), rows.into_iter().map(row));
        self.blocks.push(Block {
            subject,
            columns: columns.collect(),
            rows: rows.collect(),
            flags: Vec::new(),
        });
        self.blocks.retain(|block| !block.rows.is_empty() && !block.columns.is_empty());
        self
    }

    /// Marks some of the rows that were added last.
    pub fn with_flags(mut self, flags: Vec<Option<&'static str>>) -> Self {
        if let Some(block) = self.blocks.last_mut() {
            block.flags = flags;
        }
        self
    }

    pub fn rows(&self) -> usize {
        self.blocks.iter().map(|block| block.rows.len()).sum()
    }

    pub fn values(&self) -> usize {
        self.blocks.iter().map(|block| block.rows.len() * block.columns.len()).sum()
    }

    /// The header, and then each row, empty in the columns of other blocks. Names pass through
    /// `escape`.
    pub fn records(&self, escape: fn(&str) -> String) -> impl Iterator<Item = Vec<String>> {
        let mut header: Vec<&str> = Vec::new();
        let subjects = self.blocks.iter().map(|block| block.subject.column());
        let values = self.blocks.iter().flat_map(Block::headings);
        for column in subjects.chain(values) {
            if !header.contains(&column) {
                header.push(column);
            }
        }
        let names = Vec::from_iter(header.iter().map(|&column| column.to_owned()));
        let records = self.blocks.iter().flat_map(move |block| {
            let columns = [block.subject.column()].into_iter().chain(block.headings());
            let place = |column| header.iter().position(|&known| known == column);
            let (places, width) = (Vec::from_iter(columns.filter_map(place)), header.len());
            block.rows.iter().enumerate().map(move |(index, (name, values))| {
                let flag = block.flags.get(index).map(|flag| flag.unwrap_or_default().to_owned());
                let cells =
                    [escape(name)].into_iter().chain(values.iter().map(f32::to_string)).chain(flag);
                let mut record = vec![String::new(); width];
                zip(&places, cells).for_each(|(&place, cell)| record[place] = cell);
                record
            })
        });
        [names].into_iter().chain(records)
    }
}
