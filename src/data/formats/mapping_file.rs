//! The file that `data.mapping` names.

use std::path::Path;

use anyhow::Result;

use crate::config::Document;

pub struct MappingFile {
    /// The keys of `columns`, which may be at the top of the file or under that name.
    pub columns: Document,
    /// The whole file, for its `query` and `tables`.
    pub reshaping: Document,
}

impl MappingFile {
    pub fn read(path: &Path) -> Result<Self> {
        let reshaping = Document::read(path)?;
        let rest = reshaping.without("query").without("tables");
        let is_wrapped = rest.get("columns").is_set() && rest.entries().len() == 1;
        Ok(Self { columns: if is_wrapped { rest.get("columns") } else { rest }, reshaping })
    }
}
