//! The keys that select a variant of a config section.

/// The keys that select a variant of their section.
pub(super) const VARIANT_KEYS: [&str; 2] = ["kind", "format"];

/// Whether a dotted key selects a variant. Changing the variant drops the section's other keys, so
/// it must be applied before them.
pub fn chooses_variant(key: &str) -> bool {
    key.split_once('.').is_some_and(|(_, rest)| VARIANT_KEYS.contains(&rest))
}
