//! Lays score tables out for LaTeX, which cannot scroll: one that is too wide or too long for a
//! page is split. Lengths are in points, estimated for the 8-point type of `table.tex`.

use std::ops::Range;

use serde::Serialize;

use super::scores::ScoreCell;

/// The text width of the `article` class, and about the least that a paper has.
const PAGE_WIDTH: usize = 345;
/// The width of one column of a two-column paper.
const COLUMN_WIDTH: usize = 215;
const MAX_NAME_WIDTH: usize = 110;
const MAX_HEADING_WIDTH: usize = 90;
const COLUMN_GAP: usize = 6;
/// Room for the error in the width of a word, which cannot wrap.
const SLACK: usize = 2;
/// The lines that fit a page below a caption.
const MAX_LINES: usize = 44;
/// The height of the headings and rules of a block.
const HEADING_LINES: usize = 5;

/// One float.
#[derive(Serialize)]
pub struct LatexTable {
    caption: String,
    /// Whether an earlier float has the same caption.
    continued: bool,
    /// Whether it needs both columns of a two-column paper.
    wide: bool,
    has_std: bool,
    /// The width at which the runs' names wrap; 0 if none does.
    name_width: usize,
    /// Shown one below the other.
    blocks: Vec<LatexBlock>,
}

/// One `tabular`, with some of the rows and columns.
#[derive(Serialize)]
struct LatexBlock {
    headings: Vec<LatexHeading>,
    rows: Vec<LatexRow>,
}

#[derive(Serialize)]
struct LatexHeading {
    text: String,
    /// The width at which it wraps; 0 if it does not.
    width: usize,
}

#[derive(Serialize)]
pub struct LatexRow {
    pub name: String,
    pub cells: Vec<ScoreCell>,
}

/// The floats that show one table.
pub fn layout(caption: &str, headings: &[impl AsRef<str>], rows: &[LatexRow]) -> Vec<LatexTable> {
    let headings = Vec::from_iter(headings.iter().map(AsRef::as_ref));
    let longest_name = rows.iter().map(|row| text_width(&row.name)).max().unwrap_or(0);
    let name_width = longest_name.min(MAX_NAME_WIDTH);
    let widths = Vec::from_iter(headings.iter().enumerate().map(|(column, heading)| {
        let cells = rows.iter().map(|row| cell_width(&row.cells[column]));
        let words = heading.split(' ').map(|word| text_width(word) + SLACK);
        let in_three_lines = (text_width(heading) / 3).min(MAX_HEADING_WIDTH);
        COLUMN_GAP + cells.chain(words).fold(in_three_lines, usize::max)
    }));
    let heights =
        Vec::from_iter(rows.iter().map(|row| text_width(&row.name).div_ceil(MAX_NAME_WIDTH)));

    let heading = |column: usize| {
        let (text, width) = (headings[column], widths[column] - COLUMN_GAP);
        LatexHeading { text: text.into(), width: if text_width(text) > width { width } else { 0 } }
    };
    let (mut blocks, mut block_heights) = (Vec::new(), Vec::new());
    for columns in partition(&widths, PAGE_WIDTH - name_width) {
        for part in partition(&heights, MAX_LINES - HEADING_LINES) {
            let row = |LatexRow { name, cells }: &LatexRow| LatexRow {
                name: name.clone(),
                cells: cells[columns.clone()].into(),
            };
            block_heights.push(HEADING_LINES + heights[part.clone()].iter().sum::<usize>());
            blocks.push(LatexBlock {
                headings: columns.clone().map(heading).collect(),
                rows: rows[part].iter().map(row).collect(),
            });
        }
    }

    let mut blocks = blocks.into_iter();
    let float = |part: Range<usize>| LatexTable {
        caption: caption.into(),
        continued: part.start > 0,
        wide: name_width + widths.iter().sum::<usize>() > COLUMN_WIDTH,
        has_std: rows.iter().flat_map(|row| &row.cells).any(|cell| !cell.std.is_empty()),
        name_width: if longest_name > name_width { name_width } else { 0 },
        blocks: blocks.by_ref().take(part.len()).collect(),
    };
    partition(&block_heights, MAX_LINES).into_iter().map(float).collect()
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
fn cell_width(ScoreCell { mean, std, note, .. }: &ScoreCell) -> usize {
    let small = |text: &str| if text.is_empty() { 0 } else { 7 + text_width(text) * 4 / 5 };
    if mean.is_empty() {
        text_width(note)
    } else {
        text_width(mean) * 11 / 10 + small(std) + small(note)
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
