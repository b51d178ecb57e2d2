//! The options of a multiple-choice question, the right one, and the one picked.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::values::{Cell, Cells};
use crate::error::{Error, Result};
use crate::question::NONE_OF_THE_ABOVE;

#[derive(Serialize, Deserialize)]
pub struct Choices {
    /// Whether the model reads them. If not, they only tell whether an answer was right.
    pub are_read: bool,
    pub are_concepts: bool,
    /// Whether the last option is "None of the Above", whatever its text.
    pub nota_last: bool,
    /// The options of every question, where no column lists them.
    pub all_options: Option<Vec<String>>,
}

pub(super) struct Options<'a> {
    pub names: Vec<Cow<'a, str>>,
    pub key: usize,
}

fn canonical(name: Cow<str>) -> Cow<str> {
    if name.eq_ignore_ascii_case(NONE_OF_THE_ABOVE) { NONE_OF_THE_ABOVE.into() } else { name }
}

fn index_of(cell: Cell, names: &[Cow<str>]) -> Result<usize> {
    let name = canonical(cell.name()?);
    names.iter().position(|option| *option == name).ok_or_else(|| {
        cell.error(format!("`{name:.60}` is not among the options ({:.200})", names.join("|")))
    })
}

impl Choices {
    pub(super) fn read<'a>(&'a self, row: Cells<'a>, concept: &str) -> Result<Options<'a>> {
        let mut names = match (&self.all_options, row.present("options")) {
            (Some(all), None) => all.iter().map(Cow::from).collect(),
            _ => Vec::from_iter(row.required("options")?.names("|")?.into_iter().map(canonical)),
        };
        if let (Some(last), true) = (names.last_mut(), self.nota_last) {
            *last = NONE_OF_THE_ABOVE.into();
        }
        if names.len() < 2 || names.iter().any(|name| name.is_empty()) {
            return Err(Error::in_column("options", "expected two or more, and none empty"));
        }
        let position = |name| names.iter().position(|option| option == name);
        let key = match (row.present("key"), self.are_concepts) {
            (None, true) => position(concept).or(position(NONE_OF_THE_ABOVE)).ok_or_else(|| {
                let problem = format!("neither the concept nor \"{NONE_OF_THE_ABOVE}\" is listed");
                Error::in_column("options", problem)
            })?,
            (Some(key), _) => index_of(key, &names)?,
            (None, false) => return Err(Error::in_column("key", "name the right option")),
        };
        Ok(Options { names, key })
    }
}

impl Options<'_> {
    /// The index of the option picked.
    pub fn pick(&self, row: Cells) -> Result<usize> {
        if let Some(label) = row.present("label") {
            let (index, count) = (label.number()?, self.names.len());
            let valid = (0..count).find(|&valid| valid as f64 == index);
            return valid.ok_or_else(|| label.error(format!("expected an index below {count}")));
        }
        let problem = "name the option picked, or give its index from 0 as `label`";
        let answer = row.cell("answer").ok_or_else(|| Error::in_column("answer", problem))?;
        index_of(answer, &self.names)
    }
}
