//! Why a model, a state or a row is refused.

use std::fmt;

use crate::stored::Stored;

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The bytes are something else.
    Foreign(Stored),
    /// The bytes were cut short or changed.
    Damaged(Stored),
    /// There are more bytes than [`Stored::max_bytes`].
    TooLarge(Stored),
    /// A later release wrote the bytes.
    Newer(Stored),
    /// The state was saved by another model.
    OtherModel,
    /// A value of a row is missing or wrong.
    Row {
        /// The row's index among the questions, if there are several.
        index: Option<usize>,
        column: String,
        problem: String,
    },
    /// The model gave no probability, which takes a forged model or state.
    NoProbability,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn in_column(column: &str, problem: impl Into<String>) -> Self {
        Self::Row { index: None, column: column.into(), problem: problem.into() }
    }

    pub(crate) fn at(mut self, row: usize) -> Self {
        if let Self::Row { index, .. } = &mut self {
            *index = Some(row);
        }
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Foreign(Stored::Model) => write!(f, "this is not a file that `cb export` wrote"),
            Self::Foreign(Stored::State) => write!(f, "this is not a learner's saved state"),
            Self::Damaged(what) => write!(f, "the {what} is damaged or incomplete"),
            Self::TooLarge(what) => {
                write!(f, "the {what} is larger than {} MiB", what.max_bytes() >> 20)
            }
            Self::Newer(what) => write!(f, "the {what} needs a newer release of cb-runtime"),
            Self::OtherModel => write!(
                f,
                "the state was saved by another model; start a new learner, and replay their history"
            ),
            Self::Row { index: None, column, problem } => write!(f, "`{column}`: {problem}"),
            Self::Row { index: Some(index), column, problem } => {
                write!(f, "question {index}: `{column}`: {problem}")
            }
            Self::NoProbability => write!(f, "the model or the state holds impossible values"),
        }
    }
}

impl std::error::Error for Error {}
