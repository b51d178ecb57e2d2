//! Text formatting shared by the sections of a report.

use serde_json::Value;

/// Formats settings as `a = 1, b = 2`.
pub fn key_value_list<'a>(params: impl IntoIterator<Item = (&'a String, &'a Value)>) -> String {
    params.into_iter().map(|(key, value)| format!("{key} = {value}")).collect::<Vec<_>>().join(", ")
}

/// Formats a number with thousands separators.
pub fn with_separators(number: usize) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", with_separators(number / 1000), number % 1000)
    }
}

/// A count with separators, and its noun.
pub fn separated_count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", with_separators(number), if number == 1 { "" } else { "s" })
}

/// Formats a number with its sign, as it is printed.
pub fn signed(number: f64, digits: usize) -> String {
    format!("{number:+.digits$}").replace('-', "−")
}
