//! Rotating folds of learners: each is the test split once, and the next one validates.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use super::assign::DEFAULT_FOLDS;
use super::histories::LearnerRows;
use super::options::PrepareOptions;
use crate::data::options::SplitName;
use crate::data::raw::{RawTable, SplitHint};
use crate::error::require;
use crate::rng::stable_hash;

/// The split of each row. Without a fold, the rows of all folds are test rows.
pub fn assign(
    table: &mut RawTable,
    histories: &[LearnerRows],
    options: &PrepareOptions,
) -> Result<Vec<SplitName>> {
    let count = options.folds.unwrap_or(DEFAULT_FOLDS);
    let folds = match table.split_hints.iter().all(|hint| hint.fold().is_some()) {
        true => given_folds(table, histories, count)?,
        false => drawn_folds(table, histories, count)?,
    };
    let split = |learner| match options.fold.zip(folds.get(learner)) {
        Some((test, &fold)) if fold == (usize::from(test) + 1) % count => SplitName::Val,
        Some((test, &fold)) if fold != usize::from(test) => SplitName::Train,
        _ => SplitName::Test,
    };
    Ok(table.learner.iter().map(split).collect())
}

fn given_folds(
    table: &RawTable,
    histories: &[LearnerRows],
    count: usize,
) -> Result<HashMap<u32, usize>> {
    let numbers = BTreeSet::from_iter(table.split_hints.iter().filter_map(SplitHint::fold));
    require!(
        numbers.len() == count,
        "the data's folds are {numbers:?}, and `data.folds` is {count}"
    );
    let mut folds = HashMap::new();
    for LearnerRows { learner, rows } in histories {
        for number in rows.iter().filter_map(|&row| table.split_hints[row as usize].fold()) {
            let fold = numbers.range(..number).count();
            require!(
                *folds.entry(*learner).or_insert(fold) == fold,
                "`data.rotate` holds out whole learners, and the data has {:?} in several folds; \
                 remove `columns.split` to have folds drawn",
                table.learners.name(*learner)
            );
        }
    }
    Ok(folds)
}

fn drawn_folds(
    table: &mut RawTable,
    histories: &[LearnerRows],
    count: usize,
) -> Result<HashMap<u32, usize>> {
    let mut learners = Vec::from_iter(histories.iter().map(|history| history.learner));
    learners.dedup();
    require!(
        learners.len() >= count,
        "{count} folds need as many learners, and the data has {}; lower `data.folds`, or set \
         data.split = \"time\" in place of `data.rotate`",
        learners.len()
    );
    if table.split_hints.iter().any(|hint| *hint != SplitHint::Unassigned) {
        table.notes.add("the data's own splits are pooled, and folds of learners are drawn");
    }
    learners.sort_by_cached_key(|&learner| stable_hash("split", table.learners.name(learner)));
    Ok(learners.into_iter().zip((0..count).cycle()).collect())
}
