//! What `tracer` is given: windows of rows, each with its features and those of its options.

use std::path::Path;

use anyhow::Result;
use tch::{Device, Tensor};

use super::tabular::Table;
use crate::dataset::{ABSENT, Column, ColumnWriter};
use crate::features::{ConceptMetadata, OptionFeatureGroup, OptionFeaturizer};
use crate::features::{EncodingMode, TargetStats};
use crate::nn::batching::Window;
use crate::nn::layers::Embedding;

/// One split, ready to be cut into batches.
pub struct Feed<'a> {
    pub table: Table<'a>,
    lineages: &'a [[u32; 2]],
    /// [row, option, feature]
    options: Column<f32>,
    /// 1 for each feature of an option that is read, and otherwise 0.
    mask: Vec<f32>,
}

/// Windows padded at the end. Every tensor begins [batch, time].
pub struct Batch {
    /// [.., inputs]
    pub features: Tensor,
    /// [.., 3]: the rows of an [`Embedding`] of taxa for the concept, its genus and its family.
    pub taxa: Tensor,
    pub correct: Tensor,
    /// 1.0 at the steps that this window is to predict.
    pub scored: Tensor,
    pub options: Option<Options>,
}

pub struct Options {
    /// [.., option, feature]
    pub features: Tensor,
    /// [.., option]: rows of an [`Embedding`] of options.
    pub ids: Tensor,
    /// [.., option]: true for the right option and for padding.
    pub is_no_distractor: Tensor,
    /// [.., 1] each.
    pub key: Tensor,
    pub pick: Tensor,
}

/// How many rows an embedding of concepts, then genera and families, has to have.
pub fn taxa(ConceptMetadata { lineages, .. }: &ConceptMetadata) -> usize {
    let ranks = lineages.iter().flatten().filter(|&&tag| tag != ABSENT);
    lineages.len() + ranks.max().map_or(0, |&last| last as usize + 1)
}

impl<'a> Feed<'a> {
    /// The options' features go to a file in `scratch`, since they may not fit in memory.
    pub fn new(
        table: Table<'a>,
        (population, standpoint): (&TargetStats, EncodingMode),
        guide: &'a ConceptMetadata,
        is_read: impl Fn(OptionFeatureGroup) -> bool,
        scratch: &Path,
    ) -> Result<Self> {
        let (split, file) = (&table.data.split, tempfile::NamedTempFile::new_in(scratch)?);
        if split.has_options() {
            let mut writer = ColumnWriter::create(file.path().into())?;
            let photos = table.data.images.as_ref();
            let describer = OptionFeaturizer {
                split,
                photos,
                stats: population,
                mode: standpoint,
                metadata: guide,
            };
            describer.blocks().try_for_each(|block| writer.append(&block))?;
            writer.finish()?;
        }
        let mask =
            guide.feature_groups().into_iter().map(|evidence| is_read(evidence).into()).collect();
        Ok(Self { options: Column::open(file.path())?, table, lineages: &guide.lineages, mask })
    }

    pub fn batch(&self, windows: &[Window], device: Device) -> Batch {
        let split = &self.table.data.split;
        let time = windows.iter().map(|window| window.rows.len()).max().unwrap_or(0);
        // Padding repeats a window's last row, and is not scored.
        let steps = || {
            windows
                .iter()
                .flat_map(|window| (window.rows.start..).take(time).map(move |row| (window, row)))
        };
        let rows: Vec<usize> = steps().map(|(window, row)| row.min(window.rows.end - 1)).collect();
        let is_scored = |(window, row): (&Window, usize)| {
            f32::from((window.first_scored..window.rows.end).contains(&row) && split.is_target(row))
        };
        let shaped = |tensor: Tensor, rest: &[i64]| {
            tensor.view([&[windows.len() as i64, time as i64], rest].concat().as_slice()).to(device)
        };
        let ids = |values: Vec<i64>| shaped(Tensor::from_slice(&values), &[-1]);
        let floats = |values: Vec<f32>, rest: &[i64]| shaped(Tensor::from_slice(&values), rest);
        let columns = &split.columns;
        let taxa = |&row: &usize| {
            let concept = columns.concept[row];
            let rank = |tag: u32| {
                if tag == ABSENT { 0 } else { (self.lineages.len() + tag as usize + 1) as i64 }
            };
            let [genus, family] =
                self.lineages.get(concept as usize).map_or([0; 2], |own| own.map(rank));
            [Embedding::row(concept, split.known.concepts), genus, family]
        };

        let width = split.layout.width;
        let options = || {
            let shown = || {
                rows.iter().flat_map(|&row| {
                    (0..width).map(move |place| (row, place, columns.options[row * width + place]))
                })
            };
            let length = width * self.mask.len();
            let values = rows.iter().flat_map(|&row| &self.options[row * length..][..length]);
            let values = values.zip(self.mask.iter().cycle()).map(|(value, mask)| value * mask);
            let is_no_distractor = |(row, place, id): (usize, usize, u32)| {
                id == ABSENT || place == usize::from(columns.key[row])
            };
            Options {
                features: floats(values.collect(), &[width as i64, -1]),
                ids: ids(shown().map(|(.., id)| Embedding::row(id, split.known.options)).collect()),
                is_no_distractor: ids(shown()
                    .map(|option| is_no_distractor(option).into())
                    .collect())
                .eq(1),
                key: ids(rows.iter().map(|&row| columns.key[row].into()).collect()),
                pick: ids(rows.iter().map(|&row| columns.label[row].into()).collect()),
            }
        };
        Batch {
            features: floats(self.table.gather(&rows), &[-1]),
            taxa: ids(rows.iter().flat_map(taxa).collect()),
            correct: floats(self.table.outcomes(&rows), &[]),
            scored: floats(steps().map(is_scored).collect(), &[]),
            options: split.has_options().then(options),
        }
    }
}
