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
}

#[derive(Default)]
pub struct Parameters(Vec<Block>);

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
        self.0.push(Block { subject, columns: columns.collect(), rows: rows.collect() });
        self.0.retain(|block| !block.rows.is_empty() && !block.columns.is_empty());
        self
    }

    pub fn rows(&self) -> usize {
        self.0.iter().map(|block| block.rows.len()).sum()
    }

    pub fn values(&self) -> usize {
        self.0.iter().map(|block| block.rows.len() * block.columns.len()).sum()
    }

    /// The header, and then each row, empty in the columns of other blocks. Names pass through
    /// `escape`.
    pub fn records(&self, escape: fn(&str) -> String) -> impl Iterator<Item = Vec<String>> {
        let mut header: Vec<&str> = Vec::new();
        let subjects = self.0.iter().map(|block| block.subject.column());
        let values = self.0.iter().flat_map(|block| block.columns.iter().map(String::as_str));
        for column in subjects.chain(values) {
            if !header.contains(&column) {
                header.push(column);
            }
        }
        let names = Vec::from_iter(header.iter().map(|&column| column.to_owned()));
        let records = self.0.iter().flat_map(move |Block { subject, columns, rows }| {
            let columns = [subject.column()].into_iter().chain(columns.iter().map(String::as_str));
            let place = |column| header.iter().position(|&known| known == column);
            let (places, width) = (Vec::from_iter(columns.filter_map(place)), header.len());
            rows.iter().map(move |(name, values)| {
                let cells = [escape(name)].into_iter().chain(values.iter().map(f32::to_string));
                let mut record = vec![String::new(); width];
                zip(&places, cells).for_each(|(&place, cell)| record[place] = cell);
                record
            })
        });
        [names].into_iter().chain(records)
    }
}
