//! The members of the concepts that are sets of other concepts.

use std::path::Path;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::column::Column;
use cb_runtime::ConceptId;

/// Each set's members, in the order of their names. Empty unless `data.multi_concept` is `shared`.
///
/// Sets and members are both in the vocabulary of concepts, so a member has one id whether it is
/// asked alone or with others.
#[derive(Clone, Debug, Default)]
pub struct ConceptSets(FxHashMap<ConceptId, Vec<ConceptId>>);

impl ConceptSets {
    const FILE: &str = "concept_sets";

    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Column::open_or_empty(&folder.join(Self::FILE))?.iter().copied().collect())
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        let mut pairs = Vec::from_iter(self.pairs());
        pairs.sort_unstable();
        Column::from(pairs).save_unless_empty(&folder.join(Self::FILE))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `None` if the concept is not a set.
    pub fn members(&self, concept: ConceptId) -> Option<&[ConceptId]> {
        self.0.get(&concept).map(Vec::as_slice)
    }

    /// The same sets, with each id replaced by its entry in `new_ids`.
    pub fn renumbered(&self, new_ids: &[u32]) -> Self {
        self.pairs().map(|pair| pair.map(|id| new_ids[id as usize])).collect()
    }

    fn pairs(&self) -> impl Iterator<Item = [u32; 2]> {
        self.0.iter().flat_map(|(set, members)| members.iter().map(|member| [set.0, member.0]))
    }
}

/// Collects `[set, member]` pairs.
impl FromIterator<[u32; 2]> for ConceptSets {
    fn from_iter<I: IntoIterator<Item = [u32; 2]>>(pairs: I) -> Self {
        let mut sets = Self::default();
        for [set, member] in pairs {
            sets.0.entry(ConceptId(set)).or_default().push(ConceptId(member));
        }
        sets
    }
}
