//! Assigns each row to a split: the one that the data specifies, or one drawn by a stable hash.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;

use super::histories::LearnerRows;
use super::options::PrepareOptions;
use crate::config::Limit;
use crate::data::options::{SplitName, Splitting};
use crate::data::raw::{RawTable, SplitHint};
use crate::error::require;
use crate::rng::stable_hash;

/// The fraction of learners, or of each learner's answers, in a drawn split.
const HELD_OUT_FRACTION: f64 = 0.15;
pub const DEFAULT_FOLDS: usize = 5;

/// The split of each row of the table. The test rows are the same whichever fold is chosen.
pub fn assign_splits(
    table: &mut RawTable,
    histories: &[LearnerRows],
    options: &PrepareOptions,
) -> Result<Vec<SplitName>> {
    let drawn_fold = check_fold(table, options)?;
    let named = |hint: &SplitHint| match *hint {
        SplitHint::Named(split) => split,
        SplitHint::Fold(_) | SplitHint::Unassigned => SplitName::Train,
    };
    let mut splits: Vec<SplitName> = table.split_hints.iter().map(named).collect();

    let mut given = splits.clone();
    mark_fold(&mut given, table, options.fold);
    note_shared_learners(table, histories, &given);
    let missing: Vec<SplitName> = [SplitName::Test, SplitName::Val]
        .into_iter()
        .filter(|split| !given.contains(split))
        .collect();

    table.warnings.count(
        usize::from(options.split == Splitting::Time && missing.is_empty()),
        "data.split = \"time\" has no effect: the data gives all three splits",
    );
    let mut pool: Vec<&LearnerRows> = (histories.iter())
        .filter(|history| history.rows.iter().any(|&row| splits[row as usize] == SplitName::Train))
        .collect();
    pool.sort_by_cached_key(|history| stable_hash("split", table.learners.name(history.learner)));
    match options.split {
        Splitting::Time => draw_last_answers(&mut splits, &pool, &missing),
        _ => draw_learners(&mut splits, pool, &missing, drawn_fold),
    }
    mark_fold(&mut splits, table, options.fold);
    if let Some(column) = &options.columns.split {
        for split in missing {
            let is_drawn = |(hint, drawn): &(&SplitHint, &SplitName)| {
                **hint == SplitHint::Named(SplitName::Train) && **drawn == split
            };
            let text = format!(
                "`{column}` marks no row as `{split}`, so {{}} [row|rows] that it marks as `train` [is|are] held out for that"
            );
            let count = table.split_hints.iter().zip(&splits).filter(is_drawn).count();
            table.notes.count(count, &text);
        }
    }
    Ok(splits)
}

/// Makes validation rows of the training rows that the data puts in `fold`.
fn mark_fold(splits: &mut [SplitName], table: &RawTable, fold: Option<u16>) {
    for (split, hint) in splits.iter_mut().zip(&table.split_hints) {
        if *split == SplitName::Train && fold.is_some() && hint.fold() == fold {
            *split = SplitName::Val;
        }
    }
}

pub(super) fn held_out(total: usize) -> usize {
    (total as f64 * HELD_OUT_FRACTION).round() as usize
}

/// Fills the `missing` splits from the end of each learner's training rows.
fn draw_last_answers(splits: &mut [SplitName], pool: &[&LearnerRows], missing: &[SplitName]) {
    for history in pool {
        let rows = training_rows(history, splits);
        let count = held_out(rows.len()).max(usize::from(rows.len() > missing.len()));
        for (&split, rows) in missing.iter().zip(rows.rchunks(count.max(1))).filter(|_| count > 0) {
            rows.iter().for_each(|&row| splits[row] = split);
        }
    }
}

/// Fills the `missing` splits with whole learners, from the front of `pool`.
fn draw_learners(
    splits: &mut [SplitName],
    mut pool: Vec<&LearnerRows>,
    missing: &[SplitName],
    drawn_fold: Option<(usize, usize)>,
) {
    let count = held_out(pool.len()).max(1);
    for &split in missing {
        let drawn: Vec<&LearnerRows> = match drawn_fold.filter(|_| split == SplitName::Val) {
            Some((fold, folds)) => pool.iter().copied().skip(fold).step_by(folds).collect(),
            None => pool.drain(..count.min(pool.len())).collect(),
        };
        for history in drawn {
            training_rows(history, splits).into_iter().for_each(|row| splits[row] = split);
        }
    }
}

fn training_rows(history: &LearnerRows, splits: &[SplitName]) -> Vec<usize> {
    history
        .rows
        .iter()
        .map(|&row| row as usize)
        .filter(|&row| splits[row] == SplitName::Train)
        .collect()
}

/// Checks `fold` against the data. Returns it with the number of folds, if folds must be drawn.
fn check_fold(table: &mut RawTable, options: &PrepareOptions) -> Result<Option<(usize, usize)>> {
    let mut file_folds = BTreeSet::new();
    file_folds.extend(table.split_hints.iter().filter_map(SplitHint::fold));
    let Some(fold) = options.fold else {
        return check_unused_folds(table, options, &file_folds).map(|()| None);
    };
    require!(
        !table.split_hints.contains(&SplitHint::Named(SplitName::Val)),
        "`data.fold` is set, but the data already has validation rows"
    );
    if file_folds.is_empty() {
        let folds = options.folds.unwrap_or(DEFAULT_FOLDS);
        let last = folds - 1;
        require!(
            usize::from(fold) < folds,
            "`data.fold` is {fold}, but folds run from 0 to {last}"
        );
        return Ok(Some((fold.into(), folds)));
    }
    require!(
        file_folds.contains(&fold),
        "`data.fold` is {fold}, but the data's folds are {file_folds:?}"
    );
    require!(
        options.folds.is_none_or(|folds| folds == file_folds.len()),
        "`data.folds` disagrees with the data, whose folds are {file_folds:?}"
    );
    Ok(None)
}

/// Without `fold`, numbered rows are all training rows, which the data's author may not have meant.
fn check_unused_folds(
    table: &mut RawTable,
    options: &PrepareOptions,
    folds: &BTreeSet<u16>,
) -> Result<()> {
    let has = |split| table.split_hints.contains(&SplitHint::Named(split));
    if folds.len() < 2 || (has(SplitName::Val) && has(SplitName::Test)) {
        return Ok(());
    }
    let column = options.columns.split.as_deref();
    let is_flag = column.is_some() && folds.iter().eq(&[0, 1]) && !has(SplitName::Test);
    let column = column.unwrap_or("fold");
    require!(
        !is_flag,
        "the split column `{column}` holds 0 and 1, which does not say which rows are for testing; \
         write `train` and `test` in it, or set `data.fold` if they are folds"
    );
    let text = format!(
        "{{}} [row has|rows have] a fold's number in `{column}`, which is ignored: set `data.fold` to validate \
         on a fold, and mark test rows as `test` or -1"
    );
    table.warnings.count(table.split_hints.iter().filter_map(SplitHint::fold).count(), &text);
    Ok(())
}

fn note_shared_learners(table: &mut RawTable, histories: &[LearnerRows], splits: &[SplitName]) {
    let mut first_split = HashMap::new();
    let mut shared = HashSet::new();
    for history in histories {
        let split = |&row: &u32| splits[row as usize];
        let first = *first_split.entry(history.learner).or_insert(split(&history.rows[0]));
        if history.rows.iter().any(|row| split(row) != first) {
            shared.insert(history.learner);
        }
    }
    table.notes.count(
        shared.len(),
        "{} [learner is|learners are] in more than one split, so the scores are not those of unseen learners",
    );
}

/// Keeps a seeded sample of `limit` histories, stratified by split.
pub fn sample_learners(
    table: &RawTable,
    histories: &mut Vec<LearnerRows>,
    splits: &[SplitName],
    limit: usize,
) {
    if histories.len() <= limit {
        return;
    }
    let last_split =
        |history: &LearnerRows| history.rows.iter().map(|&row| splits[row as usize]).max();
    let mut keep = vec![false; histories.len()];
    let mut remaining = limit;
    for split in SplitName::ALL.into_iter().rev() {
        let mut members: Vec<usize> = (0..histories.len())
            .filter(|&index| last_split(&histories[index]) == Some(split))
            .collect();
        members.sort_by_cached_key(|&index| {
            stable_hash("sample", table.learners.name(histories[index].learner))
        });
        let share = (members.len() * limit / histories.len()).max(1);
        members.truncate(if split == SplitName::Train { remaining } else { share.min(remaining) });
        remaining -= members.len();
        members.into_iter().for_each(|index| keep[index] = true);
    }
    let mut keep = keep.into_iter();
    histories.retain(|_| keep.next() == Some(true));
}

/// The learners to train on: a seeded sample, in which a smaller `limit` gives a subset of a larger.
pub fn sample_train_learners(
    table: &mut RawTable,
    histories: &[LearnerRows],
    splits: &[SplitName],
    limit: Limit,
    draw: u32,
) -> HashSet<u32> {
    let mut learners: Vec<u32> = (histories.iter())
        .filter(|history| history.rows.iter().any(|&row| splits[row as usize] == SplitName::Train))
        .map(|history| history.learner)
        .collect();
    learners.dedup();
    if limit != Limit::All {
        let limit = limit.as_usize();
        if limit > learners.len() {
            let text =
                format!("data.train_learners is {limit}, but there [is|are] only {{}} to train on");
            table.warnings.count(learners.len(), &text);
        }
        let prefix = if draw == 0 { String::new() } else { format!("{draw}:") };
        let name = |learner: u32| format!("{prefix}{}", table.learners.name(learner));
        learners.sort_by_cached_key(|&learner| stable_hash("train_learners", &name(learner)));
        learners.truncate(limit);
    }
    learners.into_iter().collect()
}
