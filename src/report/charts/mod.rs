//! Charts for the page and for print. Each is laid out once on a `canvas`, and written as SVG and as PDF.

mod axis;
mod canvas;
mod gallery;
mod lines;
mod pdf;
mod points;
mod ranks;
mod small_curve;
mod svg;

pub use axis::{ChartAxis, SettingScale, Ticks};
pub use gallery::{Chart, Gallery};
pub use lines::{Series, SeriesStyle, xy_chart};
pub use points::{ScorePoint, point_chart};
pub use ranks::critical_difference_chart;
pub use small_curve::small_curve;
