//! Draws the trace of a learner or of a class as an SVG heat map.
//!
//! Cells have a minimum size, so the picture grows with the trace and its text stays legible. A
//! large one is divided into panels, each with its own labels.

use super::escape;
use crate::dataset::Texts;
use crate::eval::trace::{ClassTrace, Trace};

const ROW_HEIGHT: usize = 16;
const LEGEND_HEIGHT: usize = 54;
/// A panel is about as large as a screen.
const PANEL_COLUMNS: usize = 150;
const PANEL_ROWS: usize = 50;
/// Above each panel, for labels that are not turned.
const AXIS_HEIGHT: usize = 24;
const MAX_LABEL_CHARS: usize = 36;
const CHAR_WIDTH: usize = 7;
/// The number of colours. Adjacent cells of one colour are one shape, which keeps the file small.
const LEVELS: usize = 50;
/// Evenly spaced colours from a probability of 0 to 1: ColorBrewer's RdYlBu, without its darkest
/// ends, so that black marks show on all of them.
const STOPS: [[f32; 3]; 5] = [
    [215., 48., 39.],
    [253., 174., 97.],
    [255., 255., 191.],
    [171., 217., 233.],
    [69., 117., 180.],
];

pub fn heat_map(trace: &Trace, simulated: bool) -> String {
    let columns = trace.answers.len() + 1;
    let labels = concept_labels(&trace.concepts, &trace.names);
    let grid = Grid::new(labels, columns, (1000 / columns).clamp(8, 24), AXIS_HEIGHT);
    let mut shapes = vec![
        grid.cells(&trace.p_correct),
        key(250, mark(250, 34, true), "answered right"),
        key(370, mark(370, 34, false), "answered wrong"),
    ];
    // Each answer is marked in the column that follows it.
    for (step, answer) in (1..).zip(&trace.answers) {
        let centres = answer.concepts.iter().map(|&row| grid.centre(step, row));
        shapes.extend(centres.map(|(x, y)| mark(x, y, answer.correct)));
    }
    if trace.repeated_items > 0 {
        shapes.push(text(490, 38, "", "The chance is for a new item."));
    }
    for y in grid.above_panels().chain([grid.bottom() + 16]) {
        shapes.push(text(grid.left - 6, y, "text-anchor=\"end\" font-style=\"italic\"", "step"));
        let steps = (0..columns).step_by(if grid.cell_width > 12 { 5 } else { 10 });
        let label =
            |step| text(grid.centre(step, 0).0, y, "text-anchor=\"middle\"", &step.to_string());
        shapes.extend(steps.map(label));
    }
    let learner = truncate(&trace.learner, 30);
    let title = format!("Learner {learner}: the chance of a right answer after each step");
    grid.document(&title, simulated, &shapes.concat())
}

/// A row for each learner, and a column for each concept.
pub fn class_heat_map(class: &ClassTrace, simulated: bool) -> String {
    let concepts = concept_labels(&class.concepts, &class.names);
    let labels = class.learners.iter().map(|learner| truncate(&learner.name, MAX_LABEL_CHARS));
    let grid = Grid::new(labels.collect(), concepts.len(), 22, label_width(&concepts) + 6);
    let mut values = vec![vec![f32::NAN; concepts.len()]; class.learners.len()];
    let mut shapes = vec![key(250, ring(250, 34), "not practised yet")];
    for (row, learner) in class.learners.iter().enumerate() {
        for state in &learner.concepts {
            values[row][state.concept] = state.p_correct;
            let (x, y) = grid.centre(state.concept, row);
            shapes.extend((state.answers == 0).then(|| ring(x, y)));
        }
    }
    for y in grid.above_panels() {
        shapes.extend(concepts.iter().enumerate().map(|(column, label)| {
            let x = grid.centre(column, 0).0 + 4;
            text(x, y, &format!("transform=\"rotate(-90 {x} {y})\""), label)
        }));
    }
    let title = "Each learner's chance of a right answer, after their last one";
    grid.document(title, simulated, &(grid.cells(&values) + &shapes.concat()))
}

fn concept_labels(concepts: &[String], names: &Texts) -> Vec<String> {
    concepts.iter().map(|id| truncate(names.get(id).unwrap_or(id), MAX_LABEL_CHARS)).collect()
}

fn label_width(labels: &[String]) -> usize {
    // A character outside ASCII may be twice as wide.
    let columns_of = |label: &String| label.chars().map(|c| 2 - usize::from(c.is_ascii())).sum();
    12 + CHAR_WIDTH * labels.iter().map(columns_of).fold(5, usize::max)
}

struct Grid {
    /// One for each row.
    labels: Vec<String>,
    left: usize,
    columns: usize,
    cell_width: usize,
    axis_height: usize,
}

impl Grid {
    fn new(labels: Vec<String>, columns: usize, cell_width: usize, axis_height: usize) -> Self {
        Self { left: label_width(&labels), labels, columns, cell_width, axis_height }
    }

    fn x(&self, column: usize) -> usize {
        self.left * (1 + column / PANEL_COLUMNS) + column * self.cell_width
    }

    fn y(&self, row: usize) -> usize {
        LEGEND_HEIGHT + self.axis_height * (1 + row / PANEL_ROWS) + row * ROW_HEIGHT
    }

    fn centre(&self, column: usize, row: usize) -> (usize, usize) {
        (self.x(column) + self.cell_width / 2, self.y(row) + ROW_HEIGHT / 2)
    }

    /// The baseline of each panel's column labels.
    fn above_panels(&self) -> impl Iterator<Item = usize> {
        (0..self.labels.len()).step_by(PANEL_ROWS).map(|row| self.y(row) - 6)
    }

    fn right(&self) -> usize {
        self.x(self.columns - 1) + self.cell_width
    }

    fn bottom(&self) -> usize {
        self.y(self.labels.len().saturating_sub(1)) + ROW_HEIGHT
    }

    /// A path for each colour, with a thick line for each run of cells. NaN is left blank.
    fn cells(&self, rows: &[Vec<f32>]) -> String {
        let level = |p: f32| (!p.is_nan()).then(|| ((p * LEVELS as f32) as usize).min(LEVELS - 1));
        let mut paths = vec![String::new(); LEVELS];
        for (row, values) in rows.iter().enumerate() {
            let (mut column, y) = (0, self.y(row) + ROW_HEIGHT / 2);
            let panels = values.chunks(PANEL_COLUMNS);
            for run in panels.flat_map(|panel| panel.chunk_by(|&a, &b| level(a) == level(b))) {
                if let Some(level) = level(run[0]) {
                    paths[level] +=
                        &format!("M{} {y}h{}", self.x(column), run.len() * self.cell_width);
                }
                column += run.len();
            }
        }
        let used = paths.iter().enumerate().filter(|(_, path)| !path.is_empty());
        used.map(|(level, path)| stripes(level, path)).collect()
    }

    /// The `shapes`, with the title, the scale of colours and the rows' labels.
    fn document(&self, title: &str, simulated: bool, shapes: &str) -> String {
        let (width, height) = ((self.right() + 16).max(720), self.bottom() + 26);
        let title = format!("{title}{}", if simulated { " (simulated data)" } else { "" });
        let mut texts = text(4, 18, "font-size=\"15\" font-weight=\"bold\"", &title);
        for x in (0..self.columns).step_by(PANEL_COLUMNS).map(|column| self.x(column) - 6) {
            let labels = self.labels.iter().enumerate();
            texts.extend(
                labels.map(|(row, label)| text(x, self.y(row) + 12, "text-anchor=\"end\"", label)),
            );
        }
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
             viewBox=\"0 0 {width} {height}\" font-family=\"sans-serif\" font-size=\"12\" role=\"img\">\n\
             <title>{}</title>\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{shapes}{}{texts}</svg>\n",
            escape::xml(&title),
            colour_scale(),
        )
    }
}

fn stripes(level: usize, path: &str) -> String {
    let position = (level as f32 + 0.5) / LEVELS as f32 * (STOPS.len() - 1) as f32;
    let (low, high) = (STOPS[position as usize], STOPS[position as usize + 1]);
    let [r, g, b] = [0, 1, 2].map(|i| (low[i] + position.fract() * (high[i] - low[i])) as u8);
    format!(
        "<path stroke=\"#{r:02x}{g:02x}{b:02x}\" stroke-width=\"{}\" shape-rendering=\"crispEdges\" d=\"{path}\"/>\n",
        ROW_HEIGHT - 1
    )
}

fn mark(x: usize, y: usize, correct: bool) -> String {
    match correct {
        true => format!("<circle cx=\"{x}\" cy=\"{y}\" r=\"3\"/>\n"),
        false => format!(
            "<path stroke=\"black\" stroke-width=\"1.5\" d=\"M{x} {y}m-3-3l6 6m0-6l-6 6\"/>\n"
        ),
    }
}

fn ring(x: usize, y: usize) -> String {
    format!("<circle cx=\"{x}\" cy=\"{y}\" r=\"2.5\" fill=\"none\" stroke=\"black\"/>\n")
}

/// An entry of the legend, whose symbol is at `x`.
fn key(x: usize, symbol: String, label: &str) -> String {
    symbol + &text(x + 8, 38, "", label)
}

fn colour_scale() -> String {
    const LEFT: usize = 12;
    const STEP: usize = 4;
    let scale =
        (0..LEVELS).map(|level| stripes(level, &format!("M{} 34h{STEP}", LEFT + level * STEP)));
    let ticks = [(0, "0"), (LEVELS / 2, "0.5"), (LEVELS, "1")];
    let ticks =
        ticks.map(|(level, label)| text(LEFT + level * STEP, 54, "text-anchor=\"middle\"", label));
    scale.chain(ticks).collect()
}

fn text(x: usize, y: usize, attributes: &str, content: &str) -> String {
    format!("<text x=\"{x}\" y=\"{y}\" {attributes}>{}</text>\n", escape::xml(content))
}

/// Shortens text to `max_chars`, and replaces control characters, which XML cannot hold.
fn truncate(text: &str, max_chars: usize) -> String {
    let mut chars = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let kept: String = chars.by_ref().take(max_chars).collect();
    if chars.next().is_some() { kept + "…" } else { kept }
}
