//! Readable messages for deserialization errors.

use figment::error::{Actual, Kind};

use crate::error::hint;

/// Describes a serde error in config terms rather than Rust types.
pub(super) fn explain(kind: &Kind) -> String {
    match kind {
        Kind::UnknownField(key, known) => format!("unknown key; {}", hint(key, *known)),
        Kind::UnknownVariant(word, known) => {
            format!("unknown value `{word}`; {}", hint(word, *known))
        }
        Kind::MissingField(key) => format!("`{key}` is missing"),
        Kind::InvalidType(found, expected) | Kind::InvalidValue(found, expected) => {
            let expected = match expected.as_str() {
                "u32" | "u64" | "usize" => "a whole number, 0 or more",
                "f64" => "a number",
                "a boolean" => "true or false",
                "a string" | "path string" | "variant identifier" => "text",
                "a sequence" => "a list",
                name if name.starts_with("enum ") => "text",
                name if name.starts_with("struct ") || name == "a map" => "a table",
                name => name,
            };
            let found = match found {
                Actual::Bool(flag) => flag.to_string(),
                Actual::Unsigned(number) => number.to_string(),
                Actual::Signed(number) => number.to_string(),
                Actual::Float(number) => format!("{number:?}"),
                Actual::Str(text) => format!("the text {text:?}"),
                Actual::Seq => "a list".into(),
                Actual::Map => "a table".into(),
                Actual::Unit => "nothing".into(),
                other => other.to_string(),
            };
            format!("expected {expected}, found {found}")
        }
        other => other.to_string(),
    }
}
