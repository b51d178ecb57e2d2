//! Infers a column's type from all of its cells. A column is numeric only if that loses nothing.

use serde::{Deserialize, Serialize};

use crate::data::io::{Cell, Typing, normalize_id};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scalar {
    /// Every value is missing.
    #[default]
    Unknown,
    Bool,
    Int,
    Float,
    Timestamp,
    Text,
}

impl Scalar {
    /// The narrowest type that holds the values of both.
    fn widen(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Unknown, known) | (known, Self::Unknown) => known,
            (Self::Int, Self::Float) | (Self::Float, Self::Int) => Self::Float,
            _ => Self::Text,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ColumnType {
    pub scalar: Scalar,
    /// 0 for single values, 1 for lists of them, and so on.
    pub depth: usize,
}

/// What the cells seen so far say about a column's type.
#[derive(Default)]
pub struct TypeInference {
    seen: ColumnType,
    /// Whether an integer has more digits than a float holds.
    has_long_integer: bool,
    /// Whether a number such as 1.10 ends in a zero.
    has_padding: bool,
    /// The fewest and the most digits after a decimal point.
    decimals: Option<(usize, usize)>,
}

impl TypeInference {
    pub fn at_least(seen: ColumnType) -> Self {
        Self { seen, ..Self::default() }
    }

    pub fn observe(&mut self, cell: &Cell, typing: Typing) {
        self.observe_at(0, cell, typing);
    }

    fn observe_at(&mut self, depth: usize, cell: &Cell, typing: Typing) {
        let scalar = match cell {
            Cell::List(items) => {
                self.seen.depth = self.seen.depth.max(depth + 1);
                return items.iter().for_each(|item| self.observe_at(depth + 1, item, typing));
            }
            _ if self.seen.scalar == Scalar::Text || cell.is_missing() => return,
            _ if typing == Typing::Timestamp => Scalar::Timestamp,
            Cell::Bool(_) => Scalar::Bool,
            Cell::Int(number) => self.integer(*number),
            Cell::Float(_) => Scalar::Float,
            Cell::Text(text) if typing == Typing::Untyped && !cell.is_rounded() => self.text(text),
            _ => Scalar::Text,
        };
        self.seen.scalar = self.seen.scalar.widen(scalar);
    }

    fn integer(&mut self, number: i64) -> Scalar {
        self.has_long_integer |= number.unsigned_abs() > 1 << f64::MANTISSA_DIGITS;
        Scalar::Int
    }

    fn text(&mut self, text: &str) -> Scalar {
        let text = normalize_id(text);
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (whole, rest) =
            unsigned.split_at(unsigned.bytes().take_while(u8::is_ascii_digit).count());
        if whole.len() > 1 && whole.starts_with('0') {
            return Scalar::Text;
        }
        if rest.is_empty() {
            return text.parse().map_or(Scalar::Text, |number| self.integer(number));
        }
        // Without a sign in its exponent, `12e3` is more likely a hexadecimal id.
        let has_exponent = ["e-", "e+", "E-", "E+"].iter().any(|marker| rest.contains(marker));
        let fraction =
            rest.strip_prefix('.').filter(|digits| digits.bytes().all(|c| c.is_ascii_digit()));
        if let Some(digits) = fraction {
            let (fewest, most) = self.decimals.unwrap_or((usize::MAX, 0));
            self.decimals = Some((fewest.min(digits.len()), most.max(digits.len())));
            self.has_padding |= digits.len() > 1 && digits.ends_with('0');
        }
        let is_float = (fraction.is_some() || has_exponent)
            && whole.len() <= f64::DIGITS as usize
            && text.parse().is_ok_and(f64::is_finite);
        if is_float { Scalar::Float } else { Scalar::Text }
    }

    pub fn column_type(&self) -> ColumnType {
        // Sections 1.1 and 1.10 are different, where scores 0.50 and 1.00 only have a fixed format.
        let may_merge =
            self.has_padding && self.decimals.is_some_and(|(fewest, most)| fewest < most);
        let is_lossy = self.seen.scalar == Scalar::Float && (may_merge || self.has_long_integer);
        if is_lossy { ColumnType { scalar: Scalar::Text, ..self.seen } } else { self.seen }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_is_numeric_only_if_no_two_values_become_one() {
        for (cells, expected) in [
            ("1 -2 NA 3.0", Scalar::Int),
            ("1 0.5 1e-05 .25 -1.0", Scalar::Float),
            ("1.00 0.50", Scalar::Float),
            ("NA", Scalar::Unknown),
            ("7 007", Scalar::Text),
            ("1 123456789012345678901", Scalar::Text),
            ("0.5 9007199254740993", Scalar::Text),
            ("1.1 1.10", Scalar::Text),
            ("1 1.23456E+12", Scalar::Text),
            ("1 12e3", Scalar::Text),
            ("1 -", Scalar::Text),
            ("1 inf", Scalar::Text),
        ] {
            let mut inference = TypeInference::default();
            cells.split(' ').for_each(|text| inference.observe(&Cell::text(text), Typing::Untyped));
            assert_eq!(inference.column_type().scalar, expected, "{cells}");
        }
    }
}
