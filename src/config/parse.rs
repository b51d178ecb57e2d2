//! Parses TOML and YAML into one tree type with line numbers.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use serde::Deserialize;
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde_json::{Number, Value};
use serde_saphyr::Spanned;
use toml::de::{DeTable, DeValue};

use super::origin::{Origin, SourceFile};
use crate::error::{bad_input, require};

/// A value whose parts each carry their line.
pub enum Tree {
    Scalar(Value),
    List(Vec<(usize, Tree)>),
    Table(Vec<(usize, String, Tree)>),
}

/// Reads UTF-8, UTF-16 with its byte order mark, or failing those Latin-1.
pub fn read_source(path: &Path) -> Result<Arc<SourceFile>> {
    const MAX_BYTES: u64 = 16 << 20;
    let unreadable = |error| bad_input!("cannot read {}: {error}", path.display());
    let size = path.metadata().map_err(unreadable)?.len();
    require!(size <= MAX_BYTES, "{} is over 16 MiB, too large for a config", path.display());
    let bytes = std::fs::read(path).map_err(unreadable)?;
    let text = match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => text,
        _ => encoding_rs::WINDOWS_1252.decode(&bytes).0,
    };
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    Ok(Arc::new(SourceFile { path: path.to_owned(), text }))
}

pub fn toml_file(file: &Arc<SourceFile>) -> Result<Tree> {
    let breaks: Vec<usize> = file.text.match_indices('\n').map(|(at, _)| at).collect();
    let line_of = |offset: usize| breaks.partition_point(|&at| at < offset) + 1;
    let fail = |offset: usize, message: &str| {
        bad_input!("{}", Origin::Line(file.clone(), line_of(offset)).annotate(message))
    };
    let table = DeTable::parse(&file.text).map_err(|error| {
        let span = error.span().unwrap_or_default();
        match file.text.get(span.clone()) {
            Some(key) if error.message().starts_with("duplicate key") => {
                fail(span.start, &format!("duplicate key `{key}`"))
            }
            _ => fail(span.start, error.message()),
        }
    })?;
    let root = toml::Spanned::new(table.span(), DeValue::Table(table.into_inner()));
    from_toml(&root, &line_of).map_err(|offset| fail(offset, "this number is out of range"))
}

/// A TOML value written alone, as after `--set KEY=`.
pub fn toml_value(text: &str) -> Option<Tree> {
    from_toml(&DeValue::parse(text).ok()?, &|_| 1).ok()
}

/// Fails with the offset of a number that is infinite, NaN or too large.
fn from_toml(
    value: &toml::Spanned<DeValue>,
    line_of: &impl Fn(usize) -> usize,
) -> Result<Tree, usize> {
    let number = |number: Option<Number>| {
        number.map(|number| Tree::Scalar(number.into())).ok_or(value.span().start)
    };
    match value.get_ref() {
        DeValue::String(text) => Ok(Tree::Scalar(text.as_ref().into())),
        DeValue::Boolean(flag) => Ok(Tree::Scalar((*flag).into())),
        DeValue::Datetime(date) => Ok(Tree::Scalar(date.to_string().into())),
        DeValue::Integer(digits) => {
            number(i64::from_str_radix(digits.as_str(), digits.radix()).ok().map(Number::from))
        }
        DeValue::Float(digits) => number(digits.as_str().parse().ok().and_then(Number::from_f64)),
        DeValue::Array(items) => items
            .iter()
            .map(|item| Ok((line_of(item.span().start), from_toml(item, line_of)?)))
            .collect::<Result<_, _>>()
            .map(Tree::List),
        DeValue::Table(table) => table
            .iter()
            .map(|(key, item)| {
                let line = line_of(key.span().start);
                Ok((line, key.get_ref().to_string(), from_toml(item, line_of)?))
            })
            .collect::<Result<_, _>>()
            .map(Tree::Table),
    }
}

pub fn yaml_file(file: &Arc<SourceFile>) -> Result<Tree> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(&file.text, options).map_err(|error| {
        let line = error.location().map_or(1, |location| location.line() as usize);
        let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        bad_input!("{}", Origin::Line(file.clone(), line).annotate(&message))
    })
}

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(YamlVisitor)
    }
}

struct YamlVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Tree, E> {
            Ok(Tree::Scalar(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for YamlVisitor {
    type Value = Tree;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a config value")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_str: &str);

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Tree, E> {
        let number = Number::from_f64(value).ok_or(E::custom("this number is out of range"))?;
        Ok(Tree::Scalar(number.into()))
    }

    fn visit_unit<E>(self) -> Result<Tree, E> {
        Ok(Tree::Scalar(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Tree, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element::<Spanned<Tree>>()? {
            items.push((item.defined.line() as usize, item.value));
        }
        Ok(Tree::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Tree, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, value)) = table.next_entry::<Spanned<String>, Tree>()? {
            entries.push((key.defined.line() as usize, key.value, value));
        }
        Ok(Tree::Table(entries))
    }
}
