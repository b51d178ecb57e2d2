//! Keeps some items or concepts out of training, so that only answers to new ones are scored.

use std::iter::zip;
use std::slice;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::assign::held_out;
use super::histories::LearnerRows;
use crate::data::options::SplitName;
use crate::data::raw::RawTable;
use crate::dataset::{ABSENT, Entity};
use crate::error::require;
use crate::rng::stable_hash;

/// Gives validation and test new ids of their own, and removes those from the earlier splits'
/// histories. Returns whether each row is on an id of its own split.
pub fn hold_out(
    entity: Entity,
    table: &RawTable,
    histories: &mut Vec<LearnerRows>,
    splits: &[SplitName],
) -> Result<Vec<bool>> {
    let (column, names) = match entity {
        Entity::Item => (&table.columns.item, &table.items),
        Entity::Concept => (&table.columns.concept, &table.labels),
    };
    let members = |row: usize| {
        let set = table.members.get(&column[row]).filter(|_| entity == Entity::Concept);
        set.map_or(slice::from_ref(&column[row]), Vec::as_slice)
    };
    let rows = histories.iter().flat_map(|history| &history.rows).filter(|_| !column.is_empty());
    let ids = FxHashSet::from_iter(rows.flat_map(|&row| members(row as usize)).copied());
    let mut ids = Vec::from_iter(ids.into_iter().filter(|&id| id != ABSENT));
    require!(
        ids.len() >= SplitName::ALL.len(),
        "a split by {} needs three or more {}, and this data has {}",
        entity.name(),
        entity.plural(),
        ids.len()
    );
    ids.sort_by_cached_key(|&id| stable_hash("cold start", names.name(id)));

    let parts = zip(ids.chunks(held_out(ids.len()).max(1)), [SplitName::Test, SplitName::Val]);
    let owners =
        FxHashMap::from_iter(parts.flat_map(|(ids, split)| ids.iter().map(move |id| (id, split))));
    let owner = |row| {
        members(row)
            .iter()
            .filter_map(|id| owners.get(id).copied())
            .max()
            .unwrap_or(SplitName::Train)
    };
    for history in &mut *histories {
        history.rows.retain(|&row| owner(row as usize) <= splits[row as usize]);
    }
    histories.retain(|history| !history.rows.is_empty());
    Ok((0..table.rows()).map(|row| owner(row) == splits[row]).collect())
}
