//! Gives splits the members of their sets of concepts, if `data.multi_concept` asks for them.

use rustc_hash::FxHashSet;

use super::options::PrepareOptions;
use crate::data::options::MultiConcept;
use crate::data::raw::RawTable;

/// Drops the table's members under `joint`, and warns if `shared` finds none to train with.
pub fn select(table: &mut RawTable, options: &PrepareOptions) {
    match options.multi_concept {
        MultiConcept::Joint => table.members.clear(),
        MultiConcept::Shared if table.members.is_empty() && !options.test_only => {
            let text = "data.multi_concept = \"shared\" has no effect, since each of the {} rows has \
                        one concept; data.columns.separator splits a cell into several, and \
                        data.collapse_repeats = true merges the rows of one question";
            table.warnings.count(table.rows(), text);
        }
        MultiConcept::Shared => {}
    }
}

/// Flat `[set, member]` pairs for the sets among `concepts`, with the ids of `table.labels`.
pub fn pairs(table: &RawTable, concepts: &[u32]) -> Vec<u32> {
    let is_set = |concept: &&u32| table.members.contains_key(concept);
    let sets: FxHashSet<&u32> = concepts.iter().filter(is_set).collect();
    let pairs_of = |&set: &u32| table.members[&set].iter().flat_map(move |&member| [set, member]);
    sets.into_iter().flat_map(pairs_of).collect()
}
