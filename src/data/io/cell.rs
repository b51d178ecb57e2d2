//! One value of a table, and its conversion to ids, lists, numbers, flags and timestamps.

use std::borrow::Cow;

use cb_runtime::reading::{means_missing, normalize_id};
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

    pub fn float(number: f64) -> Self {
        if number.is_nan() { Self::Empty } else { Self::Float(number) }
    }

    pub fn to_static(&self) -> Cell<'static> {
        match *self {
            Self::NoColumn => Cell::NoColumn,
            Self::Empty => Cell::Empty,
            Self::Bool(flag) => Cell::Bool(flag),
            Self::Int(number) => Cell::Int(number),
            Self::Float(number) => Cell::Float(number),
            Self::Text(ref text) => Cell::Text(text.to_string().into()),
            Self::List(ref cells) => Cell::List(cells.iter().map(Cell::to_static).collect()),
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::NoColumn | Self::Empty)
    }

    /// Whether the cell is empty, or holds a missing-value marker of R, pandas, Excel or SQL.
    pub fn is_missing(&self) -> bool {
        match self {
            Self::Text(text) => means_missing(text) || text == "[]",
            Self::List(items) => items.is_empty(),
            _ => self.is_empty(),
        }
    }

    /// Where a number is expected, `.` is missing too, as DataShop, SAS and Stata write it.
    pub fn is_missing_number(&self) -> bool {
        self.is_missing() || matches!(self, Self::Text(text) if text == ".")
    }

    /// Whether the cell is a long id that lost digits by being stored as a float.
    pub fn is_rounded(&self) -> bool {
        /// Spreadsheets write numbers of 12 digits or more as `1.23456E+11`.
        const MIN_ROUNDED: f64 = 1e11;
        match self {
            Self::Float(number) => number.abs() > 2_f64.powi(53),
            Self::Text(text) => {
                matches!(text.as_bytes(), [.., b'E' | b'e', b'+', _, _])
                    && self.number().is_ok_and(|number| number >= MIN_ROUNDED)
            }
            _ => false,
        }
    }

    fn expected<T>(&self, expectation: &str) -> CellResult<T> {
        Err(match self.name() {
            Ok(text) => format!("expected {expectation}, found `{text:.60}`"),
            Err(_) if self.is_empty() => format!("expected {expectation}, but the cell is empty"),
            Err(_) => format!("expected {expectation}, found a list"),
        })
    }

    /// The cell as text, even if that marks a missing value.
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

    /// The cell as an id, which must not be missing.
    pub fn id(&self) -> CellResult<Cow<'_, str>> {
        match self {
            Self::Text(text) if self.is_missing() => {
                Err(format!("the value is missing (`{text}`)"))
            }
            _ => self.name(),
        }
    }

    /// The cell as names: a list, a list as Python or NumPy prints it, or text joined by `separator`.
    pub fn names(&self, separator: &str) -> CellResult<Vec<Cow<'_, str>>> {
        let name = |name| Cow::from(normalize_id(str::trim(name)));
        let names: Vec<Cow<str>> = match self {
            Self::List(items) => items.iter().map(Self::name).collect::<CellResult<_>>()?,
            Self::Text(text) => match (parse_printed_list(text), separator.parse::<char>()) {
                (Some(items), _) => items,
                // Splitting at a character is several times faster than at a string.
                (None, Ok(character)) => text.split(character).map(name).collect(),
                (None, Err(_)) => text.split(separator).map(name).collect(),
            },
            single => vec![single.name()?],
        };
        if names.is_empty() || names.iter().any(|name| name.is_empty()) {
            return Err("the list is empty, or has an empty entry".into());
        }
        Ok(names)
    }

    /// The text of a cell such as `[0, 1]`, which may be a printed list or one name.
    pub fn bracketed(&self) -> Option<&str> {
        let Self::Text(text) = self else { return None };
        let is_unquoted = |inner: &str| !inner.trim_start().starts_with(['\'', '"']);
        let is_ambiguous = text.strip_prefix('[').is_some_and(is_unquoted);
        (is_ambiguous && parse_printed_list(text).is_some()).then_some(text)
    }

    pub fn number(&self) -> CellResult<f64> {
        let number = match self {
            Self::Int(number) => Some(*number as f64),
            Self::Float(number) => Some(*number),
            Self::Bool(flag) => Some(f64::from(*flag)),
            Self::Text(text) => parse_number(text),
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
            let text = text.strip_suffix(" UTC").unwrap_or(text);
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

/// A typeset minus sign is read too.
fn parse_number(text: &str) -> Option<f64> {
    let parse = |text: &str| text.parse().ok().or_else(|| parse_decimal_comma(text));
    parse(text).or_else(|| parse(text.strip_prefix('\u{2212}')?).map(|number: f64| -number))
}

/// Parses `0,5`, but not `1,234`, whose comma may separate thousands.
fn parse_decimal_comma(text: &str) -> Option<f64> {
    let (whole, fraction) =
        text.split_once(',').filter(|(whole, fraction)| fraction.len() != 3 || *whole == "0")?;
    format!("{whole}.{fraction}").parse().ok()
}

/// The items of `['a', 'b']`, `["a","b"]`, `['a' 'b']`, `[a, b]` or `[1 2]`. Other text in
/// brackets, such as `[Rule: add, then carry]` or `[a]|[b]`, is not a list.
fn parse_printed_list(text: &str) -> Option<Vec<Cow<'_, str>>> {
    let mut rest = text.strip_prefix('[')?.strip_suffix(']')?.trim();
    let separator = if rest.contains(',') { ',' } else { ' ' };
    let mut items = Vec::new();
    while let Some(first) = rest.chars().next() {
        let (item, after) = match first {
            '\'' | '"' => rest[1..].split_once(first)?,
            _ => {
                let (item, after) = rest.split_once(separator).unwrap_or((rest, ""));
                let is_phrase =
                    separator == ' ' && !after.is_empty() && item.trim().parse::<f64>().is_err();
                if is_phrase || item.contains(['[', ']', '{', '}', ':', ';', '|']) {
                    return None;
                }
                (item, after)
            }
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
            assert_eq!(Cell::text(text).names("|").unwrap(), ["Al's", "b c"], "{text}");
        }
        assert!(Cell::text("a||b").names("|").is_err());
    }

    #[test]
    fn a_typeset_minus_is_a_sign() {
        assert_eq!(Cell::text("\u{2212}0,5").number(), Ok(-0.5));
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
