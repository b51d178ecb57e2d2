//! A matrix with a row for each learner and a column for each question.

use anyhow::Result;

use crate::data::io::{
    Cell, ColumnSpec, DataFile, HeaderFinder, SourceColumn, SourceRow, read_whole_rows,
};
use crate::error::{bad_input, column_hint};

/// Where the cells of one wanted column come from.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Column(usize),
    RowNumber,
    Question,
    Answer,
    Absent,
}

pub struct Matrix {
    sources: Vec<Source>,
    questions: Vec<usize>,
    /// The heading of the learners' ids, if they were found and have one.
    pub ids: Option<String>,
}

impl Matrix {
    /// Each of `specs` is `concept`, `correct`, a column of the file, or else `learner`.
    pub fn inspect(file: DataFile, specs: &[ColumnSpec], ignored: &[String]) -> Result<Self> {
        let (mut header, mut has_ids) = (Vec::new(), [false; 2]);
        read_whole_rows(file, &HeaderFinder::new(""), |row| {
            if header.is_empty() {
                header.extend(row.columns.iter().map(|column| column.name.clone()));
            }
            for (has_ids, cell) in has_ids.iter_mut().zip(row.cells) {
                *has_ids |= !cell.is_missing() && cell.flag().is_err();
            }
            Ok(())
        })?;
        // R and pandas write the rows' numbers first.
        let is_unnamed = |at: usize| ["", "Unnamed: 0"].contains(&header[at].as_str());
        let ids = match has_ids {
            [_, true] if is_unnamed(0) => Some(1),
            [true, _] => Some(0),
            _ => None,
        };

        let find = |spec: &ColumnSpec| match (spec.names[0], spec.matches(&header).first()) {
            ("concept", _) => Ok(Source::Question),
            ("correct", _) => Ok(Source::Answer),
            (_, Some(&at)) => Ok(Source::Column(at)),
            ("learner", None) => Ok(ids.map_or(Source::RowNumber, Source::Column)),
            _ if !spec.required || header.is_empty() => Ok(Source::Absent),
            (name, None) => Err(bad_input!(
                "{} has no column `{name}`; {}",
                file.path.display(),
                column_hint(name, &header)
            )),
        };
        let sources = specs.iter().map(find).collect::<Result<Vec<_>>>()?;
        let is_question = |&at: &usize| {
            let is_ignored = ignored.iter().any(|name| name.eq_ignore_ascii_case(&header[at]));
            !is_unnamed(at) && !is_ignored && !sources.contains(&Source::Column(at))
        };
        let ids = ids.filter(|&at| !is_unnamed(at) && sources.contains(&Source::Column(at)));
        Ok(Self {
            questions: (0..header.len()).filter(is_question).collect(),
            ids: ids.map(|at| header[at].clone()),
            sources,
        })
    }

    /// Calls `visit` with a row for each answer, and with the number of the matrix's row, counted
    /// from `first`. Returns the next number.
    pub fn read(
        &self,
        file: DataFile,
        specs: &[ColumnSpec],
        first: u32,
        mut visit: impl FnMut(&SourceRow, u32) -> Result<()>,
    ) -> Result<u32> {
        let columns = Vec::from_iter(specs.iter().map(|spec| SourceColumn::derived(spec.names[0])));
        let mut number = first;
        read_whole_rows(file, &HeaderFinder::new(""), |row| {
            for &at in self.questions.iter().filter(|&&at| !row.cell(at).is_missing_number()) {
                let advise = |problem| {
                    format!("{problem}; if it is not a question, list it in `data.columns.ignore`")
                };
                let answer = row.read(at, |cell| cell.flag().map_err(advise))?;
                let cell = |source: &Source| match *source {
                    Source::Column(at) => row.cell(at).clone(),
                    Source::RowNumber => Cell::Int(number.into()),
                    Source::Question => Cell::text(&row.columns[at].name),
                    Source::Answer => Cell::Bool(answer),
                    Source::Absent => Cell::NoColumn,
                };
                let cells = Vec::from_iter(self.sources.iter().map(cell));
                visit(&row.with_columns(&columns, &cells), number)?;
            }
            number += 1;
            Ok(())
        })?;
        Ok(number)
    }
}
