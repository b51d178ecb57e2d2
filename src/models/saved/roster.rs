//! The learners that a model was trained on. This stays in the cache, and is not shared with the model.

use std::path::Path;

use anyhow::Result;
use bytemuck::{Pod, Zeroable};

use crate::dataset::{Column, History, Split, Vocabulary};
use crate::rng::stable_hash;

const OPENING: usize = 12;
/// The rows that an opening is looked for in. Training may have left some of them out.
const SEARCHED_ROWS: usize = 18;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Entry {
    /// The hash of the learner's name.
    pub name: u64,
    pub last_position: u32,
    /// The hashes of their first answers, which tell them from a namesake in other data.
    pub opening: [u16; OPENING],
    pub opening_length: u32,
}

/// Sorted by name.
#[derive(Default)]
pub struct Roster(Vec<Entry>);

impl Roster {
    pub const FILE: &str = "roster";

    /// Empty if the folder has none.
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self(Column::open_or_empty(&folder.join(Self::FILE))?.to_vec()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn with(mut self, train: &Split, names: &Vocabulary) -> Self {
        self.0.extend(train.histories().map(|history| {
            let mut entry = Entry {
                name: stable_hash("roster", history.learner),
                last_position: train.columns.position[history.rows.end - 1],
                opening_length: history.rows.len().min(OPENING) as u32,
                ..Entry::default()
            };
            entry
                .opening
                .iter_mut()
                .zip(answers(&history, names))
                .for_each(|(slot, it)| *slot = it);
            entry
        }));
        self.0.sort_by_key(|entry| entry.name);
        self
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        Column::save(&self.0, &folder.join(Self::FILE))
    }

    /// The number of learners in `split` who were trained on its target rows, and of those rows.
    pub fn overlap(&self, split: &Split, names: &Vocabulary) -> (usize, usize) {
        let (mut namesakes, mut recognised, mut rows) = (0, 0, 0);
        for history in split.histories() {
            let name = stable_hash("roster", history.learner);
            let mut targets = history.rows.clone().filter(|&row| split.is_target(row)).peekable();
            let Some(first) = targets.peek().map(|&row| split.columns.position[row]) else {
                continue;
            };
            let entries = self.0[self.0.partition_point(|entry| entry.name < name)..].iter();
            let entries =
                entries.take_while(|it| it.name == name).filter(|it| first <= it.last_position);
            let opens_alike = |entry: &Entry| {
                let mut own = answers(&history, names).take(SEARCHED_ROWS);
                let length = history.rows.len().min(entry.opening_length as usize);
                entry.opening.iter().take(length).all(|&answer| own.any(|it| it == answer))
            };
            if let Some(is_recognised) = entries.map(opens_alike).max() {
                (namesakes, rows) = (namesakes + 1, rows + targets.count());
                recognised += usize::from(is_recognised);
            }
        }
        // Two data sets may both number their learners, and a few of those will begin alike by chance.
        if 3 * recognised >= namesakes { (namesakes, rows) } else { (0, 0) }
    }
}

fn answers<'a>(
    history: &History<'a>,
    names: &'a Vocabulary,
) -> impl Iterator<Item = u16> + use<'a> {
    history.iter().map(|(question, answer)| {
        let outcome = if answer.correct { "right" } else { "wrong" };
        stable_hash(outcome, names.concepts.get(question.concept.0 as usize)) as u16
    })
}
