//! Reads the rows of every type of table, and of a query's result, through one function.

use anyhow::Result;

use super::file_kind::FileKind;
use super::header_finder::HeaderFinder;
use super::row::{ColumnSpec, RowVisitor, Selection, SourceRow, Unit};
use super::text::DataFile;
use super::{delimited, json_reader, parquet_reader, query_result, workbook};

/// Calls `visit` with the named columns of each row that is not blank. A folder is a query's result.
pub fn read_rows<'a>(
    file: impl Into<DataFile<'a>>,
    specs: &[ColumnSpec],
    mut visit: impl FnMut(&SourceRow) -> Result<()>,
) -> Result<()> {
    let file = file.into();
    if file.path.is_dir() {
        query_result::read(file.path, specs, &mut visit)
    } else {
        read_file(file, Selection::Named(specs), &mut visit)
    }
}

/// Calls `visit` with all the columns of each row that is not blank.
pub fn read_whole_rows(
    file: DataFile,
    finder: &HeaderFinder,
    mut visit: impl FnMut(&SourceRow) -> Result<()>,
) -> Result<()> {
    read_file(file, Selection::All(finder), &mut visit)
}

fn read_file(file: DataFile, selection: Selection, visit: RowVisitor) -> Result<()> {
    let path = file.path;
    let sheets = match FileKind::of(file)? {
        FileKind::Delimited => {
            return delimited::read(path, file.open_text()?, Unit::Line, selection, visit);
        }
        FileKind::JsonLines => return json_reader::read_lines(file, selection, visit),
        FileKind::JsonDocument => return json_reader::read_document(file, selection, visit),
        FileKind::Parquet => return parquet_reader::read(path, selection, visit),
        FileKind::Xlsx => workbook::xlsx_sheets(path)?,
        FileKind::Xls => workbook::xls_sheets(path)?,
    };
    let sheet = workbook::choose(path, sheets, selection)?;
    delimited::read(path, sheet.as_slice(), Unit::Row, selection, visit)
}
