//! The values that `tune` tries for a kind's settings.

use std::ops::RangeInclusive;

use serde_json::{Map, Value, json};

/// As `sweep.params` would have it. It holds the kind's defaults, and the sizes in its paper.
#[derive(Default)]
pub struct SearchSpace(pub Map<String, Value>);

impl SearchSpace {
    /// How any network is trained.
    pub fn training() -> Self {
        Self::default().log("train.lr", 1e-4..=1e-2).log("train.weight_decay", 1e-3..=1.0)
    }

    /// That, with a `width` up to `max_width` and a `dropout`.
    pub fn network(max_width: u32) -> Self {
        let widths = (5..).map(|power| 1 << power).take_while(|&width| width <= max_width);
        Self::training().choices("model.width", widths).uniform("model.dropout", 0.0..=0.5)
    }

    /// That, with `heads` and `layers`.
    pub fn transformer(max_width: u32, max_layers: u32) -> Self {
        Self::network(max_width)
            .choices("model.heads", [2, 4, 8])
            .choices("model.layers", 1..=max_layers)
    }

    pub fn choices<T: Into<Value>>(self, key: &str, values: impl IntoIterator<Item = T>) -> Self {
        self.with(key, values.into_iter().collect())
    }

    pub fn uniform(self, key: &str, range: RangeInclusive<f64>) -> Self {
        self.with(key, json!({ "low": range.start(), "high": range.end() }))
    }

    pub fn log(self, key: &str, range: RangeInclusive<f64>) -> Self {
        self.with(key, json!({ "low": range.start(), "high": range.end(), "log": true }))
    }

    /// The penalty on items' embeddings.
    pub fn with_item_l2(self) -> Self {
        self.log("model.item_l2", 0.1..=1000.0)
    }

    fn with(mut self, key: &str, values: Value) -> Self {
        self.0.insert(key.into(), values);
        self
    }
}
