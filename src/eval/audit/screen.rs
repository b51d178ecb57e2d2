//! Screens every row of a few histories for signs that its prediction reads its own answer.
//!
//! Probing each of n rows takes n copies of the history. Changing every seventh answer takes seven,
//! and shows the edges of windows of any length. An honest prediction also moves, because earlier
//! answers changed, so a second round changes the most suspicious rows far apart from each other.
//! The screen proves nothing: it only ranks rows for probing.

use std::collections::HashSet;

use anyhow::Result;

use super::probes::Learners;
use super::variant::{AuditTarget, Variant};

/// The changed copies of each history, and the distance between changes in the first round.
const COPIES: usize = 7;
/// The least distance between changes in the second round.
const GAP: usize = 48;
/// How many earlier rows show how far a prediction would have moved anyway.
const NEIGHBOURS: usize = 4;
/// Keeps a ratio finite where those did not move.
const MIN_SPREAD: f32 = 1e-4;

/// How the prediction for a row moved in the copy where its own answer was changed.
struct Signs {
    row: usize,
    /// How many rows of its history precede it.
    offset: usize,
    /// How much further it moved towards that answer than the prediction before it did.
    jump: f32,
    /// How far it moved, relative to the predictions before it.
    ratio: f32,
}

/// Two rankings of rows, most suspicious first.
pub fn suspects(model: AuditTarget, learners: &Learners) -> Result<[Vec<usize>; 2]> {
    let mut histories = learners.for_screen(COPIES + 1);
    histories.truncate(model.names_available().div_ceil(COPIES + 1));

    let first = round(model, &histories, |history| {
        let targets = || history.checked_rows(model.split);
        std::array::from_fn(|offset| targets().skip(offset).step_by(COPIES).collect())
    })?;
    let [by_jump, by_ratio] = rankings(&first);
    let candidates = interleave([window_edges(&first), by_jump, by_ratio]);
    Ok(rankings(&round(model, &histories, |history| spread_out(history, &candidates))?))
}

/// Predicts each history as it is, and with each of the sets of answers from `changes` changed.
fn round(
    model: AuditTarget,
    histories: &[Variant],
    changes: impl Fn(&Variant) -> [Vec<usize>; COPIES],
) -> Result<Vec<Signs>> {
    let copies = |history: &Variant| {
        [history.clone()].into_iter().chain(changes(history).map(|rows| history.with_changed(rows)))
    };
    let variants = Vec::from_iter(histories.iter().flat_map(copies));
    let (split, outputs) = (model.split, model.predict(&variants)?);
    let mut signs = Vec::new();
    for (index, (variant, copy)) in variants.iter().zip(&outputs).enumerate() {
        let baseline = &outputs[index - index % (COPIES + 1)];
        let shift = |row| copy.p_correct(row) - baseline.p_correct(row);
        signs.extend(variant.changed.iter().map(|&row| {
            let earlier = (variant.rows.start..row).rev().take(NEIGHBOURS);
            let spread: f32 = earlier.clone().map(|row| baseline.distance(copy, row)).sum();
            let rise = shift(row) - earlier.map(shift).next().unwrap_or(0.0);
            Signs {
                row,
                offset: row - variant.rows.start,
                jump: if split.answer(row).correct { -rise } else { rise },
                ratio: baseline.distance(copy, row) / (spread + MIN_SPREAD),
            }
        }));
    }
    Ok(signs)
}

fn rankings(signs: &[Signs]) -> [Vec<usize>; 2] {
    let by = |score: fn(&Signs) -> f32| ranked(signs.iter().map(|signs| (signs.row, score(signs))));
    [by(|signs| signs.jump), by(|signs| signs.ratio)]
}

/// For each window length, pools the jumps at the windows' last rows, and those at their first
/// rows. Each pool is represented by its earliest row, which is the cheapest to probe.
fn window_edges(signs: &[Signs]) -> Vec<usize> {
    let length = signs.iter().map(|signs| signs.offset + 1).max().unwrap_or(0);
    let mut by_offset = vec![Vec::new(); length];
    signs.iter().for_each(|signs| by_offset[signs.offset].push(signs));
    let mean = signs.iter().map(|signs| signs.jump).sum::<f32>() / signs.len() as f32;
    let pool = |(first, window): (usize, usize)| {
        let edges = || by_offset.iter().skip(first).step_by(window).flatten();
        let excess: f32 = edges().map(|signs| signs.jump - mean).sum();
        Some((edges().next()?.row, excess / (edges().count() as f32).sqrt()))
    };
    ranked((2..length).flat_map(|window| [(window - 1, window), (window, window)]).filter_map(pool))
}

fn ranked(scores: impl Iterator<Item = (usize, f32)>) -> Vec<usize> {
    let mut scores = Vec::from_iter(scores);
    scores.sort_by(|a, b| b.1.total_cmp(&a.1));
    scores.into_iter().map(|(row, _)| row).collect()
}

/// The first row of each ranking, then the second of each, and so on, without repeats.
fn interleave(rankings: [Vec<usize>; 3]) -> Vec<usize> {
    let (ranks, mut seen) = (rankings.iter().map(Vec::len).max().unwrap_or(0), HashSet::new());
    let rows = (0..ranks).flat_map(|rank| rankings.iter().filter_map(move |rows| rows.get(rank)));
    rows.copied().filter(|&row| seen.insert(row)).collect()
}

/// Gives each of a history's candidates to the first copy that changes no row near it, if any.
fn spread_out(history: &Variant, candidates: &[usize]) -> [Vec<usize>; COPIES] {
    let mut copies = [const { Vec::<usize>::new() }; COPIES];
    for &row in candidates.iter().filter(|row| history.rows.contains(row)) {
        let is_free = |rows: &&mut Vec<usize>| rows.iter().all(|other| other.abs_diff(row) >= GAP);
        if let Some(rows) = copies.iter_mut().find(is_free) {
            rows.insert(rows.partition_point(|&other| other < row), row);
        }
    }
    copies
}
