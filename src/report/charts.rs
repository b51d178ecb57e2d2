//! Draws charts as SVG. For dark mode, `reports/style.css` matches the background, foreground and
//! grid colours by value.

use std::ops::Range;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use serde::Serialize;

const WIDTH: u32 = 440;
const LINE_HEIGHT: u32 = 19;
const BACKGROUND: RGBColor = RGBColor(0xFF, 0xFF, 0xFF);
const FOREGROUND: RGBColor = RGBColor(0x1B, 0x1F, 0x24);
const GRID: RGBColor = RGBColor(0xD9, 0xDD, 0xE3);
const GREY: RGBColor = RGBColor(0x99, 0xA1, 0xAC);
/// The Okabe-Ito palette, which is safe for colour-blind readers.
const PALETTE: [RGBColor; 5] = [
    RGBColor(0x00, 0x72, 0xB2),
    RGBColor(0xE6, 0x9F, 0x00),
    RGBColor(0x00, 0x9E, 0x73),
    RGBColor(0xCC, 0x79, 0xA7),
    RGBColor(0x56, 0xB4, 0xE9),
];
const VERMILION: RGBColor = RGBColor(0xD5, 0x5E, 0x00);
pub const PALETTE_SIZE: usize = PALETTE.len();

type SvgArea<'a> = DrawingArea<SVGBackend<'a>, Shift>;

#[derive(Clone, Serialize)]
pub struct Chart {
    /// Its name in the `charts` folder.
    pub file: String,
    pub title: String,
    pub svg: String,
}

pub struct ChartBar {
    pub name: String,
    pub value: f64,
    pub interval: Option<[f64; 2]>,
    /// Whether it is an unranked reference run, drawn in grey.
    pub is_reference: bool,
    pub published: Option<f64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SeriesStyle {
    /// A line in the palette colour with this index.
    Line(usize),
    Points(usize),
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
    pub points: Vec<(f64, f64)>,
}

/// An axis and the formatter of its tick labels.
pub struct ChartAxis<'a> {
    pub title: &'a str,
    /// Fitted to the points unless given.
    pub range: Option<Range<f64>>,
    pub label: &'a dyn Fn(f64) -> String,
}

impl<'a> ChartAxis<'a> {
    pub fn new(title: &'a str, range: Option<Range<f64>>) -> Self {
        Self { title, range, label: &format_number }
    }

    fn resolved_range(&self, values: impl Iterator<Item = f64>) -> Range<f64> {
        let (low, high) =
            values.fold((f64::MAX, f64::MIN), |(low, high), x| (x.min(low), x.max(high)));
        let (low, high) = if low > high { (0.0, 1.0) } else { (low, high) };
        let margin = ((high - low) * 0.05).max(high.abs() * 1e-4).max(1e-9);
        self.range.clone().unwrap_or(low - margin..high + margin)
    }
}

/// Formats a number with at most five significant digits.
pub fn format_number(value: f64) -> String {
    let value: f64 = format!("{value:.4e}").parse().unwrap_or(value);
    if value.abs() < 1e-12 {
        "0".into()
    } else if (1e-4..1e6).contains(&value.abs()) {
        value.to_string()
    } else {
        format!("{value:e}")
    }
}

/// Shortens text to `max_chars`, and replaces control characters, which XML cannot hold.
pub(super) fn truncate(text: &str, max_chars: usize) -> String {
    let mut chars = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let kept: String = chars.by_ref().take(max_chars).collect();
    if chars.next().is_some() { kept + "…" } else { kept }
}

fn font(align: HPos) -> TextStyle<'static> {
    ("sans-serif", 15).into_font().color(&FOREGROUND).pos(Pos::new(align, VPos::Center))
}

/// Draws the charts of one report.
pub struct ChartRenderer {
    /// A note to print at the bottom of every chart.
    pub footnote: Option<String>,
    /// Every chart drawn so far.
    pub charts: Vec<Chart>,
}

impl ChartRenderer {
    /// Draws the title and footnote around a chart, and gives it a unique file name.
    fn render(
        &mut self,
        name: &str,
        title: &str,
        height: u32,
        draw: impl FnOnce(&SvgArea) -> Result<()>,
    ) -> Result<Chart> {
        let footer_height = self.footnote.as_ref().map_or(0, |_| LINE_HEIGHT);
        let (mut svg, total) = (String::new(), 28 + height + footer_height);
        {
            let canvas = SVGBackend::with_string(&mut svg, (WIDTH, total)).into_drawing_area();
            canvas.fill(&BACKGROUND)?;
            let bold = ("sans-serif", 17, FontStyle::Bold).into_font().color(&FOREGROUND);
            canvas.draw_text(&truncate(title, 54), &bold, (2, 4))?;
            if let Some(note) = &self.footnote {
                let style = font(HPos::Right).color(&GREY);
                canvas.draw_text(
                    note,
                    &style,
                    (WIDTH as i32 - 4, (total - LINE_HEIGHT / 2) as i32),
                )?;
            }
            draw(&canvas.margin(28, footer_height, 0, 0))?;
            canvas.present()?;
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
            .expect("the candidate names are unbounded");
        self.charts.push(Chart { file, title: title.into(), svg });
        Ok(self.charts[self.charts.len() - 1].clone())
    }

    /// A horizontal bar chart with confidence intervals.
    pub fn bar_chart(&mut self, name: &str, title: &str, bars: &[ChartBar]) -> Result<Chart> {
        const MAX_LABEL_CHARS: usize = 22;
        let label_chars =
            bars.iter().map(|bar| bar.name.chars().count().min(MAX_LABEL_CHARS)).max().unwrap_or(0);
        let extent = |bar: &ChartBar| {
            bar.interval.map_or(bar.value, |interval| interval[1]).max(bar.published.unwrap_or(0.0))
        };
        let (end, rows) = (bars.iter().map(extent).fold(0.01, f64::max) * 1.02, bars.len() as f64);
        self.render(name, title, LINE_HEIGHT * bars.len() as u32 + 26, |area| {
            let mut builder = ChartBuilder::on(area);
            builder.margin_left(14 + 8 * label_chars as u32).margin_right(44).x_label_area_size(26);
            let mut chart = builder.build_cartesian_2d(0.0..end, 0.0..rows)?;
            let mut mesh = chart.configure_mesh();
            mesh.disable_y_mesh()
                .x_labels(6)
                .max_light_lines(0)
                .bold_line_style(GRID)
                .axis_style(GRID);
            mesh.label_style(font(HPos::Center))
                .x_label_formatter(&|&value| format_number(value))
                .draw()?;
            let plot = chart.plotting_area();
            for (index, bar) in bars.iter().enumerate() {
                let middle = rows - index as f64 - 0.5;
                let colour = if bar.is_reference { GREY } else { PALETTE[4] };
                plot.draw(&Rectangle::new(
                    [(0.0, middle - 0.36), (bar.value, middle + 0.36)],
                    colour.filled(),
                ))?;
                for [low, high] in bar.interval.into_iter() {
                    let cap = |x| [(x, middle), (x, middle - 0.2), (x, middle + 0.2), (x, middle)];
                    plot.draw(&PathElement::new([cap(low), cap(high)].concat(), FOREGROUND))?;
                }
                for published in bar.published.into_iter() {
                    plot.draw(&TriangleMarker::new((published, middle), 5, VERMILION.filled()))?;
                }
                let text = |x, text, shift, align| {
                    EmptyElement::at((x, middle)) + Text::new(text, (shift, 0), font(align))
                };
                plot.draw(&text(0.0, truncate(&bar.name, MAX_LABEL_CHARS), -6, HPos::Right))?;
                plot.draw(&text(end, format!("{:.3}", bar.value), 6, HPos::Left))?;
            }
            Ok(())
        })
    }

    /// A line or scatter chart, with a legend below it.
    pub fn xy_chart(
        &mut self,
        name: &str,
        title: &str,
        [x, y]: [ChartAxis; 2],
        series: &[Series],
    ) -> Result<Chart> {
        const HEIGHT: u32 = 250;
        let points = || series.iter().flat_map(|series| &series.points);
        let (x_range, y_range) = (
            x.resolved_range(points().map(|point| point.0)),
            y.resolved_range(points().map(|point| point.1)),
        );
        let shown: Vec<&Series> =
            series.iter().filter(|series| !series.points.is_empty()).collect();
        self.render(
            name,
            title,
            HEIGHT + LINE_HEIGHT * shown.len().div_ceil(2) as u32 + 4,
            |area| {
                let (top, legend) = area.split_vertically(HEIGHT);
                let mut builder = ChartBuilder::on(&top);
                builder.margin_top(6).margin_right(22).x_label_area_size(44).y_label_area_size(68);
                let mut chart = builder.build_cartesian_2d(x_range, y_range)?;
                let mut mesh = chart.configure_mesh();
                mesh.x_labels(7)
                    .y_labels(6)
                    .max_light_lines(0)
                    .bold_line_style(GRID)
                    .axis_style(GRID);
                mesh.label_style(font(HPos::Center)).x_desc(truncate(x.title, 50)).y_desc(y.title);
                mesh.x_label_formatter(&|&value| truncate(&(x.label)(value), 14))
                    .y_label_formatter(&|&value| (y.label)(value))
                    .draw()?;
                for (index, Series { name, style, points }) in (0..).zip(&shown) {
                    let colour = match style {
                        SeriesStyle::Line(index) | SeriesStyle::Points(index) => {
                            PALETTE[index % PALETTE_SIZE]
                        }
                        SeriesStyle::Observed => FOREGROUND,
                        SeriesStyle::ReferenceLine | SeriesStyle::MutedPoints => GREY,
                    };
                    let (left, middle) =
                        (20 + index % 2 * 210, index / 2 * LINE_HEIGHT as i32 + 12);
                    if matches!(style, SeriesStyle::Points(_) | SeriesStyle::MutedPoints)
                        || points.len() == 1
                    {
                        chart.draw_series(
                            points.iter().map(|&point| Circle::new(point, 4, colour.filled())),
                        )?;
                        legend.draw(&Circle::new((left + 9, middle), 4, colour.filled()))?;
                    } else {
                        let stroke = colour.stroke_width(if *style == SeriesStyle::ReferenceLine {
                            1
                        } else {
                            2
                        });
                        chart.draw_series([PathElement::new(points.clone(), stroke)])?;
                        legend.draw(&PathElement::new(
                            [(left, middle), (left + 18, middle)],
                            stroke,
                        ))?;
                    }
                    legend.draw_text(
                        &truncate(name, 26),
                        &font(HPos::Left),
                        (left + 24, middle),
                    )?;
                }
                Ok(())
            },
        )
    }
}
