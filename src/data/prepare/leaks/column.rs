//! An additional column, and whether it summarises the answers of a group of rows.

use std::iter::zip;

use rustc_hash::{FxHashMap, FxHashSet};

use super::aggregates::{self, Group, group_by};
use crate::data::prepare::histories::LearnerRows;
use crate::data::raw::RawTable;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Number,
    Category,
    After,
}

pub struct Column<'a> {
    name: &'a str,
    pub role: Role,
    /// For each row of the table. A category has the accuracy of its rows.
    pub values: Vec<f64>,
    /// For each row of the table, if it is categorical.
    pub categories: Vec<u32>,
}

impl<'a> Column<'a> {
    pub fn read(table: &RawTable, name: &'a str) -> Option<Self> {
        fn column<T: Copy>(matrix: &[T], names: &[String], name: &str) -> Option<Vec<T>> {
            let index = names.iter().rposition(|known| known == name)?;
            Some(matrix.iter().skip(index).step_by(names.len()).copied().collect())
        }
        let (layout, columns) = (&table.layout, &table.columns);
        let numeric = |role, values: Vec<f32>| Self {
            name,
            role,
            values: values.into_iter().map(f64::from).collect(),
            categories: Vec::new(),
        };
        let categorical = |categories: Vec<u32>| {
            let rows = zip(&categories, columns.correct.iter())
                .map(|(&id, &correct)| (id, 0.0, correct == 1));
            let groups = group_by(rows).unwrap_or_default();
            let accuracy = |id| f64::from(groups[id].right) / f64::from(groups[id].total);
            Self {
                name,
                role: Role::Category,
                values: categories.iter().map(accuracy).collect(),
                categories,
            }
        };
        (column(&columns.numbers, &layout.numbers, name)
            .map(|values| numeric(Role::Number, values)))
        .or_else(|| {
            column(&columns.after, &layout.after, name).map(|values| numeric(Role::After, values))
        })
        .or_else(|| column(&columns.tags, &layout.tags, name).map(categorical))
    }

    /// What each value belongs to, if it was computed from all the answers of that.
    pub fn summarised_group(
        &self,
        table: &RawTable,
        histories: &[LearnerRows],
    ) -> Option<&'static str> {
        let is_right = |row: usize| table.columns.correct[row] == 1;
        let categories = FxHashSet::from_iter(&self.categories).len();
        let is_summary = |mut groups: Vec<Group>| {
            groups.retain(|group| group.total > 1);
            match self.role {
                // Categories are ordered by their answers here, so each needs several groups.
                Role::Category => {
                    4 * categories <= groups.len() && aggregates::follows_counts(&groups)
                }
                _ => aggregates::follows_counts(&groups) || aggregates::equals_means(&groups),
            }
        };
        let summarises = |ids: &[&[u32]]| {
            let rows = || {
                (0..table.answers())
                    .map(|row| (group_key(ids, row), self.values[row], is_right(row)))
            };
            if let Some(groups) = group_by(rows()) {
                return is_summary(groups.into_values().collect());
            }
            // A mean that leaves its own row out has one value for each answer.
            group_by(rows().map(|(key, value, right)| ((key, right), value, right))).is_some_and(
                |parts| {
                    let count = |key, right| parts.get(&(key, right)).map_or(0, |part| part.total);
                    let others = |(&(key, right), part): (&(u64, bool), &Group)| Group {
                        value: part.value,
                        right: count(key, true) - u32::from(right),
                        total: count(key, true) + count(key, false) - 1,
                    };
                    is_summary(parts.iter().map(others).collect())
                },
            )
        };
        let found = groupings(table).into_iter().find(|(_, ids)| summarises(ids));

        // A total of the answers that are still to come starts as a summary of them all.
        let start = |LearnerRows { rows, .. }: &LearnerRows| {
            let right = rows.iter().filter(|&&row| is_right(row as usize)).count() as u32;
            Group { value: self.values[rows[0] as usize], right, total: rows.len() as u32 }
        };
        let starts = || histories.iter().map(start).filter(|group| !group.value.is_nan()).collect();
        found.map(|(name, _)| name).or_else(|| is_summary(starts()).then_some("learner"))
    }

    /// Whether each value is the accuracy of the rows that have it, as it is for the mean of a group
    /// that the mapping does not name.
    pub fn is_own_mean(&self, table: &RawTable) -> bool {
        let rows = zip(&self.values, table.columns.correct.iter());
        let groups =
            group_by(rows.map(|(&value, &correct)| (value.to_bits(), value, correct == 1)));
        let groups =
            groups.into_iter().flat_map(FxHashMap::into_values).filter(|group| group.total > 1);
        self.role == Role::Number && aggregates::equals_means(&Vec::from_iter(groups))
    }

    pub fn is_named(&self, words: &[&str]) -> bool {
        let mut spaced = String::new();
        for (before, letter) in zip(" ".chars().chain(self.name.chars()), self.name.chars()) {
            spaced.extend((before.is_lowercase() && letter.is_uppercase()).then_some(' '));
            spaced.extend(letter.to_lowercase());
        }
        spaced.split(|letter: char| !letter.is_alphabetic()).any(|word| words.contains(&word))
    }
}

/// The ways of grouping rows that the table allows, each with the ids that make a group.
pub fn groupings(table: &RawTable) -> Vec<(&'static str, Vec<&[u32]>)> {
    let (learner, columns) = (&*table.learner, &table.columns);
    let mut groupings = vec![
        ("concept", vec![&*columns.concept]),
        ("item", vec![&columns.item]),
        ("quiz", vec![&columns.quiz]),
        ("learner", vec![learner]),
        ("learner on each concept", vec![learner, &columns.concept]),
        ("learner in each quiz", vec![learner, &columns.quiz]),
        ("learner on each item", vec![learner, &columns.item]),
    ];
    groupings.retain(|(_, ids)| ids.iter().all(|ids| !ids.is_empty()));
    groupings
}

pub fn group_key(ids: &[&[u32]], row: usize) -> u64 {
    ids.iter().fold(0, |key, ids| key << 32 | u64::from(ids[row]))
}
