//! Draws a learner's trace as an SVG heat map.
//!
//! Cells have a minimum size, so the picture grows with the trace and its text stays legible. A
//! large one is divided into panels, each with its own labels.

use super::escape;
use crate::eval::trace::Trace;

const ROW_HEIGHT: usize = 16;
const TOP: usize = 78;
/// A panel is about as large as a screen.
const PANEL_COLUMNS: usize = 150;
const PANEL_ROWS: usize = 50;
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
    let labels = Vec::from_iter(
        trace.concepts.iter().map(|id| truncate(trace.display_name(id), MAX_LABEL_CHARS)),
    );
    // A character outside ASCII may be twice as wide.
    let columns_of = |label: &String| label.chars().map(|c| 2 - usize::from(c.is_ascii())).sum();
    let columns = trace.answers.len() + 1;
    let grid = Grid {
        left: 12 + CHAR_WIDTH * labels.iter().map(columns_of).fold(5, usize::max),
        cell_width: (1000 / columns).clamp(8, 24),
        columns,
        rows: labels.len(),
    };
    let (width, height) = ((grid.right() + 16).max(720), grid.bottom() + 26);
    let source = if simulated { " (simulated data)" } else { "" };
    let title = format!(
        "Learner {}: the chance of a right answer after each step{source}",
        truncate(&trace.learner, 30)
    );

    let mut texts = vec![text(4, 18, "font-size=\"15\" font-weight=\"bold\"", &title)];
    if trace.repeated_items > 0 {
        texts.push(text(490, 38, "", "The chance is for a new item."));
    }
    for x in (0..columns).step_by(PANEL_COLUMNS).map(|column| grid.x(column) - 6) {
        let labels = labels.iter().enumerate();
        texts.extend(
            labels.map(|(row, label)| text(x, grid.y(row) + 12, "text-anchor=\"end\"", label)),
        );
    }
    let above_panels = (0..grid.rows).step_by(PANEL_ROWS).map(|row| grid.y(row) - 6);
    for y in above_panels.chain([grid.bottom() + 16]) {
        texts.push(text(grid.left - 6, y, "text-anchor=\"end\" font-style=\"italic\"", "step"));
        for step in (0..columns).step_by(if grid.cell_width > 12 { 5 } else { 10 }) {
            texts.push(text(
                grid.x(step) + grid.cell_width / 2,
                y,
                "text-anchor=\"middle\"",
                &step.to_string(),
            ));
        }
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
         viewBox=\"0 0 {width} {height}\" font-family=\"sans-serif\" font-size=\"12\" role=\"img\">\n\
         <title>{}</title>\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{}{}{}{}</svg>\n",
        escape::xml(&title),
        grid.cells(trace),
        grid.marks(trace),
        legend(),
        texts.concat(),
    )
}

struct Grid {
    left: usize,
    cell_width: usize,
    columns: usize,
    rows: usize,
}

impl Grid {
    fn x(&self, column: usize) -> usize {
        self.left * (1 + column / PANEL_COLUMNS) + column * self.cell_width
    }

    fn y(&self, row: usize) -> usize {
        TOP + AXIS_HEIGHT * (row / PANEL_ROWS) + row * ROW_HEIGHT
    }

    fn right(&self) -> usize {
        self.x(self.columns - 1) + self.cell_width
    }

    fn bottom(&self) -> usize {
        self.y(self.rows.saturating_sub(1)) + ROW_HEIGHT
    }

    /// A path for each colour, with a thick line for each run of cells.
    fn cells(&self, trace: &Trace) -> String {
        let level = |p: f32| ((p * LEVELS as f32) as usize).min(LEVELS - 1);
        let mut paths = vec![String::new(); LEVELS];
        for (row, values) in trace.p_correct.iter().enumerate() {
            let (mut column, y) = (0, self.y(row) + ROW_HEIGHT / 2);
            let panels = values.chunks(PANEL_COLUMNS);
            for run in panels.flat_map(|panel| panel.chunk_by(|&a, &b| level(a) == level(b))) {
                paths[level(run[0])] +=
                    &format!("M{} {y}h{}", self.x(column), run.len() * self.cell_width);
                column += run.len();
            }
        }
        let used = paths.iter().enumerate().filter(|(_, path)| !path.is_empty());
        used.map(|(level, path)| stripes(level, path)).collect()
    }

    /// Marks each answer in the column that follows it.
    fn marks(&self, trace: &Trace) -> String {
        let marks = (1..).zip(&trace.answers).flat_map(|(step, answer)| {
            let x = self.x(step) + self.cell_width / 2;
            answer
                .concepts
                .iter()
                .map(move |&row| mark(x, self.y(row) + ROW_HEIGHT / 2, answer.correct))
        });
        marks.collect()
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

fn legend() -> String {
    const LEFT: usize = 12;
    const STEP: usize = 4;
    let scale =
        (0..LEVELS).map(|level| stripes(level, &format!("M{} 34h{STEP}", LEFT + level * STEP)));
    let ticks = [(0, "0"), (LEVELS / 2, "0.5"), (LEVELS, "1")];
    let ticks =
        ticks.map(|(level, label)| text(LEFT + level * STEP, 54, "text-anchor=\"middle\"", label));
    let keys = [(250, true, "answered right"), (370, false, "answered wrong")];
    let keys = keys.map(|(x, correct, label)| mark(x, 34, correct) + &text(x + 8, 38, "", label));
    scale.chain(ticks).chain(keys).collect()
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
