//! A string interner: ids count up in order of first appearance.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;

use crate::dataset::{ABSENT, StringTable};

/// The table keeps each name's hash beside its id. With millions of images, the interning crates
/// spend most of their time fetching names to hash them again as the table grows.
#[derive(Default)]
pub struct Interner {
    table: HashTable<(u32, u32)>,
    text: String,
    ends: Vec<usize>,
}

impl Interner {
    pub fn id(&mut self, name: &str) -> u32 {
        let hash = (FxBuildHasher.hash_one(name) >> 32) as u32;
        let rehash = |hash: u32| FxBuildHasher.hash_one(hash);
        if let Some(&(_, id)) =
            self.table.find(rehash(hash), |&(stored, id)| stored == hash && self.name(id) == name)
        {
            return id;
        }
        let id = self.len() as u32;
        self.text.push_str(name);
        self.ends.push(self.text.len());
        self.table.insert_unique(rehash(hash), (hash, id), |&(hash, _)| rehash(hash));
        id
    }

    pub fn name(&self, id: u32) -> &str {
        let start = id.checked_sub(1).map_or(0, |previous| self.ends[previous as usize]);
        &self.text[start..self.ends[id as usize]]
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Renumbers the columns by the sorted list of the names that they use, and returns that list.
    pub fn compact(&self, columns: &mut [&mut Vec<u32>]) -> StringTable {
        let mut new_ids = vec![ABSENT; self.len()];
        let present = columns.iter().flat_map(|column| column.iter()).filter(|&&id| id != ABSENT);
        present.for_each(|&id| new_ids[id as usize] = 0);
        // Sorting on the length and a prefix avoids most lookups of the full names.
        let keyed = |id: u32| {
            let (name, mut start) = (self.name(id), [0; 12]);
            start.iter_mut().zip(name.bytes()).for_each(|(slot, byte)| *slot = byte);
            ((name.len() as u32, start), id)
        };
        let mut used: Vec<_> =
            (0..).zip(&new_ids).filter(|&(_, &new)| new == 0).map(|(id, _)| keyed(id)).collect();
        used.par_sort_unstable_by(|a, b| {
            a.0.cmp(&b.0).then_with(|| StringTable::order(self.name(a.1), self.name(b.1)))
        });
        (0..).zip(&used).for_each(|(new, &(_, id))| new_ids[id as usize] = new);
        let present =
            columns.iter_mut().flat_map(|column| column.iter_mut()).filter(|id| **id != ABSENT);
        present.for_each(|id| *id = new_ids[*id as usize]);
        used.into_iter().map(|(_, id)| self.name(id)).collect()
    }
}
