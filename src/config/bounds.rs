//! Setting types that reject out-of-range values, and declare their range in the schema.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::explain::explain;

macro_rules! inline_schema {
    ($name:ident, $schema:tt) => {
        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

macro_rules! bounded {
    ($name:ident($inner:ty), $expected:literal, $accepts:expr, $schema:tt) => {
        #[doc = concat!("A setting that is ", $expected, ".")]
        #[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize)]
        pub struct $name(pub $inner);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let value = Value::deserialize(deserializer)?;
                let accepts: fn(&f64) -> bool = $accepts;
                // Adding zero makes -0.0 the same setting as 0.0.
                let number = value.as_f64().filter(accepts).map(|number| number + 0.0);
                number
                    .map(|number| Self(number as $inner))
                    .ok_or_else(|| expected_error($expected, &value))
            }
        }

        inline_schema!($name, $schema);
    };
}

fn expected_error<E: Error>(expected: &str, found: &Value) -> E {
    E::custom(format!("expected {expected}, found {found}"))
}

bounded!(
    Count(usize),
    "a whole number from 1 to 2147483647",
    |&x| x.fract() == 0.0 && (1.0..=f64::from(i32::MAX)).contains(&x),
    { "type": "integer", "minimum": 1, "maximum": i32::MAX }
);
bounded!(Positive(f64), "a number above 0", |&x| x > 0.0, {
    "type": "number", "exclusiveMinimum": 0
});
bounded!(NonNegative(f64), "a number, 0 or more", |&x| x >= 0.0, {
    "type": "number", "minimum": 0
});
bounded!(Fraction(f64), "a number, 0 or more and below 1", |x| (0.0..1.0).contains(x), {
    "type": "number", "minimum": 0, "exclusiveMaximum": 1
});
bounded!(Share(f64), "a number above 0 and at most 1", |&x| x > 0.0 && x <= 1.0, {
    "type": "number", "exclusiveMinimum": 0, "maximum": 1
});

impl Count {
    /// The count as a tensor's size.
    pub fn size(self) -> i64 {
        self.0 as i64
    }
}

/// An optional upper limit. TOML has no null, so a later layer removes one with `"all"`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Limit {
    #[default]
    All,
    AtMost(usize),
}

impl Limit {
    pub fn as_usize(self) -> usize {
        match self {
            Self::All => usize::MAX,
            Self::AtMost(limit) => limit,
        }
    }
}

impl Serialize for Limit {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::All => "all".serialize(serializer),
            Self::AtMost(limit) => limit.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Limit {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        match Count::deserialize(&value) {
            Ok(Count(limit)) => Ok(Self::AtMost(limit)),
            Err(_) if value == "all" => Ok(Self::All),
            Err(_) => Err(expected_error("a whole number above 0, or \"all\"", &value)),
        }
    }
}

inline_schema!(Limit, { "anyOf": [{ "type": "integer", "minimum": 1 }, { "const": "all" }] });

/// A list, whose brackets may be left out around a single item.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct OneOrMany<T>(pub Vec<T>);

impl<'de, T: DeserializeOwned> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let items = match Value::deserialize(deserializer)? {
            Value::Array(items) => items,
            item => vec![item],
        };
        let item = |item| {
            let item = figment::value::Value::serialize(item).map_err(D::Error::custom)?;
            item.deserialize().map_err(|error| D::Error::custom(explain(&error.kind)))
        };
        items.into_iter().map(item).collect::<Result<_, _>>().map(Self)
    }
}

impl<T: JsonSchema> JsonSchema for OneOrMany<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("OneOrMany_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let item = generator.subschema_for::<T>();
        json_schema!({ "anyOf": [item, { "type": "array", "items": item }] })
    }
}
