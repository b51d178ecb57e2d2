//! The critical-difference diagram (Demšar, 2006).

use super::axis::{ChartAxis, Ticks};
use super::canvas::{Anchor, Canvas, FOREGROUND, LINE_HEIGHT, PALETTE, Stroke, WIDTH, widest};

const THIN: Stroke = Stroke::solid(FOREGROUND, 1.0);
const AXIS_Y: f64 = 54.0;
const BAR_SPACING: f64 = 7.0;
const MIN_AXIS_WIDTH: f64 = 160.0;

/// `runs` has each one's name and mean rank, best first. A bar joins those that differ by less than `critical`.
pub fn critical_difference_chart(runs: &[(String, f64)], critical: f64) -> Canvas {
    let labels = Vec::from_iter(runs.iter().map(|(name, rank)| format!("{name} ({rank:.2})")));
    let half = runs.len().div_ceil(2);
    let [left, right] = [&labels[..half], &labels[half..]].map(|labels| widest(labels) + 18.0);
    let width = WIDTH.max(left + MIN_AXIS_WIDTH + right);
    let (across, last) = ([left, width - right], runs.len() as f64);
    let scale = ChartAxis { range: Some(1.0..last), ..ChartAxis::new("", Ticks::Integers) }
        .fit([].into_iter());
    let place = |rank| scale.place(rank, across);

    let reach = |first: usize| runs.partition_point(|run| run.1 - runs[first].1 < critical) - 1;
    let is_maximal =
        |&first: &usize| reach(first) > first && (first == 0 || reach(first) > reach(first - 1));
    let bars = Vec::from_iter((0..runs.len()).filter(is_maximal));
    let top = AXIS_Y + BAR_SPACING * (bars.len() + 2) as f64;
    let mut canvas = Canvas::new(width, top + LINE_HEIGHT * (half as f64 - 0.4));

    canvas.label(
        (width / 2.0, 9.0),
        &format!("mean rank; critical difference {critical:.2}"),
        Anchor::Centre,
    );
    let [start, end] = [1.0, last.min(1.0 + critical)].map(place);
    canvas.line([(start, 19.0), (start, 25.0), (start, 22.0), (end, 22.0)], THIN);
    if 1.0 + critical <= last {
        canvas.line([(end, 19.0), (end, 25.0)], THIN);
    }
    canvas.line(across.map(|end| (end, AXIS_Y)), THIN);
    for (rank, label) in &scale.ticks {
        canvas.line([(place(*rank), AXIS_Y - 5.0), (place(*rank), AXIS_Y)], THIN);
        canvas.label((place(*rank), AXIS_Y - 15.0), label, Anchor::Centre);
    }
    for (index, ((_, rank), label)) in runs.iter().zip(&labels).enumerate() {
        let (row, end, step, anchor) = match index < half {
            true => (index, across[0], -1.0, Anchor::Right),
            false => (runs.len() - 1 - index, across[1], 1.0, Anchor::Left),
        };
        let y = top + LINE_HEIGHT * row as f64;
        canvas.line([(place(*rank), AXIS_Y), (place(*rank), y), (end + 10.0 * step, y)], THIN);
        canvas.label((end + 14.0 * step, y), label, anchor);
    }
    for (row, &first) in (1..).zip(&bars) {
        let y = AXIS_Y + BAR_SPACING * f64::from(row);
        let ends = [place(runs[first].1) - 3.0, place(runs[reach(first)].1) + 3.0];
        canvas.line(ends.map(|end| (end, y)), Stroke::solid(PALETTE[0], 3.5));
    }
    canvas
}
