//! Errors caused by the user's input, and suggestions for misspelled names.

use std::fmt;

/// An error in a config, a data file or the command line. It makes the exit status 2.
#[derive(Debug)]
pub struct BadInput(pub String);

impl fmt::Display for BadInput {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for BadInput {}

/// Makes a [`BadInput`] error from a format string.
macro_rules! bad_input {
    ($($message:tt)*) => {
        anyhow::Error::new($crate::error::BadInput(format!($($message)*)))
    };
}

/// Returns a [`BadInput`] error unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::bad_input!($($message)*));
        }
    };
}

pub(crate) use {bad_input, require};

const MAX_LISTED: usize = 40;

fn nearest<'a>(word: &str, known: &'a [String]) -> Option<&'a String> {
    let word = word.to_lowercase();
    let distance = |name: &String| strsim::damerau_levenshtein(&word, &name.to_lowercase());
    let near = |name: &&String| distance(name) <= word.len().max(name.len()).div_ceil(3);
    known.iter().filter(near).min_by_key(|name| distance(name))
}

/// A hint for an unknown `word`: the closest of `known`, or else a list of them.
pub fn hint(word: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let known: Vec<String> = known.into_iter().map(|name| name.as_ref().to_owned()).collect();
    match nearest(word, &known) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None if known.is_empty() => "none is expected here".into(),
        None if known.len() > MAX_LISTED => {
            format!("expected one of `{}`, ...", known[..MAX_LISTED].join("`, `"))
        }
        None => format!("expected one of `{}`", known.join("`, `")),
    }
}

/// The columns that a table has, for an error about one that it lacks.
pub fn its_columns(names: &[String]) -> String {
    let (listed, rest) = names.split_at(names.len().min(MAX_LISTED));
    format!(
        "its columns are `{}`{}",
        listed.join("`, `"),
        if rest.is_empty() { "" } else { ", ..." }
    )
}

/// [`its_columns`], after the one that is closest to `word` if any is.
pub fn column_hint(word: &str, names: &[String]) -> String {
    match nearest(word, names) {
        Some(nearest) => format!("did you mean `{nearest}`? ({})", its_columns(names)),
        None => its_columns(names),
    }
}
