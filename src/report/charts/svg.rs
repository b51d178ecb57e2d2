//! Writes a canvas as SVG.

use super::canvas::{Anchor, BACKGROUND, Canvas, Colour, FONT_SIZE, Point, Shape, Stroke};
use crate::report::escape;

pub fn write(Canvas { width, height, shapes }: &Canvas) -> String {
    let (background, shapes) = (hex(BACKGROUND), String::from_iter(shapes.iter().map(element)));
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.0}\" height=\"{height:.0}\" \
         viewBox=\"0 0 {width:.0} {height:.0}\" font-family=\"sans-serif\" font-size=\"{FONT_SIZE}\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"{background}\"/>\n{shapes}</svg>\n"
    )
}

fn element(shape: &Shape) -> String {
    let element = match shape {
        Shape::Line(points, Stroke { colour, width, dashes }) => {
            let dashes = String::from_iter(dashes.iter().map(|length| format!("{length} ")));
            let dashes = if dashes.is_empty() {
                dashes
            } else {
                format!(r#" stroke-dasharray="{}""#, dashes.trim())
            };
            let (points, colour) = (list(points), hex(*colour));
            format!(
                r#"<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="{width}"{dashes}/>"#
            )
        }
        Shape::Polygon(points, colour) => {
            format!(r#"<polygon points="{}" fill="{}"/>"#, list(points), hex(*colour))
        }
        Shape::Dot { centre: (x, y), radius, colour } => {
            format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="{radius}" fill="{}"/>"#, hex(*colour))
        }
        Shape::Text { at: (x, y), text, anchor, colour } => {
            let placement = match anchor {
                Anchor::Left => String::new(),
                Anchor::Centre => r#" text-anchor="middle""#.into(),
                Anchor::Right => r#" text-anchor="end""#.into(),
                Anchor::Upright => {
                    format!(r#" text-anchor="middle" transform="rotate(-90 {x:.1} {y:.1})""#)
                }
            };
            let (colour, text) = (hex(*colour), escape::xml(text));
            format!(r#"<text x="{x:.1}" y="{y:.1}" fill="{colour}"{placement}>{text}</text>"#)
        }
    };
    element + "\n"
}

fn list(points: &[Point]) -> String {
    Vec::from_iter(points.iter().map(|(x, y)| format!("{x:.1},{y:.1}"))).join(" ")
}

fn hex(Colour(colour): Colour) -> String {
    format!("#{colour:06X}")
}
