//! Processes learners in parallel with bounded memory.

use rayon::prelude::*;

use crate::dataset::{History, Split};

/// The number of learners whose results are in memory at once.
const CHUNK_SIZE: usize = 256;

/// Applies `compute` to each learner's history, and yields the results in order.
pub fn map_histories<T: Send>(
    split: &Split,
    compute: impl Fn(&History) -> T + Sync,
) -> impl Iterator<Item = T> {
    let learners = split.learners.len();
    (0..learners).step_by(CHUNK_SIZE).flat_map(move |first| {
        let chunk = (first..learners.min(first + CHUNK_SIZE)).into_par_iter();
        chunk.map(|learner| compute(&split.history(learner))).collect::<Vec<_>>()
    })
}
