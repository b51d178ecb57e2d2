//! The charts of one report, and their files.

use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::canvas::{Anchor, Canvas, GREY, LINE_HEIGHT, text_width};
use super::{pdf, svg};
use crate::report::folder::OutputFolder;
use crate::report::names::{UniqueNames, ascii_slug};

#[derive(Serialize)]
pub struct Chart {
    /// Its name in the `charts` folder.
    pub file: String,
    /// It is not drawn, since a paper has its own caption.
    pub title: String,
    pub svg: String,
}

pub struct Gallery<'a> {
    out: &'a OutputFolder,
    /// Printed at the bottom of every chart.
    footnote: String,
    names: UniqueNames,
}

impl<'a> Gallery<'a> {
    pub const FOLDER: &'static str = "charts";

    pub fn new(out: &'a OutputFolder, notes: &[String]) -> Self {
        Self { out, footnote: notes.join("; "), names: UniqueNames::default() }
    }

    /// Writes a chart's files.
    pub fn add(&mut self, name: &str, title: &str, mut canvas: Canvas) -> Result<Chart> {
        if !self.footnote.is_empty() {
            canvas.width = canvas.width.max(text_width(&self.footnote) + 8.0);
            canvas.height += LINE_HEIGHT;
            let corner = (canvas.width - 4.0, canvas.height - LINE_HEIGHT / 2.0);
            canvas.text(corner, &self.footnote, Anchor::Right, GREY);
        }
        let (file, svg) = (self.names.reserve(&ascii_slug(name)) + ".svg", svg::write(&canvas));
        let path = Path::new(Self::FOLDER).join(&file);
        self.out.write(&path, &svg)?;
        self.out.write(path.with_extension("pdf"), pdf::write(&canvas)?)?;
        Ok(Chart { file, title: title.into(), svg })
    }
}
