//! The shapes of a chart, in pixels from its top left corner.
//!
//! For dark mode, `reports/style.css` matches the background, foreground and grid colours by value.

use std::sync::LazyLock;

use ttf_parser::Face;

pub const WIDTH: f64 = 440.0;
pub const FONT_SIZE: f64 = 13.0;
pub const LINE_HEIGHT: f64 = 19.0;
/// Text is measured in this font, which is wider than most, and a PDF embeds it.
pub static FONT: LazyLock<Face> =
    LazyLock::new(|| Face::parse(dejavu::sans::regular(), 0).expect("the font is built in"));

/// As `0xRRGGBB`.
#[derive(Clone, Copy)]
pub struct Colour(pub u32);

pub const BACKGROUND: Colour = Colour(0xFFFFFF);
pub const FOREGROUND: Colour = Colour(0x1B1F24);
pub const GRID: Colour = Colour(0xD9DDE3);
pub const GREY: Colour = Colour(0x7F8793);
/// The Okabe-Ito palette, which is safe for colour-blind readers.
pub const PALETTE: [Colour; 6] = [
    Colour(0x0072B2),
    Colour(0xE69F00),
    Colour(0x009E73),
    Colour(0xCC79A7),
    Colour(0x56B4E9),
    Colour(0xD55E00),
];

pub type Point = (f64, f64);

#[derive(Clone, Copy)]
pub struct Stroke {
    pub colour: Colour,
    pub width: f64,
    /// The lengths of the dashes and the gaps; empty for a solid line.
    pub dashes: &'static [f32],
}

impl Stroke {
    pub const fn solid(colour: Colour, width: f64) -> Self {
        Self { colour, width, dashes: &[] }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Anchor {
    Left,
    Centre,
    Right,
    /// Centred, and read from the bottom up.
    Upright,
}

pub enum Shape {
    Line(Vec<Point>, Stroke),
    Polygon(Vec<Point>, Colour),
    Dot {
        centre: Point,
        radius: f64,
        colour: Colour,
    },
    /// `at` is on the baseline.
    Text {
        at: Point,
        text: String,
        anchor: Anchor,
        colour: Colour,
    },
}

pub struct Canvas {
    pub width: f64,
    pub height: f64,
    pub shapes: Vec<Shape>,
}

impl Canvas {
    pub fn new(width: f64, height: f64) -> Self {
        Self { width, height, shapes: Vec::new() }
    }

    pub fn line(&mut self, points: impl IntoIterator<Item = Point>, stroke: Stroke) {
        self.shapes.push(Shape::Line(points.into_iter().collect(), stroke));
    }

    pub fn dot(&mut self, centre: Point, colour: Colour) {
        self.shapes.push(Shape::Dot { centre, radius: 3.5, colour });
    }

    /// `(x, y)` is half way up its letters.
    pub fn text(&mut self, (x, y): Point, text: &str, anchor: Anchor, colour: Colour) {
        let drop = 0.35 * FONT_SIZE;
        let at = if anchor == Anchor::Upright { (x + drop, y) } else { (x, y + drop) };
        self.shapes.push(Shape::Text {
            at,
            text: text.replace(char::is_control, " "),
            anchor,
            colour,
        });
    }

    pub fn label(&mut self, at: Point, text: &str, anchor: Anchor) {
        self.text(at, text, anchor, FOREGROUND);
    }
}

/// In ems. A character that the font lacks is taken to be square.
pub fn advance(character: char) -> f64 {
    let units = FONT.glyph_index(character).and_then(|glyph| FONT.glyph_hor_advance(glyph));
    units.map_or(1.0, |units| f64::from(units) / f64::from(FONT.units_per_em()))
}

pub fn text_width(text: &str) -> f64 {
    FONT_SIZE * text.chars().map(advance).sum::<f64>()
}

pub fn widest(texts: impl IntoIterator<Item = impl AsRef<str>>) -> f64 {
    texts.into_iter().map(|text| text_width(text.as_ref())).fold(0.0, f64::max)
}
