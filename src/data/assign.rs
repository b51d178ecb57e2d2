//! Gives each row its split: the one that its file gives, or else a drawn one.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;

use super::config::{SplitName, Splitting};
use super::prepare::PrepareOptions;
use super::sheet::{Given, Sheet};
use super::tracks::Track;
use crate::error::require;
use crate::rng::stable_hash;

/// The share of learners, or of each learner's answers, that a drawn split gets.
const HELD_OUT: f64 = 0.15;
const DEFAULT_FOLDS: usize = 5;

/// The split of each row of the sheet.
pub fn roles(
    sheet: &mut Sheet,
    tracks: &[Track],
    recipe: &PrepareOptions,
) -> Result<Vec<SplitName>> {
    let role = |given: &Given| match *given {
        Given::SplitName(role) => role,
        Given::Fold(fold) if Some(fold) == recipe.fold => SplitName::Val,
        Given::Fold(_) | Given::Nothing => SplitName::Train,
    };
    let mut roles: Vec<SplitName> = sheet.given.iter().map(role).collect();
    let draws_fold = check_fold(sheet, recipe)?;
    warn_of_shared_learners(sheet, tracks, &roles);

    let missing: Vec<SplitName> = [SplitName::Test, SplitName::Val]
        .into_iter()
        .filter(|role| !roles.contains(role))
        .collect();
    let mut pool: Vec<&Track> = (tracks.iter())
        .filter(|track| track.rows.iter().any(|&row| roles[row as usize] == SplitName::Train))
        .collect();
    pool.sort_by_cached_key(|track| stable_hash("split", sheet.learners.name(track.learner)));
    let share = |of: usize| (of as f64 * HELD_OUT).round() as usize;

    if recipe.split == Splitting::Time {
        sheet.warnings.count(
            usize::from(missing.is_empty()),
            "data.split = \"time\" has no effect: the data gives all three splits",
        );
        for track in pool {
            let rows = training_rows(track, &roles);
            let count = share(rows.len()).max(usize::from(rows.len() > missing.len()));
            for (&role, rows) in
                missing.iter().zip(rows.rchunks(count.max(1))).filter(|_| count > 0)
            {
                rows.iter().for_each(|&row| roles[row] = role);
            }
        }
        return Ok(roles);
    }

    let count = share(pool.len()).max(1);
    for role in missing {
        let drawn: Vec<&Track> = match draws_fold.filter(|_| role == SplitName::Val) {
            Some((fold, folds)) => pool.iter().copied().skip(fold).step_by(folds).collect(),
            None => pool.drain(..count.min(pool.len())).collect(),
        };
        for track in drawn {
            training_rows(track, &roles).into_iter().for_each(|row| roles[row] = role);
        }
    }
    Ok(roles)
}

fn training_rows(track: &Track, roles: &[SplitName]) -> Vec<usize> {
    track
        .rows
        .iter()
        .map(|&row| row as usize)
        .filter(|&row| roles[row] == SplitName::Train)
        .collect()
}

/// Checks `fold` against the data. Returns it with the number of folds, if they are to be drawn.
fn check_fold(sheet: &Sheet, recipe: &PrepareOptions) -> Result<Option<(usize, usize)>> {
    let Some(fold) = recipe.fold else { return Ok(None) };
    require!(
        !sheet.given.contains(&Given::SplitName(SplitName::Val)),
        "`data.fold` is set, but the data has validation rows of its own"
    );
    let own: BTreeSet<u16> = (sheet.given.iter())
        .filter_map(|given| if let Given::Fold(fold) = given { Some(*fold) } else { None })
        .collect();
    if own.is_empty() {
        let folds = recipe.folds.unwrap_or(DEFAULT_FOLDS);
        let last = folds - 1;
        require!(
            usize::from(fold) < folds,
            "`data.fold` is {fold}, but folds run from 0 to {last}"
        );
        return Ok(Some((fold.into(), folds)));
    }
    require!(own.contains(&fold), "`data.fold` is {fold}, but the data's folds are {own:?}");
    require!(
        recipe.folds.is_none_or(|folds| folds == own.len()),
        "`data.folds` disagrees with the data, whose folds are {own:?}"
    );
    Ok(None)
}

fn warn_of_shared_learners(sheet: &mut Sheet, tracks: &[Track], roles: &[SplitName]) {
    let mut first_role = HashMap::new();
    let mut shared = HashSet::new();
    for track in tracks {
        let role = |&row: &u32| roles[row as usize];
        let first = *first_role.entry(track.learner).or_insert(role(&track.rows[0]));
        if track.rows.iter().any(|row| role(row) != first) {
            shared.insert(track.learner);
        }
    }
    sheet.warnings.count(
        shared.len(),
        "{} learners are in more than one split, so the scores are not those of unseen learners",
    );
}

/// Keeps a seeded sample of `most` histories, with each split in its proportion.
pub fn sample(sheet: &Sheet, tracks: &mut Vec<Track>, roles: &[SplitName], most: usize) {
    if tracks.len() <= most {
        return;
    }
    let last_role = |track: &Track| track.rows.iter().map(|&row| roles[row as usize]).max();
    let mut keep = vec![false; tracks.len()];
    let mut left = most;
    for role in SplitName::ALL.into_iter().rev() {
        let mut members: Vec<usize> =
            (0..tracks.len()).filter(|&index| last_role(&tracks[index]) == Some(role)).collect();
        members.sort_by_cached_key(|&index| {
            stable_hash("sample", sheet.learners.name(tracks[index].learner))
        });
        let share = (members.len() * most / tracks.len()).max(1);
        members.truncate(if role == SplitName::Train { left } else { share.min(left) });
        left -= members.len();
        members.into_iter().for_each(|index| keep[index] = true);
    }
    let mut keep = keep.into_iter();
    tracks.retain(|_| keep.next() == Some(true));
}
