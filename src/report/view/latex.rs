//! Lays tables out for LaTeX, which cannot scroll: one that is too wide or too long for a page is
//! split. Lengths are in points, estimated for the 8-point type of `table.tex`.

use std::ops::Range;

use serde::Serialize;

use super::cell::ScoreCell;
use crate::report::names::ascii_slug;

/// The text width of the `article` class, and about the least that a paper has.
const PAGE_WIDTH: usize = 345;
/// The width of one column of a two-column paper.
const COLUMN_WIDTH: usize = 215;
const MAX_NAME_WIDTH: usize = 130;
const MAX_HEADING_WIDTH: usize = 90;
const COLUMN_GAP: usize = 6;
/// Room for the error in the width of a word, which cannot wrap.
const SLACK: usize = 2;
/// The lines that fit a page below a caption.
const MAX_LINES: usize = 44;
/// The height of the headings and rules of a block.
const HEADING_LINES: usize = 5;

/// A table before it is split.
pub struct Table {
    /// What its label is made from.
    pub name: String,
    pub caption: String,
    /// The sentences that follow the caption.
    pub legend: Vec<String>,
    /// The heading of the rows' names.
    pub stub: &'static str,
    pub groups: Vec<ColumnGroup>,
    pub rows: Vec<LatexRow>,
}

/// Columns under a common heading, which may be empty.
pub struct ColumnGroup {
    pub heading: String,
    pub columns: Vec<String>,
}

impl ColumnGroup {
    pub fn new(heading: &str, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { heading: heading.into(), columns: columns.into_iter().map(Into::into).collect() }
    }
}

#[derive(Clone, Serialize)]
pub struct LatexRow {
    pub name: String,
    pub cells: Vec<ScoreCell>,
    /// Whether a rule is drawn above it.
    pub ruled: bool,
}

impl LatexRow {
    pub fn new(name: impl Into<String>, cells: impl IntoIterator<Item = ScoreCell>) -> Self {
        Self { name: name.into(), cells: cells.into_iter().collect(), ruled: false }
    }
}

/// One float.
#[derive(Serialize)]
pub struct LatexTable {
    label: String,
    caption: String,
    legend: Vec<String>,
    /// Whether an earlier float has the same caption.
    continued: bool,
    /// Whether it needs both columns of a two-column paper.
    wide: bool,
    has_std: bool,
    stub: &'static str,
    /// The width at which the runs' names wrap; 0 if none does.
    name_width: usize,
    /// Shown one below the other.
    blocks: Vec<LatexBlock>,
}

/// One `tabular`, with some of the rows and columns.
#[derive(Serialize)]
struct LatexBlock {
    /// The row above `headings`; empty if there is none.
    groups: Vec<LatexHeading>,
    headings: Vec<LatexHeading>,
    rows: Vec<LatexRow>,
}

#[derive(Serialize)]
struct LatexHeading {
    text: String,
    /// The width at which it wraps; 0 if it does not.
    width: usize,
    /// The columns that it spans, from 1 for the names'.
    first: usize,
    last: usize,
}

struct Column<'a> {
    group: usize,
    heading: &'a str,
    /// With the gap before it.
    width: usize,
}

impl Table {
    fn columns(&self) -> Vec<Column<'_>> {
        let mut columns = Vec::new();
        for (group, ColumnGroup { heading: above, columns: headings }) in
            self.groups.iter().enumerate()
        {
            let share = (least_width(above) + COLUMN_GAP).div_ceil(headings.len().max(1));
            for heading in headings {
                let cells = self.rows.iter().map(|row| cell_width(&row.cells[columns.len()]));
                let width = share.max(COLUMN_GAP + cells.fold(least_width(heading), usize::max));
                columns.push(Column { group, heading, width });
            }
        }
        columns
    }

    /// The floats that show it.
    pub fn layout(&self, page_width: Option<usize>) -> Vec<LatexTable> {
        let longest_name = self
            .rows
            .iter()
            .map(|row| text_width(&row.name))
            .fold(text_width(self.stub), usize::max);
        let words = self
            .rows
            .iter()
            .flat_map(|row| row.name.split(' '))
            .map(|word| text_width(word) + SLACK);
        let name_width = longest_name.min(words.fold(MAX_NAME_WIDTH, usize::max));
        let heights =
            Vec::from_iter(self.rows.iter().map(|row| text_width(&row.name).div_ceil(name_width)));
        let (columns, room) =
            (self.columns(), page_width.unwrap_or(PAGE_WIDTH).saturating_sub(name_width));

        // A group stays together if it can.
        let groups = columns.chunk_by(|a, b| a.group == b.group);
        let units = Vec::from_iter(
            groups.flat_map(|it| it.chunks(if width(it) <= room { it.len() } else { 1 })),
        );
        let (mut blocks, mut block_heights, mut start) = (Vec::new(), Vec::new(), 0);
        for part in partition(&Vec::from_iter(units.iter().copied().map(width)), room) {
            let end = start + units[part].iter().map(|unit| unit.len()).sum::<usize>();
            for rows in partition(&heights, MAX_LINES - HEADING_LINES) {
                block_heights.push(HEADING_LINES + heights[rows.clone()].iter().sum::<usize>());
                blocks.push(self.block(&columns, start..end, rows));
            }
            start = end;
        }

        let mut blocks = blocks.into_iter();
        let float = |part: Range<usize>| LatexTable {
            label: format!("tab:{}", ascii_slug(&self.name)),
            caption: self.caption.clone(),
            legend: self.legend.clone(),
            continued: part.start > 0,
            wide: name_width + width(&columns) > COLUMN_WIDTH,
            has_std: self.rows.iter().flat_map(|row| &row.cells).any(|cell| !cell.std.is_empty()),
            stub: self.stub,
            name_width: if longest_name > name_width { name_width } else { 0 },
            blocks: blocks.by_ref().take(part.len()).collect(),
        };
        partition(&block_heights, MAX_LINES).into_iter().map(float).collect()
    }

    fn block(&self, all: &[Column], chosen: Range<usize>, rows: Range<usize>) -> LatexBlock {
        let columns = &all[chosen.clone()];
        let groups = columns.chunk_by(|a, b| a.group == b.group);
        let mut groups = headings(groups.map(|span| (&*self.groups[span[0].group].heading, span)));
        if groups.iter().all(|group| group.text.is_empty()) {
            groups.clear();
        }
        let row =
            |row: &LatexRow| LatexRow { cells: row.cells[chosen.clone()].into(), ..row.clone() };
        LatexBlock {
            groups,
            headings: headings(columns.chunks(1).map(|span| (span[0].heading, span))),
            rows: self.rows[rows].iter().map(row).collect(),
        }
    }
}

/// A row of headings, each with the columns that it spans.
fn headings<'a>(spans: impl Iterator<Item = (&'a str, &'a [Column<'a>])>) -> Vec<LatexHeading> {
    let mut last = 1;
    let heading = |(text, span): (&str, &[Column])| {
        let (first, room) = (last + 1, width(span) - COLUMN_GAP);
        last += span.len();
        LatexHeading {
            text: text.into(),
            width: if text_width(text) > room { room } else { 0 },
            first,
            last,
        }
    };
    spans.map(heading).collect()
}

fn width(columns: &[Column]) -> usize {
    columns.iter().map(|column| column.width).sum()
}

/// The width at which a heading takes about two lines.
fn least_width(heading: &str) -> usize {
    let words = heading.split(' ').map(|word| text_width(word) + SLACK);
    words.fold((text_width(heading) * 3 / 5).min(MAX_HEADING_WIDTH), usize::max)
}

fn text_width(text: &str) -> usize {
    let tenths = |c: char| match c {
        ' ' | '.' | ',' | '-' | '(' | ')' | 'f' | 'i' | 'j' | 'l' | 'r' | 's' | 't' => 32,
        'a'..='k' | 'n'..='v' | 'x'..='z' | '0'..='9' => 44,
        'M' | 'W' | '%' | '&' | '@' => 88,
        _ => 68,
    };
    text.chars().map(tenths).sum::<usize>().div_ceil(10)
}

/// The mean may be bold, and what follows it is in smaller type.
fn cell_width(ScoreCell { mean, std, note, mark, .. }: &ScoreCell) -> usize {
    let small = |text: &str| if text.is_empty() { 0 } else { 7 + text_width(text) * 4 / 5 };
    if mean.is_empty() {
        text_width(note)
    } else {
        text_width(mean) * 11 / 10 + 4 * mark.chars().count() + small(std) + small(note)
    }
}

/// Splits `sizes` into the fewest ranges that each fit `limit`, as evenly as that allows.
fn partition(sizes: &[usize], limit: usize) -> Vec<Range<usize>> {
    let fill = |limit: usize| {
        let mut ranges: Vec<Range<usize>> = Vec::new();
        for index in 0..sizes.len() {
            match ranges.last_mut() {
                Some(last) if sizes[last.start..=index].iter().sum::<usize>() <= limit => {
                    last.end += 1
                }
                _ => ranges.push(index..index + 1),
            }
        }
        ranges
    };
    let fewest = fill(limit).len();
    (0..=limit).map(fill).find(|ranges| ranges.len() == fewest).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::partition;

    #[test]
    fn columns_are_split_evenly_and_an_oversized_one_stands_alone() {
        assert_eq!(partition(&[10; 6], 50), [0..3, 3..6]);
        assert_eq!(partition(&[10, 10, 99, 10], 50), [0..2, 2..3, 3..4]);
        assert!(partition(&[], 50).is_empty());
    }
}
