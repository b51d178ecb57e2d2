//! The training, validation or test rows.
//!
//! A split is self-contained: its bytes depend on no other split's rows, so that editing one
//! does not change the others' hashes. [`Split::align`] renumbers it to a model's vocabulary.

use std::fs;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cb_runtime::{ABSENT, Answer, ConceptId, ItemId, Layout, OptionId, Question};

use super::column::Column;
use super::names::{Sizes, StringTable, Vocabulary};
use super::sets::ConceptSets;
use crate::json;

macro_rules! columns {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {
        /// The rows' values. A column that the data lacks is empty.
        #[derive(Debug, Default)]
        pub struct Columns {
            $($(#[$doc])* pub $name: Column<$type>,)*
        }

        impl Columns {
            pub fn open(folder: &Path) -> Result<Self> {
                Ok(Self { $($name: Column::open_or_empty(&folder.join(stringify!($name)))?,)* })
            }

            pub fn save(&self, folder: &Path) -> Result<()> {
                $(self.$name.save_unless_empty(&folder.join(stringify!($name)))?;)*
                Ok(())
            }

            /// A copy of the chosen rows, in the order given.
            pub fn gather(&self, rows: &[u32]) -> Self {
                Self { $($name: self.$name.gather(rows, self.concept.len()),)* }
            }
        }
    };
}

columns! {
    position: u32,
    /// 0 for a row that belongs to an earlier split, and is here only as the learner's history.
    target: u8,
    concept: u32,
    item: u32,
    /// `width` values per row, padded with [`ABSENT`].
    options: u32,
    /// The index of the correct option.
    key: u16,
    quiz: u32,
    time: f64,
    tags: u32,
    numbers: f32,
    correct: u8,
    /// The index of the option picked.
    label: u16,
    feedback: u8,
    /// Values known only after the answer: one per row for each of the layout's `after`.
    after: f32,
    /// The simulator's true probability of each option: `width` values per row.
    truth: f32,
}

#[derive(Debug)]
pub struct Split {
    pub layout: Layout,
    pub learners: StringTable,
    /// The exclusive end row of each learner's history.
    pub ends: Column<u32>,
    pub columns: Columns,
    pub sets: ConceptSets,
    /// The sizes of the vocabulary that the ids refer to.
    pub known: Sizes,
}

impl Split {
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self {
            layout: json::read(&folder.join("layout.json"))?,
            learners: StringTable::open(&folder.join("learners"))?,
            ends: Column::open(&folder.join("ends"))?,
            columns: Columns::open(folder)?,
            sets: ConceptSets::open(folder)?,
            known: Vocabulary::open(folder)?.sizes(),
        })
    }

    pub fn save(&self, vocabulary: &Vocabulary, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)?;
        json::write(&folder.join("layout.json"), &self.layout)?;
        self.learners.save(&folder.join("learners"))?;
        Column::save(&self.ends, &folder.join("ends"))?;
        self.columns.save(folder)?;
        self.sets.save(folder)?;
        vocabulary.save(folder)
    }

    /// Opens a split with the ids of the vocabulary that `trained` holds.
    pub fn align(folder: &Path, trained: &Path) -> Result<Self> {
        let mut split = Self::open(folder)?;
        let (own, known) = (Vocabulary::open(folder)?, Vocabulary::open(trained)?);
        let Columns { concept, options, item, tags, .. } = &mut split.columns;
        let ids_among: fn(&StringTable, &StringTable) -> Vec<u32> = StringTable::ids_among;
        for (column, own, known, renumber) in [
            (concept, &own.concepts, &known.concepts, ids_among),
            (options, &own.options, &known.options, ids_among),
            (item, &own.items, &known.items, ids_among),
            (tags, &own.tags, &known.tags, StringTable::tag_ids_among),
        ] {
            if own != known {
                let ids = renumber(own, known);
                let present = column.to_mut().iter_mut().filter(|id| **id != ABSENT);
                present.for_each(|id| *id = ids[*id as usize]);
            }
        }
        split.sets = split.sets.renumbered(&own.concepts.ids_among(&known.concepts));
        split.known = known.sizes();
        Ok(split)
    }

    pub fn rows(&self) -> usize {
        self.columns.concept.len()
    }

    /// Identifies the rows by their learners and questions. Hiding answers does not change it, but
    /// [`Split::align`] does.
    pub fn questions_hash(&self) -> blake3::Hash {
        let mut hasher = blake3::Hasher::new();
        for learner in self.learners.iter() {
            hasher.update(learner.as_bytes()).update(&[0]);
        }
        let Columns { concept, item, options, time, .. } = &self.columns;
        for column in [&self.ends, concept, item, options] {
            hasher.update(bytemuck::cast_slice(column));
        }
        hasher.update(bytemuck::cast_slice(time)).finalize()
    }

    /// Whether a row is trained on or scored, rather than included only as history.
    pub fn is_target(&self, row: usize) -> bool {
        self.columns.target[row] == 1
    }

    pub fn targets(&self) -> impl Iterator<Item = usize> {
        (0..self.rows()).filter(|&row| self.is_target(row))
    }

    pub fn is_candidate(&self, row: usize) -> bool {
        self.layout.candidates && self.is_target(row)
    }

    /// Makes the target rows candidates: erases their answers, and numbers each as a next question.
    pub fn make_candidates(&mut self) {
        self.layout.candidates = true;
        let histories = Vec::from_iter(self.histories().map(|history| history.rows));
        let (columns, after_width) = (&mut self.columns, self.layout.after.len());
        for rows in histories {
            let mut last_answer: Option<usize> = None;
            for row in rows {
                if columns.target[row] == 0 {
                    last_answer = Some(row);
                    continue;
                }
                let next = |column: &[u32]| last_answer.map_or(0, |last| column[last] + 1);
                columns.position.to_mut()[row] = next(&columns.position);
                if !columns.quiz.is_empty() {
                    columns.quiz.to_mut()[row] = next(&columns.quiz).min(columns.quiz[row]);
                }
                columns.correct.to_mut()[row] = 1;
                if let Some(label) = columns.label.to_mut().get_mut(row) {
                    *label = columns.key[row];
                }
                if let Some(feedback) = columns.feedback.to_mut().get_mut(row) {
                    *feedback = 1;
                }
                columns.after.to_mut()[row * after_width..][..after_width].fill(f32::NAN);
            }
        }
    }

    /// Makes a right answer wrong and a wrong one right, and changes all else about it but `after`.
    pub fn flip_answer(&mut self, row: usize) {
        let (question, correct) = (self.question(row), self.answer(row).correct);
        if let options @ 2.. = question.options.len() {
            let offset = if correct { 1 + question.position as usize % (options - 1) } else { 0 };
            self.columns.label.to_mut()[row] = ((question.key + offset) % options) as u16;
        }
        self.columns.correct.to_mut()[row] = u8::from(!correct);
        if let Some(feedback) = self.columns.feedback.to_mut().get_mut(row) {
            *feedback ^= 1;
        }
    }

    pub fn has_options(&self) -> bool {
        self.layout.width > 0
    }

    pub fn history(&self, learner: usize) -> History<'_> {
        let start = learner.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        let rows = start as usize..self.ends[learner] as usize;
        History { split: self, learner: self.learners.get(learner), rows }
    }

    pub fn histories(&self) -> impl Iterator<Item = History<'_>> {
        (0..self.learners.len()).map(|learner| self.history(learner))
    }

    /// The index of the learner whose row this is.
    pub fn learner_of(&self, row: usize) -> usize {
        self.ends.partition_point(|&end| end as usize <= row)
    }

    /// Divides ascending rows by learner, and gives each learner's index.
    pub fn by_learner<'a>(
        &self,
        mut rows: &'a [usize],
    ) -> impl Iterator<Item = (usize, &'a [usize])> {
        std::iter::from_fn(move || {
            let learner = self.learner_of(*rows.first()?);
            let count = rows.partition_point(|&row| row < self.ends[learner] as usize);
            Some((learner, rows.split_off(..count)?))
        })
    }

    pub fn question(&self, row: usize) -> Question<'_> {
        let Self { columns, layout, .. } = self;
        Question {
            position: columns.position[row],
            concept: ConceptId(columns.concept[row]),
            members: self.members(row),
            item: self.item(row),
            options: self.options(row),
            key: columns.key.get(row).map_or(0, |&key| key.into()),
            quiz: columns.quiz.get(row).copied(),
            time: columns.time.get(row).copied(),
            tags: bytemuck::cast_slice(slice(&columns.tags, row, layout.tags.len())),
            numbers: slice(&columns.numbers, row, layout.numbers.len()),
        }
    }

    /// A row's [`Question::item`].
    pub fn item(&self, row: usize) -> Option<ItemId> {
        self.columns.item.get(row).copied().filter(|&id| id != ABSENT).map(ItemId)
    }

    /// The id of a row's item, or [`ABSENT`].
    pub fn item_id(&self, row: usize) -> u32 {
        self.columns.item.get(row).copied().unwrap_or(ABSENT)
    }

    /// A row's [`Question::options`].
    pub fn options(&self, row: usize) -> &[OptionId] {
        let padded = slice(&self.columns.options, row, self.layout.width);
        let shown = padded.iter().rposition(|&id| id != ABSENT).map_or(0, |last| last + 1);
        bytemuck::cast_slice(&padded[..shown])
    }

    /// A row's [`Question::members`].
    pub fn members(&self, row: usize) -> &[ConceptId] {
        let alone: &[ConceptId] = bytemuck::cast_slice(slice(&self.columns.concept, row, 1));
        self.sets.members(alone[0]).unwrap_or(alone)
    }

    pub fn answer(&self, row: usize) -> Answer<'_> {
        Answer {
            correct: self.columns.correct[row] == 1,
            pick: self.columns.label.get(row).map(|&label| label.into()),
            feedback: self.columns.feedback.get(row).is_none_or(|&shown| shown == 1),
            after: slice(&self.columns.after, row, self.layout.after.len()),
        }
    }

    /// For each row, which of `parts` has it, and where. Fails unless they share out its histories.
    pub fn locate_in(&self, parts: &[Self]) -> Result<Vec<(usize, usize)>> {
        let mut remaining = Vec::from_iter(parts.iter().map(|part| part.histories().peekable()));
        let mut places = Vec::with_capacity(self.rows());
        for history in self.histories() {
            let outcomes = &self.columns.correct[history.rows];
            let is_same = |other: &History| {
                other.learner == history.learner
                    && other.split.columns.correct[other.rows.clone()] == *outcomes
            };
            let mut candidates = remaining.iter_mut().enumerate();
            let found = candidates.find_map(|(part, rest)| Some((part, rest.next_if(is_same)?)));
            let (part, found) = found.context("a learner is in none of the folds")?;
            places.extend(found.rows.map(|row| (part, row)));
        }
        ensure!(remaining.into_iter().flatten().count() == 0, "a learner is in several folds");
        Ok(places)
    }

    /// A split with the first N rows of each `(learner, N)`, and those rows' original indices.
    pub fn excerpt(&self, prefixes: &[(usize, usize)]) -> (Self, Vec<u32>) {
        let prefix = |&(learner, length)| (learner, self.history(learner).rows.take(length));
        self.select(prefixes.iter().map(prefix))
    }

    /// A split with a history for each `(learner, rows)`, and those rows' original indices.
    pub fn select(
        &self,
        histories: impl IntoIterator<Item = (usize, impl IntoIterator<Item = usize>)>,
    ) -> (Self, Vec<u32>) {
        let (mut rows, mut ends, mut learners) = (Vec::new(), Vec::new(), Vec::new());
        for (learner, chosen) in histories {
            rows.extend(chosen.into_iter().map(|row| row as u32));
            ends.push(rows.len() as u32);
            learners.push(self.learners.get(learner));
        }
        let selection = Self {
            layout: self.layout.clone(),
            learners: learners.into_iter().collect(),
            ends: ends.into(),
            columns: self.columns.gather(&rows),
            sets: self.sets.clone(),
            known: self.known,
        };
        (selection, rows)
    }
}

/// One row of a row-major matrix.
fn slice<T>(values: &[T], row: usize, width: usize) -> &[T] {
    &values[row * width..][..width]
}

/// One learner's rows, oldest first.
#[derive(Clone, Debug)]
pub struct History<'a> {
    split: &'a Split,
    pub learner: &'a str,
    pub rows: Range<usize>,
}

impl<'a> History<'a> {
    pub fn iter(&self) -> impl Iterator<Item = (Question<'a>, Answer<'a>)> + use<'a> {
        let split = self.split;
        self.rows.clone().map(move |row| (split.question(row), split.answer(row)))
    }

    /// Like [`Self::iter`], for rows that may be candidates, which have no answer.
    pub fn steps(&self) -> impl Iterator<Item = (Question<'a>, Option<Answer<'a>>)> + use<'a> {
        let split = self.split;
        let answer = move |row| (!split.is_candidate(row)).then(|| split.answer(row));
        self.rows.clone().map(move |row| (split.question(row), answer(row)))
    }

    /// The rows before `row` that have an answer.
    pub fn answered_before(&self, row: usize) -> impl DoubleEndedIterator<Item = usize> + use<'a> {
        let split = self.split;
        (self.rows.start..row).filter(move |&row| !split.is_candidate(row))
    }
}
