//! The range and the ticks of an axis.

use std::ops::Range;

use serde_json::Value;

use crate::report::names::{distinct, setting_text};

/// The most ticks that an axis chooses.
const MAX_TICKS: f64 = 6.0;

pub struct ChartAxis<'a> {
    pub title: &'a str,
    /// Fitted to the points unless given.
    pub range: Option<Range<f64>>,
    pub ticks: Ticks,
}

pub enum Ticks {
    Round,
    Integers,
    /// The positions are the logarithms of the values.
    Decades,
    At(Vec<(f64, String)>),
    /// At 0, 1, 2 and so on.
    Categories(Vec<String>),
}

/// An axis that has been fitted to its values.
pub(super) struct Scale {
    pub range: Range<f64>,
    pub ticks: Vec<(f64, String)>,
}

impl<'a> ChartAxis<'a> {
    pub fn new(title: &'a str, ticks: Ticks) -> Self {
        Self { title, range: None, ticks }
    }

    pub(super) fn fit(&self, values: impl Iterator<Item = f64>) -> Scale {
        let (low, high) =
            values.fold((f64::MAX, f64::MIN), |(low, high), x| (x.min(low), x.max(high)));
        let (low, high) = if low > high { (0.0, 1.0) } else { (low, high) };
        let margin = ((high - low) * 0.05).max(high.abs() * 1e-3).max(1e-6);
        let mut range = self.range.clone().unwrap_or(low - margin..high + margin);
        let multiples = |min_step: f64| {
            let least = ((range.end - range.start) / MAX_TICKS).max(min_step);
            let decade = 10_f64.powf(least.log10().floor());
            let mut steps = [1.0, 2.0, 5.0].map(|factor| factor * decade).into_iter();
            let step = steps.find(|&step| step >= least).unwrap_or(10.0 * decade);
            let digits = (-step.log10() - 1e-9).ceil().max(0.0) as usize;
            let indices =
                (range.start / step).ceil() as i64..=(range.end / step + 1e-9).floor() as i64;
            indices
                .map(move |index| index as f64 * step)
                .map(move |at| (at, format!("{at:.digits$}")))
        };
        let ticks = match &self.ticks {
            Ticks::Round => multiples(0.0).collect(),
            Ticks::Integers => multiples(1.0).collect(),
            Ticks::Decades => {
                multiples(1.0).map(|(at, _)| (at, format_number(10_f64.powf(at)))).collect()
            }
            Ticks::At(ticks) => ticks.clone(),
            Ticks::Categories(names) => {
                range = -0.5..names.len() as f64 - 0.5;
                (0..).map(f64::from).zip(names.clone()).collect()
            }
        };
        Scale { range, ticks }
    }
}

impl Scale {
    /// Where a value lies between the pixels of the two ends.
    pub fn place(&self, value: f64, [start, end]: [f64; 2]) -> f64 {
        start + (end - start) * (value - self.range.start) / (self.range.end - self.range.start)
    }
}

/// Places a setting's values along an axis: numbers by size, and anything else in turn.
pub struct SettingScale<'a> {
    values: Vec<&'a Value>,
    is_numeric: bool,
    is_log: bool,
}

impl<'a> SettingScale<'a> {
    pub fn new(values: impl IntoIterator<Item = &'a Value>) -> Self {
        let values = distinct(values);
        let numbers = || values.iter().filter_map(|value| value.as_f64());
        let min = numbers().fold(f64::MAX, f64::min);
        let is_log = min > 0.0 && numbers().any(|number| number > 15.0 * min);
        Self { is_numeric: numbers().count() == values.len(), is_log, values }
    }

    pub fn position(&self, value: &Value) -> f64 {
        match value.as_f64().filter(|_| self.is_numeric) {
            Some(number) if self.is_log => number.log10(),
            Some(number) => number,
            None => self.values.iter().take_while(|&&known| known != value).count() as f64,
        }
    }

    pub fn ticks(&self) -> Ticks {
        if !self.is_numeric {
            return Ticks::Categories(self.values.iter().copied().map(setting_text).collect());
        }
        let mut ticks =
            Vec::from_iter(self.values.iter().map(|it| (self.position(it), setting_text(it))));
        ticks.sort_by(|a, b| a.0.total_cmp(&b.0));
        match ticks.len() as f64 {
            ..=MAX_TICKS => Ticks::At(ticks),
            _ if self.is_log => Ticks::Decades,
            _ => Ticks::Round,
        }
    }
}

/// Formats a number with at most five significant digits.
fn format_number(value: f64) -> String {
    let value: f64 = format!("{value:.4e}").parse().unwrap_or(value);
    if value.abs() < 1e-12 {
        "0".into()
    } else if (1e-4..1e6).contains(&value.abs()) {
        value.to_string()
    } else {
        format!("{value:e}")
    }
}
