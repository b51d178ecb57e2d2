//! The keys that select a variant of a config section.

use serde_json::Value;

/// Where a section has several, the first decides.
const VARIANT_KEYS: [&str; 3] = ["kind", "dataset", "format"];

/// Whether a later layer's section selects another variant, and so replaces the earlier one.
pub fn changes_variant(earlier: &Value, later: &Value) -> bool {
    variant(earlier).zip(variant(later)).is_some_and(|(earlier, later)| earlier != later)
}

/// The key and value that select a section's variant.
fn variant(section: &Value) -> Option<(&'static str, &Value)> {
    VARIANT_KEYS.into_iter().find_map(|key| Some((key, section.get(key)?)))
}

/// Whether a dotted key selects a variant. Changing the variant drops the section's other keys, so
/// it must be applied before them.
pub fn chooses_variant(key: &str) -> bool {
    key.split_once('.').is_some_and(|(_, rest)| VARIANT_KEYS.contains(&rest))
}
