//! Where a value was written.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Debug)]
pub struct SourceFile {
    pub path: PathBuf,
    pub text: String,
}

#[derive(Clone, Debug)]
pub enum Origin {
    Default,
    /// A command-line argument, as typed.
    Flag(String),
    /// A line of a file, counted from 1.
    Line(Arc<SourceFile>, usize),
}

impl Origin {
    /// The folder that a relative path written here starts from.
    pub fn folder(&self) -> &Path {
        match self {
            Self::Line(file, _) => file.path.parent().unwrap_or(Path::new("")),
            Self::Default | Self::Flag(_) => Path::new(""),
        }
    }

    /// Formats `message` with this location and a quote of the source line.
    pub(super) fn annotate(&self, message: &str) -> String {
        const MAX_QUOTE_LENGTH: usize = 160;
        match self {
            Self::Default => message.to_owned(),
            Self::Flag(_) => format!("{self}: {message}"),
            Self::Line(file, line) => {
                let text = file.text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
                let quote: String = text.chars().take(MAX_QUOTE_LENGTH).collect();
                format!("{self}: {message}\n{line:>5} | {quote}")
            }
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => formatter.write_str("default"),
            Self::Flag(flag) => formatter.write_str(flag),
            Self::Line(file, line) => write!(formatter, "{}:{line}", file.path.display()),
        }
    }
}
