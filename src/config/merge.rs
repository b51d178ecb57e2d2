//! Merges config layers: tables are merged, and all other values are replaced.

use anyhow::Result;
use figment::Figment;
use figment::providers::Serialized;
use serde_json::{Map, Value};

use super::document::{Document, Origins};
use super::variant::changes_variant;

const MAX_KEY_DEPTH: usize = 64;

/// Merges layers, the later winning.
///
/// A layer that changes a section's `kind`, `dataset` or `format` drops the keys set in it so far. A YAML
/// null restores a key's default, but a bare `section:` changes nothing.
pub fn merge<'a>(layers: impl IntoIterator<Item = &'a Document>) -> Result<Document> {
    let mut merged = Map::new();
    let mut origins = Origins::new();
    for layer in layers {
        layer.extract::<Map<String, Value>>()?;
        let layer = expand_dotted_keys(layer)?;
        for (section, new) in layer.entries() {
            if merged.get(&section).is_some_and(|old| changes_variant(old, new.value())) {
                merged.remove(&section);
                origins.retain(|path, _| path.first() != Some(&section));
            }
        }
        overlay(&mut merged, &mut origins, &layer)?;
        drop_nulls(&mut merged);
    }
    Ok(Document::new(merged.into(), origins))
}

fn overlay(merged: &mut Map<String, Value>, origins: &mut Origins, layer: &Document) -> Result<()> {
    let figment = Figment::from(Serialized::defaults(&merged));
    *merged = figment.merge(Serialized::defaults(layer.value())).extract()?;
    origins.extend(layer.origins().map(|(path, origin)| (path.to_vec(), origin.clone())));
    Ok(())
}

/// Reads a key such as `"train.lr"` as a path, and leaves bare sections out.
fn expand_dotted_keys(layer: &Document) -> Result<Document> {
    let mut merged = Map::new();
    let mut origins = Origins::new();
    for (key, part) in layer.entries() {
        if part.is_set() || key.contains('.') {
            layer.require(
                key.split('.').count() <= MAX_KEY_DEPTH,
                format!("a key has over {MAX_KEY_DEPTH} parts"),
            )?;
            let nested = part.nested(&key);
            if let Some(duplicate) = find_duplicate(&merged, &nested) {
                return Err(duplicate.error("duplicate key"));
            }
            overlay(&mut merged, &mut origins, &nested)?;
        }
    }
    Ok(Document::new(merged.into(), origins))
}

/// A value of `new` that would replace one in `old`.
fn find_duplicate(old: &Map<String, Value>, new: &Document) -> Option<Document> {
    new.entries().into_iter().find_map(|(key, part)| match old.get(&key)? {
        Value::Object(table) if part.value().is_object() => find_duplicate(table, &part),
        _ => Some(part),
    })
}

fn drop_nulls(table: &mut Map<String, Value>) {
    table.retain(|_, value| !value.is_null());
    table.values_mut().filter_map(Value::as_object_mut).for_each(drop_nulls);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::config::Origin;

    fn merged(layers: &[Value]) -> Value {
        let layers: Vec<_> =
            layers.iter().map(|layer| Document::literal(layer.clone(), Origin::Default)).collect();
        merge(&layers).unwrap().value().clone()
    }

    #[test]
    fn tables_merge_and_lists_are_replaced() {
        let layers = [json!({"a": {"x": 1, "list": [1, 2]}}), json!({"a.list": [3]})];
        assert_eq!(merged(&layers), json!({"a": {"x": 1, "list": [3]}}));
    }

    #[test]
    fn only_a_changed_kind_drops_the_earlier_keys() {
        let first = json!({"model": {"kind": "dkt", "width": 8}});
        assert_eq!(merged(&[first.clone(), json!({"model.kind": "dkt"})]), first);
        let changed = merged(&[first, json!({"model.kind": "forest"})]);
        assert_eq!(changed, json!({"model": {"kind": "forest"}}));
    }

    #[test]
    fn a_bare_section_changes_nothing_and_a_null_key_restores_the_default() {
        let first = json!({"train": {"lr": 1, "epochs": 2}});
        assert_eq!(merged(&[first.clone(), json!({"train": null})]), first);
        let reset = merged(&[first, json!({"train": {"lr": null}})]);
        assert_eq!(reset, json!({"train": {"epochs": 2}}));
    }
}
