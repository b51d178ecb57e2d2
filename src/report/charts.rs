//! Draws charts as SVG. The page's style sheet recolours the ink, the paper and the grid by value.

use std::ops::Range;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use serde::Serialize;

const WIDTH: u32 = 440;
const LINE: u32 = 19;
const PAPER: RGBColor = RGBColor(0xFF, 0xFF, 0xFF);
const INK: RGBColor = RGBColor(0x1B, 0x1F, 0x24);
const GRID: RGBColor = RGBColor(0xD9, 0xDD, 0xE3);
const GREY: RGBColor = RGBColor(0x99, 0xA1, 0xAC);
/// Okabe and Ito's, which colour-blind readers can tell apart.
const PALETTE: [RGBColor; 5] = [
    RGBColor(0x00, 0x72, 0xB2),
    RGBColor(0xE6, 0x9F, 0x00),
    RGBColor(0x00, 0x9E, 0x73),
    RGBColor(0xCC, 0x79, 0xA7),
    RGBColor(0x56, 0xB4, 0xE9),
];
const VERMILION: RGBColor = RGBColor(0xD5, 0x5E, 0x00);
pub const COLOURS: usize = PALETTE.len();

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

#[derive(Clone, Serialize)]
pub struct Chart {
    /// Its name in the `charts` folder.
    pub file: String,
    pub title: String,
    pub svg: String,
}

pub struct Bar {
    pub name: String,
    pub value: f64,
    pub interval: Option<[f64; 2]>,
    /// Whether it is there for scale, and not as a rival.
    pub is_reference: bool,
    pub published: Option<f64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Look {
    /// In the palette's colour of this index.
    Line(usize),
    Dots(usize),
    /// What was observed.
    Truth,
    /// A guide for the eye, or points that matter less.
    FaintLine,
    FaintDots,
}

pub struct Series {
    pub name: String,
    pub look: Look,
    pub points: Vec<(f64, f64)>,
}

/// An axis, and how its values are written.
pub struct Scale<'a> {
    pub title: &'a str,
    /// Fitted to the points unless given.
    pub range: Option<Range<f64>>,
    pub label: &'a dyn Fn(f64) -> String,
}

impl<'a> Scale<'a> {
    pub fn new(title: &'a str, range: Option<Range<f64>>) -> Self {
        Self { title, range, label: &number }
    }

    fn span(&self, values: impl Iterator<Item = f64>) -> Range<f64> {
        let (low, high) =
            values.fold((f64::MAX, f64::MIN), |(low, high), x| (x.min(low), x.max(high)));
        let (low, high) = if low > high { (0.0, 1.0) } else { (low, high) };
        let margin = ((high - low) * 0.05).max(high.abs() * 1e-4).max(1e-9);
        self.range.clone().unwrap_or(low - margin..high + margin)
    }
}

/// A number without the noise of its last digits.
pub fn number(value: f64) -> String {
    let value: f64 = format!("{value:.4e}").parse().unwrap_or(value);
    if value.abs() < 1e-12 {
        "0".into()
    } else if (1e-4..1e6).contains(&value.abs()) {
        value.to_string()
    } else {
        format!("{value:e}")
    }
}

/// Text that XML can hold, and that fits.
fn clip(text: &str, most: usize) -> String {
    let mut letters = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let kept: String = letters.by_ref().take(most).collect();
    if letters.next().is_some() { kept + "…" } else { kept }
}

fn font(side: HPos) -> TextStyle<'static> {
    ("sans-serif", 15).into_font().color(&INK).pos(Pos::new(side, VPos::Center))
}

/// Draws the charts of one report.
pub struct Studio {
    /// What each chart says at its foot, if anything.
    pub footnote: Option<&'static str>,
    pub charts: Vec<Chart>,
}

impl Studio {
    fn frame(
        &mut self,
        name: &str,
        title: &str,
        height: u32,
        draw: impl FnOnce(&Area) -> Result<()>,
    ) -> Result<Chart> {
        let foot = self.footnote.map_or(0, |_| LINE);
        let (mut svg, total) = (String::new(), 28 + height + foot);
        {
            let whole = SVGBackend::with_string(&mut svg, (WIDTH, total)).into_drawing_area();
            whole.fill(&PAPER)?;
            let bold = ("sans-serif", 17, FontStyle::Bold).into_font().color(&INK);
            whole.draw_text(&clip(title, 54), &bold, (2, 4))?;
            if let Some(note) = self.footnote {
                let style = font(HPos::Right).color(&GREY);
                whole.draw_text(note, &style, (WIDTH as i32 - 4, (total - LINE / 2) as i32))?;
            }
            draw(&whole.margin(28, foot, 0, 0))?;
            whole.present()?;
        }
        let stem: String = name
            .chars()
            .map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' })
            .take(80)
            .collect();
        let mut files =
            (1..).map(|n| if n == 1 { format!("{stem}.svg") } else { format!("{stem}-{n}.svg") });
        let file = files
            .find(|file| self.charts.iter().all(|chart| chart.file != *file))
            .expect("endless");
        self.charts.push(Chart { file, title: title.into(), svg });
        Ok(self.charts[self.charts.len() - 1].clone())
    }

    /// Bars from zero, with their intervals.
    pub fn bars(&mut self, name: &str, title: &str, bars: &[Bar]) -> Result<Chart> {
        const LONGEST: usize = 22;
        let longest =
            bars.iter().map(|bar| bar.name.chars().count().min(LONGEST)).max().unwrap_or(0);
        let reach = |bar: &Bar| {
            bar.interval.map_or(bar.value, |ends| ends[1]).max(bar.published.unwrap_or(0.0))
        };
        let (end, rows) = (bars.iter().map(reach).fold(0.01, f64::max) * 1.02, bars.len() as f64);
        self.frame(name, title, LINE * bars.len() as u32 + 26, |area| {
            let mut builder = ChartBuilder::on(area);
            builder.margin_left(14 + 8 * longest as u32).margin_right(44).x_label_area_size(26);
            let mut chart = builder.build_cartesian_2d(0.0..end, 0.0..rows)?;
            let mut mesh = chart.configure_mesh();
            mesh.disable_y_mesh()
                .x_labels(6)
                .max_light_lines(0)
                .bold_line_style(GRID)
                .axis_style(GRID);
            mesh.label_style(font(HPos::Center))
                .x_label_formatter(&|&value| number(value))
                .draw()?;
            let plot = chart.plotting_area();
            for (place, bar) in bars.iter().enumerate() {
                let middle = rows - place as f64 - 0.5;
                let colour = if bar.is_reference { GREY } else { PALETTE[4] };
                plot.draw(&Rectangle::new(
                    [(0.0, middle - 0.36), (bar.value, middle + 0.36)],
                    colour.filled(),
                ))?;
                for [low, high] in bar.interval.into_iter() {
                    let cap = |x| [(x, middle), (x, middle - 0.2), (x, middle + 0.2), (x, middle)];
                    plot.draw(&PathElement::new([cap(low), cap(high)].concat(), INK))?;
                }
                for published in bar.published.into_iter() {
                    plot.draw(&TriangleMarker::new((published, middle), 5, VERMILION.filled()))?;
                }
                let text = |x, text, shift, side| {
                    EmptyElement::at((x, middle)) + Text::new(text, (shift, 0), font(side))
                };
                plot.draw(&text(0.0, clip(&bar.name, LONGEST), -6, HPos::Right))?;
                plot.draw(&text(end, format!("{:.3}", bar.value), 6, HPos::Left))?;
            }
            Ok(())
        })
    }

    /// Lines or dots, with a key below them.
    pub fn plot(
        &mut self,
        name: &str,
        title: &str,
        [x, y]: [Scale; 2],
        series: &[Series],
    ) -> Result<Chart> {
        const HEIGHT: u32 = 250;
        let points = || series.iter().flat_map(|series| &series.points);
        let (across, up) =
            (x.span(points().map(|point| point.0)), y.span(points().map(|point| point.1)));
        let shown: Vec<&Series> =
            series.iter().filter(|series| !series.points.is_empty()).collect();
        self.frame(name, title, HEIGHT + LINE * shown.len().div_ceil(2) as u32 + 4, |area| {
            let (top, key) = area.split_vertically(HEIGHT);
            let mut builder = ChartBuilder::on(&top);
            builder.margin_top(6).margin_right(22).x_label_area_size(44).y_label_area_size(68);
            let mut chart = builder.build_cartesian_2d(across, up)?;
            let mut mesh = chart.configure_mesh();
            mesh.x_labels(7).y_labels(6).max_light_lines(0).bold_line_style(GRID).axis_style(GRID);
            mesh.label_style(font(HPos::Center)).x_desc(clip(x.title, 50)).y_desc(y.title);
            mesh.x_label_formatter(&|&at| clip(&(x.label)(at), 14))
                .y_label_formatter(&|&at| (y.label)(at))
                .draw()?;
            for (place, Series { name, look, points }) in (0..).zip(&shown) {
                let colour = match look {
                    Look::Line(index) | Look::Dots(index) => PALETTE[index % COLOURS],
                    Look::Truth => INK,
                    Look::FaintLine | Look::FaintDots => GREY,
                };
                let (left, middle) = (20 + place % 2 * 210, place / 2 * LINE as i32 + 12);
                if matches!(look, Look::Dots(_) | Look::FaintDots) || points.len() == 1 {
                    chart.draw_series(
                        points.iter().map(|&point| Circle::new(point, 4, colour.filled())),
                    )?;
                    key.draw(&Circle::new((left + 9, middle), 4, colour.filled()))?;
                } else {
                    let style = colour.stroke_width(if *look == Look::FaintLine { 1 } else { 2 });
                    chart.draw_series([PathElement::new(points.clone(), style)])?;
                    key.draw(&PathElement::new([(left, middle), (left + 18, middle)], style))?;
                }
                key.draw_text(&clip(name, 26), &font(HPos::Left), (left + 24, middle))?;
            }
            Ok(())
        })
    }
}
