//! Scores as points with their intervals, one run in each row.

use super::axis::{ChartAxis, Ticks};
use super::canvas::{
    Anchor, Canvas, GREY, LINE_HEIGHT, PALETTE, Shape, Stroke, WIDTH, text_width, widest,
};
use super::lines::draw_x_axis;

const MIN_PLOT_WIDTH: f64 = 180.0;

pub struct ScorePoint {
    pub name: String,
    pub value: f64,
    pub interval: Option<[f64; 2]>,
    /// Whether it is an unranked reference run, drawn in grey.
    pub is_reference: bool,
    pub published: Option<f64>,
}

pub fn point_chart(metric: &str, points: &[ScorePoint]) -> Canvas {
    let values = |point: &ScorePoint| {
        point.interval.into_iter().flatten().chain(point.published).chain([point.value])
    };
    let scale = ChartAxis::new(metric, Ticks::Round).fit(points.iter().flat_map(values));
    let left = widest(points.iter().map(|point| &point.name)) + 12.0;
    let right = text_width("00.000");
    let width = WIDTH.max(left + MIN_PLOT_WIDTH.max(text_width(metric)) + right);
    let (across, bottom) = ([left, width - right], 4.0 + LINE_HEIGHT * points.len() as f64);
    let mut canvas = Canvas::new(width, bottom + 2.0 * LINE_HEIGHT + 4.0);

    draw_x_axis(&scale, metric, across, [bottom, 0.0], &mut canvas);
    for (row, point) in (0..).zip(points) {
        let y = 2.0 + LINE_HEIGHT * (f64::from(row) + 0.5);
        let colour = if point.is_reference { GREY } else { PALETTE[0] };
        if let Some(interval) = point.interval {
            canvas.line(
                interval.map(|end| (scale.place(end, across), y)),
                Stroke::solid(colour, 1.5),
            );
        }
        canvas.dot((scale.place(point.value, across), y), colour);
        if let Some(x) = point.published.map(|value| scale.place(value, across)) {
            let corners = vec![(x, y - 5.0), (x + 4.5, y + 3.0), (x - 4.5, y + 3.0)];
            canvas.shapes.push(Shape::Polygon(corners, PALETTE[5]));
        }
        canvas.label((left - 8.0, y), &point.name, Anchor::Right);
        canvas.label((width - 1.0, y), &format!("{:.3}", point.value), Anchor::Right);
    }
    canvas
}
