//! The report of `cb data report`.

mod findings;
mod page;
mod sheets;

use anyhow::Result;

use self::findings::Finding;
pub use self::findings::data_sizes;
use super::folder::OutputFolder;
use super::output::write_page;
use crate::content::Content;
use crate::data::DataSummary;

const TEMPLATE: &str = include_str!("../../../reports/content.html");

pub struct ContentReport<'a> {
    pub title: String,
    pub summary: &'a DataSummary,
    pub content: &'a Content,
}

impl ContentReport<'_> {
    pub fn write(&self, out: &OutputFolder) -> Result<()> {
        sheets::write(self.content, out)?;
        write_page(TEMPLATE, &page::Page::new(&self.title, self.summary, self.content, out)?, out)
    }

    /// The findings, for the terminal.
    pub fn text(&self) -> String {
        let start = format!("{}: {}", self.title, data_sizes(self.summary));
        let findings = Finding::all(self.content).into_iter().map(|it| format!("  {}", it.text));
        Vec::from_iter([start].into_iter().chain(findings)).join("\n")
    }
}
