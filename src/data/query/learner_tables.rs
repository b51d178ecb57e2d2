//! Tells a query's tables about learners, such as a roster, from those about questions.
//!
//! A table that shows neither kind of id counts as being about learners, unless it is too small to be.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::schema::ColumnTypes;
use crate::data::io::{DataFile, HeaderFinder, LegacyEncoding, read_whole_rows};
use crate::dataset::{Split, Vocabulary};

type Names = FxHashSet<String>;

pub struct LearnerTables<'a> {
    learners: Names,
    /// The items, and the concepts.
    questions: [Names; 2],
    /// The columns of the answers that are known not to be the learner's, in lower case.
    other_columns: Names,
    query: &'a str,
    encoding: LegacyEncoding,
}

impl<'a> LearnerTables<'a> {
    /// `train` is the training split, and `columns` are those of the answers.
    pub fn new(
        train: &Path,
        query: &'a str,
        columns: &ColumnTypes,
        learner_column: Option<&str>,
        encoding: Option<&str>,
    ) -> Result<Self> {
        let names = Vocabulary::open(train)?;
        let concepts =
            names.concepts.iter().flat_map(|set| set.split('|')).map(Into::into).collect();
        let mut other_columns = Names::from_iter(columns.keys().cloned());
        if !learner_column.is_some_and(|name| other_columns.remove(&name.to_lowercase())) {
            other_columns.clear();
        }
        Ok(Self {
            learners: Split::open(train)?.learners.iter().map(Into::into).collect(),
            questions: [names.items.iter().map(Into::into).collect(), concepts],
            other_columns,
            query,
            encoding: LegacyEncoding::new(encoding),
        })
    }

    pub fn is_about_learners<'p>(&self, shards: impl Iterator<Item = &'p Path>) -> Result<bool> {
        let (mut columns, mut rows) = (BTreeMap::<String, Names>::new(), 0);
        for shard in shards {
            let file = DataFile::new(shard, &self.encoding);
            read_whole_rows(file, &HeaderFinder::new(self.query), |row| {
                rows += 1;
                for (column, cell) in row.columns.iter().zip(row.cells) {
                    let values = columns.entry(column.name.to_lowercase()).or_default();
                    values.extend(cell.name().map(Into::into));
                }
                Ok(())
            })?;
        }
        let (mut to_learners, mut to_questions) = (0.0, 0.0_f64);
        for (name, values) in &columns {
            // No table about questions has a learner's name, unless that is a number.
            let is_name =
                |value: &String| self.learners.contains(value) && value.parse::<f64>().is_err();
            let is_question = |value| self.questions.iter().any(|names| names.contains(value));
            if values.iter().any(|value| is_name(value) && !is_question(value)) {
                return Ok(true);
            }
            if !self.other_columns.contains(name) {
                to_learners = similarity(values, &self.learners).max(to_learners);
            }
            for names in &self.questions {
                to_questions = similarity(values, names).max(to_questions);
            }
        }
        Ok(if to_learners + to_questions > 0.0 {
            to_learners >= to_questions
        } else {
            2 * rows >= self.learners.len()
        })
    }
}

/// Jaccard's index, or 0 unless the values have half of the names. Small integers are the ids of
/// both learners and items, and this shows which a column is more like.
fn similarity(values: &Names, names: &Names) -> f64 {
    let shared = names.intersection(values).count();
    if shared == 0 || 2 * shared < names.len() {
        return 0.0;
    }
    shared as f64 / (values.len() + names.len() - shared) as f64
}
