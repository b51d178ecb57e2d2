//! Lets one function produce either the values of a row's features or their names.

use std::fmt::Arguments;

use super::matrix::{Feature, FeatureGroup};
use crate::dataset::{Layout, Split};

/// Receives a row's features in order. Every row of a split has the same features.
pub trait Sink {
    fn put(&mut self, group: FeatureGroup, name: Arguments, value: f32);
}

impl Sink for Vec<f32> {
    fn put(&mut self, _: FeatureGroup, _: Arguments, value: f32) {
        self.push(value);
    }
}

impl Sink for Vec<Feature> {
    fn put(&mut self, group: FeatureGroup, name: Arguments, _: f32) {
        self.push(Feature { group, name: name.to_string() });
    }
}

/// Puts `name = value` pairs into a sink. Each name is a format string, which is formatted only
/// by a sink that collects names.
macro_rules! put {
    ($sink:expr, $group:expr; $($name:literal = $value:expr),* $(,)?) => {{
        $($sink.put($group, format_args!($name), $value);)*
    }};
}
pub(super) use put;

/// The columns of a split, which determine the features that it has.
pub struct AvailableColumns<'a> {
    pub layout: &'a Layout,
    pub has_items: bool,
    pub has_feedback: bool,
}

impl<'a> AvailableColumns<'a> {
    pub fn of(split: &'a Split) -> Self {
        Self {
            layout: &split.layout,
            has_items: !split.columns.item.is_empty(),
            has_feedback: !split.columns.feedback.is_empty(),
        }
    }
}
