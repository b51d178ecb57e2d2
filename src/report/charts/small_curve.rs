//! A learning curve that is small enough to stand beside many others.

use super::canvas::{Anchor, Canvas, GREY, GRID, PALETTE, Shape, Stroke};
use super::svg;

const SIZE: (f64, f64) = (230.0, 124.0);
const ACROSS: [f64; 2] = [46.0, 220.0];
const UP: [f64; 2] = [102.0, 8.0];

/// As SVG. Each slice has a share of right answers for every attempt, and `fitted` may be empty.
pub fn small_curve(observed: &[f64], fitted: &[f64]) -> String {
    let mut canvas = Canvas::new(SIZE.0, SIZE.1);
    let last = observed.len().saturating_sub(1);
    let x = |index: usize| ACROSS[0] + (ACROSS[1] - ACROSS[0]) * index as f64 / last.max(1) as f64;
    let y = |share: f64| UP[0] + (UP[1] - UP[0]) * share;
    for (share, label) in [(0.0, "0"), (0.5, "50%"), (1.0, "100%")] {
        canvas.line(ACROSS.map(|end| (end, y(share))), Stroke::solid(GRID, 1.0));
        canvas.text((ACROSS[0] - 6.0, y(share)), label, Anchor::Right, GREY);
    }
    let below = UP[0] + 12.0;
    canvas.text((x(0), below), "1", Anchor::Centre, GREY);
    canvas.text((f64::midpoint(ACROSS[0], ACROSS[1]), below), "attempt", Anchor::Centre, GREY);
    if last > 0 {
        canvas.text((x(last), below), &observed.len().to_string(), Anchor::Centre, GREY);
    }
    let place = |(index, &share): (usize, &f64)| (x(index), y(share));
    let dots = observed.iter().enumerate().map(place);
    canvas.shapes.extend(dots.map(|centre| Shape::Dot { centre, radius: 2.5, colour: GREY }));
    canvas.line(fitted.iter().enumerate().map(place), Stroke::solid(PALETTE[0], 2.0));
    svg::write(&canvas)
}
