//! A question or an answer, as the caller gives it.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

/// Beyond this, a float does not hold every whole number.
pub(crate) const MAX_EXACT: u64 = 1 << 53;

/// Values by `cb`'s own column names, such as `concept`, `item`, `time` and `correct`.
///
/// It deserialises from a JSON object. Columns that the model does not read are ignored.
#[derive(Clone, Debug, Default, PartialEq, serde::Deserialize)]
#[serde(transparent)]
pub struct Row(pub(crate) BTreeMap<String, Value>);

impl Row {
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a column.
    #[must_use]
    pub fn with(mut self, column: impl Into<String>, value: impl Into<Value>) -> Self {
        self.0.insert(column.into(), value.into());
        self
    }
}

impl<K: Into<String>, V: Into<Value>> FromIterator<(K, V)> for Row {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(columns: I) -> Self {
        columns.into_iter().fold(Self::new(), |row, (column, value)| row.with(column, value))
    }
}

/// One value of a [`Row`].
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Missing,
    Flag(bool),
    Number(f64),
    Text(String),
    List(Vec<Value>),
    /// Of any other type. It is an error only in a column that the model reads.
    Other,
}

macro_rules! from {
    ($($type:ty => |$value:ident| $body:expr,)*) => {$(
        impl From<$type> for Value {
            fn from($value: $type) -> Self {
                $body
            }
        }
    )*};
}

from! {
    bool => |flag| Self::Flag(flag),
    &str => |text| Self::Text(text.into()),
    String => |text| Self::Text(text),
    f64 => |number| if number.is_nan() { Self::Missing } else { Self::Number(number) },
    f32 => |number| f64::from(number).into(),
    i32 => |number| f64::from(number).into(),
    u32 => |number| f64::from(number).into(),
    i64 => |number| i128::from(number).into(),
    u64 => |number| i128::from(number).into(),
    // A long id keeps its digits as text.
    i128 => |number| match number.unsigned_abs() <= MAX_EXACT.into() {
        true => Self::Number(number as f64),
        false => Self::Text(number.to_string()),
    },
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Missing, Into::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(values: Vec<T>) -> Self {
        Self::List(values.into_iter().map(Into::into).collect())
    }
}

impl<T: Into<Value>, const N: usize> From<[T; N]> for Value {
    fn from(values: [T; N]) -> Self {
        Vec::from(values).into()
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

macro_rules! visit {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E: de::Error>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text, a number, true, false, null or a list")
    }

    visit!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E: de::Error>(self) -> Result<Value, E> {
        Ok(Value::Missing)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Value, A::Error> {
        IgnoredAny.visit_map(entries).map(|_| Value::Other)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let entries = std::iter::from_fn(|| entries.next_element().transpose());
        entries.collect::<Result<_, _>>().map(Value::List)
    }
}
