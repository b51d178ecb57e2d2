//! Names, and their ids.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Whether `text` marks a missing value. `None`, `Na` and `Nan` do not: they are also real names.
pub fn means_missing(text: &str) -> bool {
    const MARKERS: [&str; 7] = ["NA", "N/A", "NaN", "null", "#N/A", "<NA>", "\\N"];
    text.len() <= 4
        && MARKERS.iter().any(|marker| text.eq_ignore_ascii_case(marker))
        && !matches!(text, "Na" | "Nan")
}

/// Turns `12.0` into `12`: pandas writes integer ids as floats in a column with missing values.
pub fn normalize_id(text: &str) -> &str {
    let is_whole =
        |digits: &&str| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    text.strip_suffix(".0").filter(is_whole).unwrap_or(text)
}

/// Whether `text` is numbers joined by `_`, which is a set of concepts in pyKT's files.
pub fn is_joined_numbers(text: &str) -> bool {
    text.split('_').all(|part| part.parse::<u64>().is_ok())
}

/// For a tag, `column=value`, whose value is true, false or missing: the ways that R, pandas,
/// spreadsheets and SQL write it. One that training never saw is read as the first that it did.
pub fn spellings(tag: &str) -> impl Iterator<Item = String> {
    const SYNONYMS: [&[&str]; 3] = [
        &["true", "True", "TRUE"],
        &["false", "False", "FALSE"],
        &["", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "#N/A", "<NA>", "\\N"],
    ];
    let (column, value) = tag.rsplit_once('=').unwrap_or(("", tag));
    let synonyms = SYNONYMS.into_iter().filter(move |words| words.contains(&value)).flatten();
    synonyms.map(move |word| format!("{column}={word}"))
}

/// The order of a vocabulary: by length and then by bytes, which sorts integers numerically.
pub fn name_order(left: &[u8], right: &[u8]) -> Ordering {
    (left.len(), left).cmp(&(right.len(), right))
}

/// Where options are concepts, they are in the list of concepts.
#[derive(Clone, Copy)]
pub(super) enum List {
    Concepts,
    Options,
    Items,
    Tags,
}

/// The id of each name, for the concepts, the options, the items and the tags.
#[derive(Default, Serialize, Deserialize)]
pub struct Vocabulary(pub [BTreeMap<String, u32>; 4]);

impl Vocabulary {
    pub(super) fn get(&self, list: List, name: &str) -> Option<u32> {
        self.0[list as usize].get(name).copied()
    }

    pub(super) fn len(&self, list: List) -> u32 {
        self.0[list as usize].len() as u32
    }

    pub(super) fn extend(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| own.extend(other));
    }
}

/// Gives a name that training never saw an id beyond the model's, which stays for that learner.
pub(super) struct Ids<'a> {
    pub trained: &'a Vocabulary,
    /// The new names in the learner's answers.
    pub answered: &'a Vocabulary,
    /// Those that are new in this row.
    pub new: Vocabulary,
}

impl Ids<'_> {
    pub fn of(&mut self, list: List, name: &str) -> u32 {
        let all = [self.trained, self.answered, &self.new];
        let (found, next) =
            (all.iter().find_map(|it| it.get(list, name)), all.map(|it| it.len(list)));
        found.unwrap_or_else(|| {
            *self.new.0[list as usize].entry(name.into()).or_insert(next.iter().sum())
        })
    }

    pub fn of_tag(&mut self, tag: &str) -> u32 {
        let trained = |tag: &str| self.trained.get(List::Tags, tag);
        let found = trained(tag).or_else(|| spellings(tag).find_map(|other| trained(&other)));
        found.unwrap_or_else(|| self.of(List::Tags, tag))
    }

    pub fn is_trained(&self, list: List, id: u32) -> bool {
        id < self.trained.len(list)
    }
}
