//! Divides a split into mini-batches of single rows, or of history windows of similar length.

use std::ops::Range;

use rand::seq::SliceRandom;

use super::settings::Train;
use crate::dataset::Split;
use crate::nn::phase::Phase;
use crate::rng::{self, Rng};

/// Rows or windows that are computed together.
pub struct MiniBatch<T> {
    pub items: Vec<T>,
    /// The number of answers that the loss sums over.
    pub rows: usize,
}

/// A row or a window.
pub trait BatchItem: Sync {
    /// The number of rows that it reads.
    fn rows(&self) -> usize;

    /// The rows that it predicts.
    fn scored(&self, split: &Split) -> impl Iterator<Item = usize>;
}

impl BatchItem for usize {
    fn rows(&self) -> usize {
        1
    }

    fn scored(&self, _: &Split) -> impl Iterator<Item = usize> {
        std::iter::once(*self)
    }
}

/// One epoch of the rows, or of a sample of `max_rows` of them, in random order.
///
/// This is a block shuffle: rows are shuffled within a few hundred random blocks of adjacent rows
/// at a time, so that each page of a file larger than memory is read only once.
pub fn rows(rows: Vec<usize>, settings: &Train, rng: &mut Rng) -> Vec<MiniBatch<usize>> {
    const BLOCK_SIZE: usize = 512;
    const BLOCKS_PER_SHUFFLE: usize = 512;
    let rows = rng::sample(rows, settings.max_rows.as_usize(), rng);
    let mut blocks: Vec<&[usize]> = rows.chunks(BLOCK_SIZE).collect();
    blocks.shuffle(rng);
    let mut rows = blocks.concat();
    rows.chunks_mut(BLOCK_SIZE * BLOCKS_PER_SHUFFLE).for_each(|rows| rows.shuffle(rng));
    let batch = |rows: &[usize]| MiniBatch { items: rows.to_vec(), rows: rows.len() };
    rows.chunks(settings.batch_size.0).map(batch).collect()
}

/// Consecutive rows of one learner, which a network reads together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Window {
    pub rows: Range<usize>,
    /// The rows before this one are context: an earlier window predicts them.
    pub first_scored: usize,
}

impl BatchItem for Window {
    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn scored(&self, split: &Split) -> impl Iterator<Item = usize> {
        (self.first_scored..self.rows.end).filter(|&row| split.is_target(row))
    }
}

/// Windows of up to `length` rows that score each row once, after at least `length / 2` earlier
/// rows where the history has them. A row's window depends on its position, never on later rows.
pub fn windows(split: &Split, length: usize) -> Vec<Window> {
    strided_windows(split, length, length.div_ceil(2))
}

/// Windows of up to `length` rows that start every `stride` rows, and score each row once.
fn strided_windows(split: &Split, length: usize, stride: usize) -> Vec<Window> {
    let mut windows = Vec::new();
    for rows in split.histories().map(|history| history.rows) {
        let (mut start, mut first_scored) = (rows.start, rows.start);
        while first_scored < rows.end {
            let end = rows.end.min(start + length);
            windows.push(Window { rows: start..end, first_scored });
            (start, first_scored) = (start + stride, end);
        }
    }
    windows.retain(|window| window.scored(split).next().is_some());
    windows
}

/// The windows that a network is trained on.
#[derive(Clone, Copy)]
pub struct WindowShape {
    pub length: usize,
    /// How many rows each shares with the one before, if `train.overlap` is set.
    pub overlap: usize,
}

impl WindowShape {
    /// As in prediction. Each row of a long history is read twice.
    pub fn overlapping_by_half(length: usize) -> Self {
        Self { length, overlap: length / 2 }
    }

    /// Enough that no window starts as if its learner were new.
    pub fn overlapping_by_an_eighth(length: usize) -> Self {
        Self { length, overlap: length / 8 }
    }
}

/// One epoch of the windows, or of enough for `max_rows`, in batches of similar length.
pub fn histories(
    split: &Split,
    WindowShape { length, overlap }: WindowShape,
    settings: &Train,
    phase: Phase,
    rng: &mut Rng,
) -> Vec<MiniBatch<Window>> {
    let mut windows = match phase {
        Phase::Training if settings.overlap => strided_windows(split, length, length - overlap),
        Phase::Training => strided_windows(split, length, length),
        Phase::Evaluation => windows(split, length),
    };
    windows.shuffle(rng);
    let mut remaining = settings.max_rows.as_usize();
    windows.retain(|window| {
        let keep = remaining > 0;
        remaining = remaining.saturating_sub(window.scored(split).count());
        keep
    });
    windows.sort_by_key(|window| window.rows.len());
    let batch = |windows: &[Window]| MiniBatch {
        rows: windows.iter().map(|window| window.scored(split).count()).sum(),
        items: windows.to_vec(),
    };
    let mut batches: Vec<_> = windows.chunks(settings.batch_size.0).map(batch).collect();
    batches.shuffle(rng);
    batches
}

/// All the windows, in batches of similar length with about `rows` rows each, padding included.
pub fn for_prediction(split: &Split, length: usize, rows: usize) -> Vec<Vec<Window>> {
    let mut windows = windows(split, length);
    windows.sort_by_key(|window| window.rows.len());
    let mut batches = Vec::new();
    while let Some(longest) = windows.last() {
        let count = (rows / longest.rows.len()).clamp(1, windows.len());
        batches.push(windows.split_off(windows.len() - count));
    }
    batches
}

#[cfg(test)]
mod tests {
    use cb_runtime::windows::window_start;

    use super::*;
    use crate::dataset::{Columns, Layout, Vocabulary};

    fn one_history(rows: usize) -> Split {
        Split {
            layout: Layout::default(),
            learners: ["only"].into_iter().collect(),
            ends: vec![rows as u32].into(),
            columns: Columns {
                concept: vec![0; rows].into(),
                target: vec![1; rows].into(),
                ..Columns::default()
            },
            sets: Default::default(),
            known: Vocabulary::default().sizes(),
        }
    }

    /// Each scored row, with the number of earlier rows in its window.
    fn contexts(rows: usize, length: usize) -> Vec<(usize, usize)> {
        let split = one_history(rows);
        let context = |window: &Window| {
            window.scored(&split).map(|row| (row, row - window.rows.start)).collect::<Vec<_>>()
        };
        windows(&split, length).iter().flat_map(context).collect()
    }

    #[test]
    fn each_row_is_scored_once_with_enough_context_regardless_of_later_rows() {
        for length in [2, 3, 7, 200] {
            let long = contexts(20_000, length);
            assert!(long.iter().map(|&(row, _)| row).eq(0..20_000));
            assert!(
                long.iter()
                    .all(|&(row, context)| context >= row.min(length / 2) && context < length)
            );
            assert!(long.iter().all(|&(row, context)| window_start(row, length) == row - context));
            assert_eq!(contexts(333, length), long[..333]);
        }
    }
}
