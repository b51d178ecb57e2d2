//! Divides a split's candidates into batches.

use std::collections::BTreeMap;

use cb_runtime::windows::window_start;

use crate::dataset::Split;

/// How a network scores several candidates that follow the same answers.
#[derive(Clone, Copy, PartialEq)]
pub enum Candidates {
    /// Each is the last step of its own copy of the window, which suits any causal network.
    CopyWindow,
    /// They follow one window together, and the network reads the answers once. No step may depend
    /// on a step at or after [`super::SequenceBatch::answered_len`].
    ShareWindow,
}

/// Windows that have the same number of answers before their candidates.
pub struct CandidateBatch {
    pub answered: usize,
    /// Each window's rows.
    pub windows: Vec<Vec<usize>>,
}

/// Batches of about `batch_rows` rows. A candidate follows the answers that would be in its window
/// of up to `length` rows if it were the next row of the history.
pub fn batches(
    split: &Split,
    length: usize,
    candidates: Candidates,
    batch_rows: usize,
) -> impl Iterator<Item = CandidateBatch> {
    let per_window = if candidates == Candidates::ShareWindow { batch_rows } else { 1 };
    // The answers and the candidates of each window, by the number of answers.
    let mut by_length = BTreeMap::<_, Vec<_>>::new();
    for history in split.histories() {
        let mut answers = Vec::new();
        let rows = Vec::from_iter(history.rows);
        for run in rows.chunk_by(|&a, &b| split.is_candidate(a) == split.is_candidate(b)) {
            if split.is_candidate(run[0]) {
                let context = answers[window_start(answers.len(), length)..].to_vec();
                by_length.entry(context.len()).or_default().push((context, run.to_vec()));
            } else {
                answers.extend(run);
            }
        }
    }
    by_length.into_iter().flat_map(move |(answered, mut runs)| {
        runs.sort_by_key(|(_, run)| std::cmp::Reverse(run.len()));
        let mut windows = runs.into_iter().flat_map(move |(context, run)| {
            (0..run.len()).step_by(per_window).map(move |first| {
                [&context, &run[first..run.len().min(first + per_window)]].concat()
            })
        });
        std::iter::from_fn(move || {
            let first = windows.next()?;
            let others = windows.by_ref().take((batch_rows / first.len()).saturating_sub(1));
            Some(CandidateBatch { answered, windows: [first].into_iter().chain(others).collect() })
        })
    })
}
