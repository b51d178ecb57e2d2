//! Line and scatter charts, with a legend below.

use std::iter::zip;

use super::axis::{ChartAxis, Scale, Ticks};
use super::canvas::{
    Anchor, Canvas, FOREGROUND, GREY, GRID, LINE_HEIGHT, PALETTE, Point, Stroke, WIDTH, text_width,
    widest,
};

const PLOT_HEIGHT: f64 = 210.0;
/// The width of a legend's sample of a line, and of the space around it.
const SAMPLE: f64 = 24.0;
const SAMPLE_SPACE: f64 = SAMPLE + 20.0;
/// They tell lines apart once the palette has run out.
const DASHES: [&[f32]; 4] = [&[], &[7.0, 3.0], &[2.0, 2.0], &[8.0, 2.0, 2.0, 2.0]];

#[derive(Clone, Copy, PartialEq)]
pub enum SeriesStyle {
    /// A line in the palette's style with this index.
    Line(usize),
    Points(usize),
    /// Both of those.
    Joined(usize),
    /// Observed values, as opposed to predictions.
    Observed,
    /// A thin grey line, such as chance level.
    ReferenceLine,
    /// Grey points, such as pruned trials.
    MutedPoints,
}

pub struct Series {
    pub name: String,
    pub style: SeriesStyle,
    pub points: Vec<Point>,
    /// Empty, or one for each point.
    pub intervals: Vec<[f64; 2]>,
}

impl Series {
    pub fn new(name: &str, style: SeriesStyle, points: Vec<Point>) -> Self {
        Self { name: name.into(), style, points, intervals: Vec::new() }
    }

    fn stroke(&self) -> Stroke {
        match self.style {
            SeriesStyle::Line(index) | SeriesStyle::Points(index) | SeriesStyle::Joined(index) => {
                let dashes = DASHES[index / PALETTE.len() % DASHES.len()];
                Stroke { colour: PALETTE[index % PALETTE.len()], width: 2.0, dashes }
            }
            SeriesStyle::Observed => Stroke::solid(FOREGROUND, 2.0),
            SeriesStyle::ReferenceLine | SeriesStyle::MutedPoints => Stroke::solid(GREY, 1.0),
        }
    }

    fn draw(&self, line: &[Point], dots: &[Point], canvas: &mut Canvas) {
        let is_scatter = matches!(self.style, SeriesStyle::Points(_) | SeriesStyle::MutedPoints);
        if !is_scatter {
            canvas.line(line.iter().copied(), self.stroke());
        }
        if is_scatter || matches!(self.style, SeriesStyle::Joined(_)) || self.points.len() == 1 {
            dots.iter().for_each(|&dot| canvas.dot(dot, self.stroke().colour));
        }
    }
}

pub fn xy_chart([x_axis, y_axis]: [ChartAxis; 2], series: &[Series]) -> Canvas {
    let series = Vec::from_iter(series.iter().filter(|series| !series.points.is_empty()));
    let points = || series.iter().flat_map(|series| &series.points);
    let bounds = series.iter().flat_map(|series| series.intervals.as_flattened()).copied();
    let x = x_axis.fit(points().map(|point| point.0));
    let y = y_axis.fit(points().map(|point| point.1).chain(bounds));

    let left = LINE_HEIGHT + 12.0 + widest(y.ticks.iter().map(|tick| &tick.1));
    let categories = match &x_axis.ticks {
        Ticks::Categories(names) => names.len() as f64 * (widest(names) + 8.0),
        _ => 0.0,
    };
    let entry = SAMPLE_SPACE + widest(series.iter().map(|series| &series.name));
    let width = WIDTH.max(left + categories.max(text_width(x_axis.title)) + 20.0).max(entry);
    let (across, up) = ([left, width - 20.0], [8.0 + PLOT_HEIGHT, 8.0]);
    let mut canvas = Canvas::new(width, up[0] + 2.0 * LINE_HEIGHT + 6.0);

    draw_x_axis(&x, x_axis.title, across, up, &mut canvas);
    for (value, label) in &y.ticks {
        canvas.line(across.map(|end| (end, y.place(*value, up))), Stroke::solid(GRID, 1.0));
        canvas.label((left - 6.0, y.place(*value, up)), label, Anchor::Right);
    }
    canvas.label((LINE_HEIGHT / 2.0, f64::midpoint(up[0], up[1])), y_axis.title, Anchor::Upright);
    for series in &series {
        let points =
            series.points.iter().map(|point| (x.place(point.0, across), y.place(point.1, up)));
        let points = Vec::from_iter(points);
        for (&(at, _), interval) in zip(&points, &series.intervals) {
            canvas.line(
                interval.map(|end| (at, y.place(end, up))),
                Stroke::solid(series.stroke().colour, 1.0),
            );
        }
        series.draw(&points, &points, &mut canvas);
    }
    draw_legend(&series, entry, &mut canvas);
    canvas
}

/// Its grid lines and labels. A label that would overlap the last one is left out.
pub(super) fn draw_x_axis(
    scale: &Scale,
    title: &str,
    across: [f64; 2],
    up: [f64; 2],
    canvas: &mut Canvas,
) {
    let mut free = 0.0;
    for (value, label) in &scale.ticks {
        let (at, half) = (scale.place(*value, across), text_width(label) / 2.0);
        canvas.line(up.map(|end| (at, end)), Stroke::solid(GRID, 1.0));
        if at - half >= free {
            canvas.label((at.min(canvas.width - half), up[0] + 12.0), label, Anchor::Centre);
            free = at + half + 6.0;
        }
    }
    canvas.line(across.map(|end| (end, up[0])), Stroke::solid(FOREGROUND, 1.0));
    canvas.label(
        (f64::midpoint(across[0], across[1]), up[0] + 13.0 + LINE_HEIGHT),
        title,
        Anchor::Centre,
    );
}

/// Adds rows to the canvas, each with as many entries of this width as fit.
fn draw_legend(series: &[&Series], entry: f64, canvas: &mut Canvas) {
    let columns = ((canvas.width / entry) as usize).clamp(1, series.len().max(1));
    let margin = (canvas.width - columns as f64 * entry) / 2.0 + 7.0;
    for row in series.chunks(columns) {
        let middle = canvas.height + LINE_HEIGHT / 2.0;
        canvas.height += LINE_HEIGHT;
        for (column, series) in (0..).zip(row) {
            let left = margin + f64::from(column) * entry;
            series.draw(
                &[(left, middle), (left + SAMPLE, middle)],
                &[(left + SAMPLE / 2.0, middle)],
                canvas,
            );
            canvas.label((left + SAMPLE + 6.0, middle), &series.name, Anchor::Left);
        }
    }
}
