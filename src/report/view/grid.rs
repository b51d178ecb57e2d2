//! A table of text, rendered by `reports/grid.html`.

use serde::Serialize;

#[derive(Default, Serialize)]
pub struct DetailTable {
    /// The slice and the metric by which the page's menus select this table; empty if they do not.
    pub name: String,
    pub metric: &'static str,
    pub headings: Vec<DetailCell>,
    pub rows: Vec<Vec<DetailCell>>,
}

#[derive(Default, Serialize)]
pub struct DetailCell {
    pub text: String,
    /// Shown below `text`, in smaller type.
    pub detail: String,
    pub strong: bool,
}

impl<T: Into<String>> From<T> for DetailCell {
    fn from(text: T) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

pub fn decimal(value: Option<f64>, digits: usize) -> String {
    value.map_or("–".into(), |value| format!("{value:.digits$}"))
}
