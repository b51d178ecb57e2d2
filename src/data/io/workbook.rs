//! Turns the sheets of an Excel workbook into CSV, so that they read as they would if exported.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::Result;
use calamine::{Data, Reader, SheetType, SheetVisible, Xls, Xlsx, open_workbook};

use super::dialect::{MAX_HEADER_DEPTH, column_names, records};
use super::row::Selection;
use super::text::read_error;
use crate::error::{bad_input, require};

const MAX_UNPACKED_BYTES: u64 = 512 << 20;
/// In the rectangle that a sheet uses.
const MAX_CELLS: usize = 20_000_000;

pub struct Sheet {
    name: String,
    csv: Vec<u8>,
}

pub fn xlsx_sheets(path: &Path) -> Result<Vec<Sheet>> {
    let mut archive = zip::ZipArchive::new(File::open(path)?).map_err(read_error(path))?;
    require!(
        archive.by_name("xl/workbook.xml").is_ok(),
        "{} is a zip archive or an OpenDocument file; unpack it, or save it as XLSX or CSV",
        path.display()
    );
    let sizes = (0..archive.len()).filter_map(|at| Some(archive.by_index_raw(at).ok()?.size()));
    require_size(path, sizes.fold(0, u64::saturating_add))?;

    let mut workbook: Xlsx<_> = open_workbook(path).map_err(read_error(path))?;
    let names = visible_sheets(&workbook);
    let read = |name: String| {
        // A range would allocate every cell up to the furthest one.
        let mut cells = workbook.worksheet_cells_reader(&name).map_err(read_error(path))?;
        let mut grid = Grid::default();
        while let Some(cell) = cells.next_cell().map_err(read_error(path))? {
            grid.add(cell.get_position(), &cell.get_value().clone().into());
        }
        grid.into_sheet(path, name.clone())
    };
    names.into_iter().map(read).collect()
}

pub fn xls_sheets(path: &Path) -> Result<Vec<Sheet>> {
    require_size(path, path.metadata()?.len())?;
    let mut workbook: Xls<_> = open_workbook(path).map_err(|error| {
        bad_input!("{} is not an Excel workbook, or has a password: {error}", path.display())
    })?;
    let mut sheets = Vec::new();
    for name in visible_sheets(&workbook) {
        let range = workbook.worksheet_range(&name).map_err(read_error(path))?;
        let ((top, left), mut grid) = (range.start().unwrap_or_default(), Grid::default());
        for (row, column, value) in range.used_cells() {
            grid.add((top + row as u32, left + column as u32), value);
        }
        sheets.push(grid.into_sheet(path, name)?);
    }
    Ok(sheets)
}

/// The CSV of the sheet whose header has the most of the selected columns.
pub fn choose(path: &Path, mut sheets: Vec<Sheet>, selection: Selection) -> Result<Vec<u8>> {
    let matches = |sheet: &Sheet| {
        let headers = records(&sheet.csv, b',').take(MAX_HEADER_DEPTH);
        headers.map(|record| selection.matches(&column_names(&record))).max()
    };
    let most = sheets.iter().filter_map(matches).max();
    sheets.retain(|sheet| most.is_some() && matches(sheet) == most);
    require!(
        sheets.len() < 2,
        "{} has several sheets that could hold the table, `{}`; hide the others, or save each as a \
         file in one folder",
        path.display(),
        Vec::from_iter(sheets.iter().map(|sheet| &*sheet.name)).join("`, `")
    );
    sheets.pop().map(|sheet| sheet.csv).ok_or_else(|| bad_input!("{} is empty", path.display()))
}

fn require_size(path: &Path, bytes: u64) -> Result<()> {
    require!(
        bytes <= MAX_UNPACKED_BYTES,
        "{} unpacks to more than {} MiB; save it as CSV",
        path.display(),
        MAX_UNPACKED_BYTES >> 20
    );
    Ok(())
}

fn visible_sheets(workbook: &impl Reader<BufReader<File>>) -> Vec<String> {
    let sheets = workbook.sheets_metadata().iter();
    sheets
        .filter(|sheet| sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet)
        .map(|sheet| sheet.name.clone())
        .collect()
}

/// The cells that are not empty, by row and column.
#[derive(Default)]
struct Grid(Vec<((u32, u32), String)>);

impl Grid {
    fn add(&mut self, position: (u32, u32), value: &Data) {
        let text = match value {
            Data::Empty => return,
            // Excel keeps 15 digits. In this form, a longer id is known to have been rounded.
            Data::Float(number) if *number >= 1e15 => format!("{number:E}").replace('E', "E+"),
            Data::DateTime(span) if span.is_duration() || span.as_f64() < 1.0 => {
                format!("{:.3}", span.as_f64() * 86_400.0)
            }
            Data::DateTime(date) => {
                let (year, month, day, hour, minute, second, milli) = date.to_ymd_hms_milli();
                format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{milli:03}")
            }
            other => other.to_string(),
        };
        self.0.push((position, text));
    }

    fn into_sheet(mut self, path: &Path, name: String) -> Result<Sheet> {
        self.0.sort_by_key(|(position, _)| *position);
        let columns = || self.0.iter().map(|((_, column), _)| *column as usize);
        let (left, right) = (columns().min().unwrap_or(0), columns().max().unwrap_or(0));
        let height = self.0.last().map_or(0, |((row, _), _)| *row as usize + 1);
        require!(
            height * (right + 1 - left) <= MAX_CELLS,
            "{}: the sheet `{name}` spans more than {MAX_CELLS} cells; save it as CSV",
            path.display()
        );
        let (mut csv, mut cells) = (csv::Writer::from_writer(Vec::new()), self.0.iter().peekable());
        for row in 0..height as u32 {
            let mut record = vec![""; right + 1 - left];
            while let Some(((_, column), text)) = cells.next_if(|((at, _), _)| *at == row) {
                record[*column as usize - left] = text;
            }
            csv.write_record(record)?;
        }
        Ok(Sheet { name, csv: csv.into_inner()? })
    }
}
