//! Lists the members of the sets of concepts that a split asks about.

use rustc_hash::FxHashSet;

use crate::data::raw::RawTable;

/// Flat `[set, member]` pairs for the sets among `concepts`, with the ids of `table.labels`.
pub fn member_pairs(table: &RawTable, concepts: &[u32]) -> Vec<u32> {
    let is_set = |concept: &&u32| table.members.contains_key(concept);
    let sets: FxHashSet<&u32> = concepts.iter().filter(is_set).collect();
    let pairs_of = |&set: &u32| table.members[&set].iter().flat_map(move |&member| [set, member]);
    sets.into_iter().flat_map(pairs_of).collect()
}
