//! Lets one function produce either the values of a row's features or their names.

use std::fmt::Arguments;

use super::feature::{Feature, FeatureKind, FeatureTopic};
use crate::layout::Layout;

/// Receives a row's features in order. Every row of a data set has the same features.
pub trait Sink {
    fn put(&mut self, kind: FeatureKind, name: Arguments, value: f32);

    /// Puts the mean of the features that `emit` puts for each member. There must be a member.
    fn put_mean<T>(&mut self, members: &[T], emit: impl FnMut(&T, &mut Self));
}

impl Sink for Vec<f32> {
    #[inline]
    fn put(&mut self, _: FeatureKind, _: Arguments, value: f32) {
        self.push(value);
    }

    /// A missing value is left out of the mean.
    fn put_mean<T>(&mut self, members: &[T], mut emit: impl FnMut(&T, &mut Self)) {
        let start = self.len();
        members.iter().for_each(|member| emit(member, self));
        if members.len() > 1 {
            let rows = self.split_off(start);
            let width = rows.len() / members.len();
            self.extend((0..width).map(|feature| {
                let present = || rows[feature..].iter().step_by(width).filter(|x| !x.is_nan());
                // In double precision, the mean of equal values is exactly that value.
                (present().map(|&x| f64::from(x)).sum::<f64>() / present().count() as f64) as f32
            }));
        }
    }
}

impl Sink for Vec<Feature> {
    fn put(&mut self, kind: FeatureKind, name: Arguments, _: f32) {
        self.push(Feature { kind, name: name.to_string() });
    }

    fn put_mean<T>(&mut self, members: &[T], mut emit: impl FnMut(&T, &mut Self)) {
        emit(&members[0], self);
    }
}

/// Puts `name = value` pairs into a sink. Each name is a format string, which is formatted only
/// by a sink that collects names.
macro_rules! put {
    ($sink:expr, $kind:expr; $($name:literal = $value:expr),* $(,)?) => {{
        $($sink.put($kind.into(), format_args!($name), $value);)*
    }};
}
pub(super) use put;

/// The columns of a data set, which determine the features that it has.
#[derive(Clone, Copy)]
pub struct AvailableColumns<'a> {
    pub layout: &'a Layout,
    pub has_items: bool,
    pub has_feedback: bool,
}

impl<'a> AvailableColumns<'a> {
    /// The name of each categorical column, and the topic of its features.
    pub fn tags(&self) -> impl Iterator<Item = (&'a str, Option<FeatureTopic>)> {
        let layout = self.layout;
        layout.tags.iter().map(move |name| {
            (name.as_str(), layout.is_taxonomic(name).then_some(FeatureTopic::Taxonomy))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mean_over_members_leaves_out_missing_values() {
        let members = [[0.1, 1.0, f32::NAN], [0.1, f32::NAN, f32::NAN], [0.1, 2.0, f32::NAN]];
        let mut values = vec![7_f32];
        values.put_mean(&members, |member, values| values.extend(member));
        assert!(values.pop().unwrap().is_nan());
        assert_eq!(values, [7.0, 0.1, 1.5]);
    }
}
