//! The additional columns that are known before the answer.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::values::{Cell, Cells};
use crate::error::Result;

/// Where training found a column's values.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Source {
    Row,
    /// The table of items.
    Item,
    /// The table of concepts. A set has the mean of its members' numbers, or all their categories.
    Members,
    Taxonomy,
}

#[derive(Serialize, Deserialize)]
pub struct Attribute<T> {
    pub name: String,
    pub source: Source,
    /// By the name of the item or the concept. A row's own value comes first.
    pub values: BTreeMap<String, T>,
}

/// The names of what a question asks.
pub(super) struct Subject<'a> {
    pub item: Option<Cow<'a, str>>,
    /// For a set, the sorted names of its members joined by `|`.
    pub concept: Cow<'a, str>,
    pub members: Vec<Cow<'a, str>>,
}

impl<T> Attribute<T> {
    fn cell<'a>(&'a self, row: Cells<'a>) -> Result<Option<Cell<'a>>> {
        match self.source {
            Source::Row => row.nullable(&self.name).map(Some),
            _ => Ok(row.present(&self.name)),
        }
    }

    fn stored<'a>(&'a self, subject: &'a Subject) -> impl Iterator<Item = &'a T> {
        let names = match self.source {
            Source::Row => &[],
            Source::Item => subject.item.as_slice(),
            Source::Members => &subject.members[..],
            Source::Taxonomy => std::slice::from_ref(&subject.concept),
        };
        names.iter().filter_map(|name| self.values.get(&**name))
    }
}

impl Attribute<f32> {
    pub(super) fn number(&self, row: Cells, subject: &Subject) -> Result<f32> {
        let present = || self.stored(subject).filter(|number| !number.is_nan());
        let mean = || Ok(present().sum::<f32>() / present().count() as f32);
        self.cell(row)?.map_or_else(mean, Cell::input)
    }
}

impl Attribute<String> {
    /// As `column=value`.
    pub(super) fn tag(&self, row: Cells, subject: &Subject) -> Result<String> {
        let all = || {
            let all = self.stored(subject).map(String::as_str).filter(|name| !name.is_empty());
            Ok(Vec::from_iter(BTreeSet::from_iter(all)).join("|").into())
        };
        Ok(format!("{}={}", self.name, self.cell(row)?.map_or_else(all, Cell::name)?))
    }
}
