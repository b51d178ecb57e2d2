//! A `data` section, with the reason for each of its keys.

use serde_json::Value;

use crate::data::catalogue::shipped_mapping;

pub struct Line {
    /// A dotted key of `data`.
    pub key: String,
    /// `None` for a key that the user has to fill in.
    pub value: Option<Value>,
    pub comment: String,
}

pub struct Proposal {
    /// What the file is taken for.
    pub layout: &'static str,
    pub lines: Vec<Line>,
    /// The path and the text of the shipped mapping that it names.
    pub mapping: Option<(String, &'static str)>,
    /// The columns that nothing reads.
    pub unread: Vec<String>,
}

impl Proposal {
    pub fn new(layout: &'static str, format: &str) -> Self {
        let mut proposal = Self { layout, lines: Vec::new(), mapping: None, unread: Vec::new() };
        proposal.set("format", format, "");
        proposal
    }

    pub(super) fn with_mapping(layout: &'static str, name: &str) -> Self {
        let (mut proposal, path) = (Self::new(layout, "table"), format!("mappings/{name}.yaml"));
        proposal.set("mapping", &*path, "its first lines say what it keeps");
        Self { mapping: shipped_mapping(name).map(|text| (path, text)), ..proposal }
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>, comment: impl Into<String>) {
        self.lines.push(Line {
            key: key.into(),
            value: Some(value.into()),
            comment: comment.into(),
        });
    }

    pub(super) fn leave_open(&mut self, key: &str, question: impl Into<String>) {
        self.lines.push(Line { key: key.into(), value: None, comment: question.into() });
    }

    pub fn has(&self, key: &str) -> bool {
        self.lines.iter().any(|line| line.key == key)
    }

    pub fn is_complete(&self) -> bool {
        self.lines.iter().all(|line| line.value.is_some())
    }

    /// The keys that have a value.
    pub fn settings(&self) -> impl Iterator<Item = (&str, Value)> {
        self.lines.iter().filter_map(|line| Some((&*line.key, line.value.clone()?)))
    }
}
