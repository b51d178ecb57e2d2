//! The batch that every sequence model reads.
//!
//! Each column is a method of [`SequenceBatch`], and is built on first use. To add a column, add a
//! method. If it depends on something fitted, add that to [`SequenceData`] with an empty default.

use std::cell::{OnceCell, RefCell};
use std::hash::Hash;
use std::iter;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use tch::kind::Element;
use tch::{Device, Kind, Tensor};

use super::candidates::CandidateBatch;
use super::practice::Practice;
use crate::dataset::{ABSENT, ByEntity, Column, ConceptId, Question, Split, Vectors};
use crate::models::support::tabular::FeatureTable;
use crate::nn::batching::Window;
use crate::nn::layers::{self, Bags, Embedding};
use crate::nn::{Upload, random};
use crate::rng;

/// The data that one split's batches are built from. A model sets only the fields that it reads.
pub struct SequenceData<'a> {
    pub split: &'a Split,
    /// For [`SequenceBatch::item`]: the sorted ids of the items that have an embedding.
    pub items: &'a [u32],
    /// For [`SequenceBatch::taxa`]: each concept's genus and family, or [`ABSENT`].
    pub lineages: &'a [[u32; 2]],
    /// For [`SequenceBatch::features`].
    pub features: Option<FeatureTable<'a>>,
    /// For [`SequenceBatch::option_features`]: [row, option, feature].
    pub option_features: Option<Column<f32>>,
    /// For [`SequenceBatch::item_vector`] and [`SequenceBatch::concept_vector`].
    pub vectors: ByEntity<Option<&'a Vectors>>,
    /// For [`SequenceBatch::time`]. It is computed on first use.
    pub practice: OnceLock<Vec<Practice>>,
}

impl<'a> SequenceData<'a> {
    pub fn new(split: &'a Split) -> Self {
        Self {
            split,
            items: &[],
            lineages: &[],
            features: None,
            option_features: None,
            vectors: ByEntity::default(),
            practice: OnceLock::new(),
        }
    }
}

/// The number of ids in [`SequenceBatch::taxa`]: the concepts, then the genera and families.
pub fn taxon_count(lineages: &[[u32; 2]]) -> usize {
    let tags = lineages.iter().flatten().filter(|&&tag| tag != ABSENT);
    lineages.len() + tags.max().map_or(0, |&last| last as usize + 1)
}

struct BatchWindow {
    rows: Vec<usize>,
    /// The rows before this one are context.
    first_scored: usize,
}

/// A batch of windows, padded at the end with zeros. A column is [batch, time] unless stated.
pub struct SequenceBatch<'a> {
    data: &'a SequenceData<'a>,
    windows: Vec<BatchWindow>,
    /// The number of steps before the candidates, if there are any.
    answered: Option<i64>,
    device: Device,
    /// The columns built so far, by name.
    columns: RefCell<FxHashMap<&'static str, Tensor>>,
    members: OnceCell<Bags>,
}

impl<'a> SequenceBatch<'a> {
    pub fn new(data: &'a SequenceData<'a>, windows: &[Window], device: Device) -> Self {
        let window = |&Window { ref rows, first_scored }| BatchWindow {
            rows: rows.clone().collect(),
            first_scored,
        };
        let (windows, answered) = (windows.iter().map(window).collect(), None);
        Self {
            data,
            windows,
            answered,
            device,
            columns: RefCell::default(),
            members: OnceCell::new(),
        }
    }

    pub(super) fn of_candidates(
        data: &'a SequenceData<'a>,
        batch: CandidateBatch,
        device: Device,
    ) -> Self {
        let window = |rows: Vec<usize>| BatchWindow { first_scored: rows[batch.answered], rows };
        let windows = batch.windows.into_iter().map(window).collect();
        Self { windows, answered: Some(batch.answered as i64), ..Self::new(data, &[], device) }
    }

    /// The number of steps that later steps may depend on. Any steps after them are candidates.
    pub fn answered_len(&self) -> i64 {
        self.answered.unwrap_or_else(|| self.seq_len())
    }

    pub fn has_candidates(&self) -> bool {
        self.answered.is_some()
    }

    /// [batch, time, width]: the state before each step, given the state after each.
    pub fn states_before(&self, after: &Tensor) -> Tensor {
        self.repeat_for_candidates(layers::shift_right(after))
    }

    /// Gives every candidate the state before the first, given the states up to that one.
    pub fn repeat_for_candidates(&self, before: Tensor) -> Tensor {
        let Some(answered) = self.answered else { return before };
        let steps = Tensor::arange(self.seq_len(), (Kind::Int64, self.device));
        before.index_select(1, &steps.clamp_max(answered))
    }

    /// Sets [batch, time, width] to zero at the candidates.
    pub fn mask_candidates(&self, values: Tensor) -> Tensor {
        let Some(answered) = self.answered else { return values };
        values.narrow(1, 0, answered).constant_pad_nd([0, 0, 0, self.seq_len() - answered])
    }

    /// Each step that is predicted, over the flattened [batch, time], and its row.
    pub(super) fn scored_steps(&self) -> impl Iterator<Item = (usize, usize)> {
        let starts = (0..).step_by(self.seq_len() as usize);
        self.windows.iter().zip(starts).flat_map(move |(window, start)| {
            let steps = (start..).zip(window.rows.iter().copied());
            steps.filter(move |&(_, row)| {
                row >= window.first_scored && self.data.split.is_target(row)
            })
        })
    }

    /// The number of steps, including padding.
    pub fn seq_len(&self) -> i64 {
        self.windows.iter().map(|window| window.rows.len() as i64).max().unwrap_or(0)
    }

    /// The number of steps that no window pads.
    pub fn min_len(&self) -> i64 {
        self.windows.iter().map(|window| window.rows.len() as i64).min().unwrap_or(0)
    }

    /// For each window, the question at each of the `seq_len` steps, or `None` for padding.
    pub fn questions(&self) -> impl Iterator<Item = impl Iterator<Item = Option<Question<'a>>>> {
        let (split, time) = (self.data.split, self.seq_len() as usize);
        self.windows.iter().map(move |window| {
            let questions = window.rows.iter().map(move |&row| Some(split.question(row)));
            questions.chain(iter::repeat(None)).take(time)
        })
    }

    /// For each step, the last earlier answer of its window whose question has the same `key`, if it
    /// has one. Steps are numbered over the flattened [batch, time].
    pub fn previous<K: Eq + Hash>(
        &self,
        key: impl Fn(Question) -> Option<K>,
    ) -> Vec<Option<usize>> {
        let (mut previous, answered) = (Vec::new(), self.answered_len());
        for window in self.questions() {
            let mut latest = FxHashMap::default();
            for (time, question) in (0..).zip(window) {
                let step = previous.len();
                previous.push(question.and_then(&key).and_then(|key| match time < answered {
                    true => latest.insert(key, step),
                    false => latest.get(&key).copied(),
                }));
            }
        }
        previous
    }

    /// The split's rows that are in the batch.
    pub fn rows(&self) -> impl Iterator<Item = usize> {
        self.windows.iter().flat_map(|window| window.rows.iter().copied())
    }

    pub fn has_options(&self) -> bool {
        self.data.split.has_options()
    }

    /// The binary cross-entropy of `logits`, summed over the scored steps.
    pub fn loss(&self, logits: &Tensor) -> Tensor {
        (layers::binary_losses(logits, &self.correct()) * self.scored()).sum(None)
    }

    /// Each question's members, as indices into an [`Embedding`] of concepts.
    pub fn members(&self) -> &Bags {
        self.members.get_or_init(|| {
            let (split, time) = (self.data.split, self.seq_len());
            let padded = self.windows.iter().flat_map(|window| {
                let members = window.rows.iter().map(|&row| split.members(row));
                members.chain(iter::repeat(&[][..])).take(time as usize)
            });
            Bags::new(
                &Vec::from_iter(padded),
                |member| Embedding::row(member.0, split.known.concepts),
                &[self.windows.len() as i64, time],
                self.device,
            )
        })
    }

    /// The indices of up to `count` random known concepts that are not among the split's sets.
    pub fn sample_members(&self, count: usize) -> Tensor {
        let Split { sets, known, .. } = self.data.split;
        let ids = (0..known.concepts as u32).filter(|&id| sets.members(ConceptId(id)).is_none());
        let rows = Vec::from_iter(ids.map(|id| Embedding::row(id, known.concepts)));
        Tensor::from_slice(&random::draw(|rng| rng::sample(rows, count, rng))).upload(self.device)
    }

    /// Indices into an [`Embedding`] of [`SequenceData::items`].
    pub fn item(&self) -> Tensor {
        let SequenceData { split, items, .. } = self.data;
        let index = |row| items.binary_search(split.columns.item.get(row)?).ok();
        self.column("item", &[], |row| [index(row).map_or(0, |index| index as i64 + 1)])
    }

    /// [..., batch, time, 3]: indices into an [`Embedding`] of taxa, for each of `members` and its
    /// question's genus and family.
    pub fn taxa(&self, members: &Tensor) -> Tensor {
        let SequenceData { split, lineages, .. } = self.data;
        let index = |tag: u32| match tag {
            ABSENT => 0,
            _ => (lineages.len() + tag as usize + 1) as i64,
        };
        let lineage = self.column("lineage", &[2], |row| {
            lineages.get(split.columns.concept[row] as usize).map_or([0; 2], |tags| tags.map(index))
        });
        let lineage = lineage.expand([members.size(), vec![2]].concat(), false);
        Tensor::cat(&[members.unsqueeze(-1), lineage], -1)
    }

    /// [batch, time, feature]
    pub fn features(&self) -> Tensor {
        let table = self.data.features.as_ref().expect("the model sets `SequenceData::features`");
        self.column_by_window("features", &[table.width()], |window, values| {
            values.extend(table.gather(&window.rows));
        })
    }

    /// A feature that the model reads, and that all data with the columns that it needs has.
    pub fn feature(&self, name: &str) -> Tensor {
        let index = self.data.features.as_ref().and_then(|table| table.position(name));
        self.features().select(-1, index.expect("the model's `Needs` imply the feature") as i64)
    }

    /// [batch, time, width]: the item's vector, or zeros, if the data has any.
    pub fn item_vector(&self) -> Option<Tensor> {
        Some(self.vectors("item_vector", self.data.vectors.items?, &self.data.split.columns.item))
    }

    /// The same for the concept. A set has the mean of its members'.
    pub fn concept_vector(&self) -> Option<Tensor> {
        let ids = &self.data.split.columns.concept;
        Some(self.vectors("concept_vector", self.data.vectors.concepts?, ids))
    }

    fn vectors(&self, name: &'static str, vectors: &Vectors, ids: &[u32]) -> Tensor {
        self.column_by_window(name, &[vectors.shape.width], |window, values| {
            for id in window.rows.iter().map(|&row| ids[row]) {
                match vectors.has(id) {
                    true => vectors.append(id, values),
                    false => values.resize(values.len() + vectors.shape.width, 0.0),
                }
            }
        })
    }

    /// [batch, time, 3]: the fields of each step's [`Practice`], if the data has times.
    pub fn time(&self) -> Option<Tensor> {
        let SequenceData { split, practice, .. } = self.data;
        (!split.columns.time.is_empty()).then(|| {
            let practice = practice.get_or_init(|| Practice::of_rows(split));
            self.column("time", &[3], |row| {
                let Practice { pause, concept_pause, concept_answers } = practice[row];
                [pause, concept_pause, concept_answers]
            })
        })
    }

    /// [batch, time, column]: the `after` columns, if the data has any. They are part of the
    /// answer, so only later steps may depend on them.
    pub fn after(&self) -> Option<Tensor> {
        let Split { layout, columns, .. } = self.data.split;
        let width = layout.after.len();
        let of_row = |row: usize| columns.after[row * width..][..width].iter().copied();
        (width > 0).then(|| self.column("after", &[width], of_row))
    }

    /// 1 for a correct answer and 0 for a wrong one, as integers.
    pub fn correct(&self) -> Tensor {
        self.column("correct", &[], |row| [i64::from(self.data.split.columns.correct[row])])
    }

    /// The loss mask: 1.0 at the steps that the window predicts, 0.0 at context and padding.
    pub fn scored(&self) -> Tensor {
        self.column_by_window("scored", &[], |window, values| {
            let is_scored = |row| row >= window.first_scored && self.data.split.is_target(row);
            values.extend(window.rows.iter().map(|&row| f32::from(is_scored(row))));
        })
    }

    /// [batch, time, width] -> [batch, time, 2 * width]: each step's input in the first half if its
    /// answer is correct and in the second if not, with zeros in the other.
    pub fn split_by_answer(&self, input: &Tensor) -> Tensor {
        let correct = self.correct().to_kind(input.kind()).unsqueeze(-1);
        Tensor::cat(&[input * &correct, input * (1.0 - correct)], -1)
    }

    /// [batch, time, option]: indices into an [`Embedding`] of options.
    pub fn options(&self) -> Tensor {
        let Split { layout, known, .. } = self.data.split;
        self.column("options", &[layout.width], |row| {
            self.option_ids(row).iter().map(|&id| Embedding::row(id, known.options))
        })
    }

    /// [batch, time, option]: true for the wrong options, false for the correct one and padding.
    pub fn is_distractor(&self) -> Tensor {
        let Split { layout, columns, .. } = self.data.split;
        self.column("is_distractor", &[layout.width], |row| {
            let key = usize::from(columns.key[row]);
            let options = self.option_ids(row).iter().enumerate();
            options.map(move |(index, &id)| id != ABSENT && index != key)
        })
    }

    /// [batch, time, option, feature]
    pub fn option_features(&self) -> Tensor {
        let SequenceData { split, option_features, .. } = self.data;
        let all = option_features.as_ref().expect("the model sets `SequenceData::option_features`");
        let per_row = all.len() / split.rows();
        let shape = [split.layout.width, per_row / split.layout.width];
        self.column("option_features", &shape, |row| {
            all[row * per_row..][..per_row].iter().copied()
        })
    }

    /// The index of the correct option.
    pub fn key(&self) -> Tensor {
        self.column("key", &[], |row| [i64::from(self.data.split.columns.key[row])])
    }

    /// The index of the option picked.
    pub fn pick(&self) -> Tensor {
        self.column("pick", &[], |row| [i64::from(self.data.split.columns.label[row])])
    }

    fn option_ids(&self, row: usize) -> &'a [u32] {
        let Split { layout, columns, .. } = self.data.split;
        &columns.options[row * layout.width..][..layout.width]
    }

    /// A column whose values for a row, of shape `step_shape`, are `of_row(row)`.
    pub fn column<I>(
        &self,
        name: &'static str,
        step_shape: &[usize],
        of_row: impl Fn(usize) -> I,
    ) -> Tensor
    where
        I: IntoIterator<Item: Element>,
    {
        self.column_by_window(name, step_shape, |window, values| {
            window.rows.iter().for_each(|&row| values.extend(of_row(row)));
        })
    }

    /// A column that `append` fills one window at a time. It is built once, and then cached.
    fn column_by_window<T: Element>(
        &self,
        name: &'static str,
        step_shape: &[usize],
        append: impl Fn(&BatchWindow, &mut Vec<T>),
    ) -> Tensor {
        let build = || {
            let shape = [&[self.windows.len(), self.seq_len() as usize], step_shape].concat();
            let per_window: usize = shape[1..].iter().product();
            let mut values = Vec::with_capacity(self.windows.len() * per_window);
            for (index, window) in self.windows.iter().enumerate() {
                append(window, &mut values);
                values.resize((index + 1) * per_window, T::ZERO);
            }
            let shape: Vec<i64> = shape.into_iter().map(|size| size as i64).collect();
            Tensor::from_slice(&values).view(shape.as_slice()).upload(self.device)
        };
        self.columns.borrow_mut().entry(name).or_insert_with(build).shallow_clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dataset::{Columns, Layout, Sizes, Vocabulary};

    #[test]
    fn columns_are_padded_with_zeros_and_built_only_on_request() {
        let split = Split {
            layout: Layout::default(),
            learners: ["a", "b"].into_iter().collect(),
            ends: vec![3, 4].into(),
            // There is no `correct` column, so building that one would panic.
            columns: Columns {
                concept: vec![0, 1, 7, 1].into(),
                target: vec![1; 4].into(),
                ..Columns::default()
            },
            sets: Default::default(),
            known: Sizes { concepts: 2, ..Vocabulary::default().sizes() },
        };
        let data = SequenceData::new(&split);
        let windows =
            [Window { rows: 0..3, first_scored: 1 }, Window { rows: 3..4, first_scored: 3 }];
        let batch = SequenceBatch::new(&data, &windows, Device::Cpu);
        let concepts = batch.members().mean(Tensor::shallow_clone);
        assert_eq!(concepts, Tensor::from_slice2(&[[1_i64, 2, 0], [2, 0, 0]]));
        assert_eq!(batch.scored(), Tensor::from_slice2(&[[0_f32, 1., 1.], [1., 0., 0.]]));
        assert_eq!(batch.scored().data_ptr(), batch.scored().data_ptr());
    }
}
