//! One value of a table, and its conversion to ids, lists, numbers, flags and timestamps.

use std::borrow::Cow;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

#[derive(Clone, Debug, PartialEq)]
pub enum Cell<'a> {
    /// The file has no such column.
    NoColumn,
    Empty,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Cow<'a, str>),
    List(Vec<Cell<'a>>),
}

type CellResult<T> = Result<T, String>;

impl<'a> Cell<'a> {
    pub fn text(text: &'a str) -> Self {
        match text.trim() {
            "" => Self::Empty,
            text => Self::Text(text.into()),
        }
    }

    /// Decodes UTF-8, falling back to Latin-1.
    pub fn decode(bytes: &'a [u8]) -> Self {
        str::from_utf8(bytes).map(Self::text).unwrap_or_else(|_| {
            Self::Text(encoding_rs::WINDOWS_1252.decode(bytes).0.trim().to_owned().into())
        })
    }

    pub fn float(number: f64) -> Self {
        if number.is_nan() { Self::Empty } else { Self::Float(number) }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::NoColumn | Self::Empty)
    }

    /// Whether the cell is empty, or holds a missing-value marker of R, pandas or SQL.
    pub fn is_missing(&self) -> bool {
        let means_missing = |text: &str| {
            ["NA", "N/A", "NaN", "null"].iter().any(|word| text.eq_ignore_ascii_case(word))
        };
        self.is_empty() || matches!(self, Self::Text(text) if means_missing(text))
    }

    fn expected<T>(&self, expectation: &str) -> CellResult<T> {
        Err(match self.name() {
            Ok(text) => format!("expected {expectation}, found `{text:.60}`"),
            Err(_) if self.is_empty() => format!("expected {expectation}, but the cell is empty"),
            Err(_) => format!("expected {expectation}, found a list"),
        })
    }

    /// The cell as an id.
    pub fn name(&self) -> CellResult<Cow<'_, str>> {
        match self {
            Self::Text(text) => Ok(normalize_id(text).into()),
            Self::Int(number) => Ok(number.to_string().into()),
            Self::Float(number) => Ok(number.to_string().into()),
            Self::Bool(flag) => Ok(flag.to_string().into()),
            Self::NoColumn | Self::Empty => Err("the cell is empty".into()),
            Self::List(_) => Err("expected one value, found a list".into()),
        }
    }

    /// The cell as ids: a list, a list as Python or NumPy prints it, or text joined by `|`.
    pub fn names(&self) -> CellResult<Vec<Cow<'_, str>>> {
        let names: Vec<Cow<str>> = match self {
            Self::List(items) => items.iter().map(Self::name).collect::<CellResult<_>>()?,
            Self::Text(text) => match parse_printed_list(text) {
                Some(items) => items,
                None => text.split('|').map(|name| normalize_id(name.trim()).into()).collect(),
            },
            single => vec![single.name()?],
        };
        if names.is_empty() || names.iter().any(|name| name.is_empty()) {
            return Err("the list is empty, or has an empty entry".into());
        }
        Ok(names)
    }

    pub fn number(&self) -> CellResult<f64> {
        let number = match self {
            Self::Int(number) => Some(*number as f64),
            Self::Float(number) => Some(*number),
            Self::Bool(flag) => Some(f64::from(*flag)),
            Self::Text(text) => text.parse().ok().or_else(|| parse_decimal_comma(text)),
            _ => None,
        };
        number.filter(|number| number.is_finite()).map_or_else(|| self.expected("a number"), Ok)
    }

    pub fn integer(&self) -> CellResult<i64> {
        let exact = match self {
            Self::Int(number) => Some(*number),
            Self::Text(text) => text.parse().ok(),
            _ => None,
        };
        let whole = || self.number().ok().filter(|x| x.fract() == 0.0).map(|x| x as i64);
        exact.or_else(whole).map_or_else(|| self.expected("a whole number"), Ok)
    }

    pub fn flag(&self) -> CellResult<bool> {
        let is_one_of = |words: [&str; 4]| matches!(self, Self::Text(text) if words.iter().any(|w| text.eq_ignore_ascii_case(w)));
        match self.number() {
            Ok(1.0) => Ok(true),
            Ok(0.0) => Ok(false),
            _ if is_one_of(["true", "t", "yes", "y"]) => Ok(true),
            _ if is_one_of(["false", "f", "no", "n"]) => Ok(false),
            _ => self.expected("1 or 0, or true or false"),
        }
    }

    /// A number as it is, or an ISO 8601 date as seconds since 1970 (in UTC, if it names no zone).
    pub fn timestamp(&self) -> CellResult<f64> {
        let date = |text: &str| {
            let civil = || Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
            text.parse::<Timestamp>().ok().or_else(civil)
        };
        match (self.number(), self) {
            (Ok(number), _) => Some(number),
            (_, Self::Text(text)) => date(text)
                .or_else(|| date(&text.replacen('/', "-", 2)))
                .map(|date| date.as_duration().as_secs_f64()),
            _ => None,
        }
        .map_or_else(|| self.expected("a number, or a date such as 2024-03-31 14:05:00"), Ok)
    }
}

/// Turns `12.0` into `12`: pandas writes integer ids as floats in a column with missing values.
pub fn normalize_id(text: &str) -> &str {
    let is_whole =
        |digits: &&str| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    text.strip_suffix(".0").filter(is_whole).unwrap_or(text)
}

/// Parses `0,5`, but not `1,234`, whose comma may separate thousands.
fn parse_decimal_comma(text: &str) -> Option<f64> {
    let (whole, fraction) =
        text.split_once(',').filter(|(whole, fraction)| fraction.len() != 3 || *whole == "0")?;
    format!("{whole}.{fraction}").parse().ok()
}

/// The items of `['a', 'b']`, `["a","b"]`, `['a' 'b']`, `[a, b]` or `[1 2]`.
fn parse_printed_list(text: &str) -> Option<Vec<Cow<'_, str>>> {
    let mut rest = text.strip_prefix('[')?.strip_suffix(']')?.trim();
    let separator = if rest.contains(',') { ',' } else { ' ' };
    let mut items = Vec::new();
    while let Some(first) = rest.chars().next() {
        let (item, after) = match first {
            '\'' | '"' => rest[1..].split_once(first)?,
            _ => rest.split_once(separator).unwrap_or((rest, "")),
        };
        items.push(normalize_id(item.trim()).into());
        rest = after.trim_start_matches(|c: char| c == ',' || c.is_whitespace());
    }
    Some(items)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_list_syntax_parses_to_the_same_names() {
        for text in ["Al's|b c", "[\"Al's\", 'b c']", "[\"Al's\"\n 'b c']", "[Al's, b c]"] {
            assert_eq!(Cell::text(text).names().unwrap(), ["Al's", "b c"], "{text}");
        }
        assert!(Cell::text("a||b").names().is_err());
    }

    #[test]
    fn flags_accept_common_spellings_and_reject_fractions() {
        for text in ["1", "1.0", "TRUE", " yes "] {
            assert_eq!(Cell::text(text).flag(), Ok(true), "{text}");
        }
        assert!(Cell::text("0.5").flag().unwrap_err().contains("`0.5`"));
    }

    #[test]
    fn dates_parse_to_seconds_and_ambiguous_ones_are_rejected() {
        for text in ["1970-01-02", "1970-01-02 00:00:00", "1970-01-02T01:00:00+01:00"] {
            assert_eq!(Cell::text(text).timestamp(), Ok(86_400.0), "{text}");
        }
        assert!(Cell::text("01/02/2024").timestamp().is_err());
    }
}
