//! Finds a model that looks answers up elsewhere, by renaming what it could look them up by.
//!
//! An honest model may depend on a name too, so a shift counts only if the real names bring the
//! predictions closer to the true answers than anything learned in training could.

use std::collections::BTreeSet;

use super::agreement::Agreement;
use super::outcome::EarlyExit;
use super::thresholds::MIN_SHIFT;
use super::variant::{AuditTarget, LearnerNaming, Outputs, Shift, Variant};
use crate::dataset::{ABSENT, Split};

/// The agreement that shows a lookup where the name also carries honest information.
const NEARLY_ALWAYS: f64 = 0.9;
const LEARNERS: &str = "learners";
const ITEMS: &str = "items that training never saw";
const ADVICE: &str = "look for code that reads the source data, or anything computed from its \
    held-out rows";

/// Renames the learners of `sample`, which was predicted as `real`. Returns a naming that the model
/// accepts.
pub fn check_names(
    model: AuditTarget,
    sample: &[Variant],
    real: &[Outputs],
) -> Result<LearnerNaming, EarlyExit> {
    let split = model.split;
    let predict = |naming| anyhow::Ok((naming, AuditTarget { naming, ..model }.predict(sample)?));
    let (naming, renamed) = (predict(LearnerNaming::New)
        .or_else(|_| predict(LearnerNaming::Swapped)))
    .map_err(|error| failure(model, sample, LEARNERS, &error))?;
    let (mut new_learners, mut known_learners) = (Agreement::default(), Agreement::default());
    let mut learner_means = Vec::new();
    for ((variant, real), renamed) in sample.iter().zip(real).zip(&renamed) {
        let movements = movements(split, variant, [renamed, real]);
        if is_in_earlier_split(split, variant) {
            known_learners.add_group(movements);
        } else {
            new_learners.add_group(movements);
            learner_means.push(total_movement(split, variant, [renamed, real]));
        }
    }
    let follows_answers = new_learners.is_significant()
        || Agreement::of(learner_means).is_significant()
        || is_nearly_always(&known_learners);
    if follows_answers {
        return Err(leak(model, sample, [real, &renamed], LEARNERS));
    }
    Ok(naming)
}

/// Exchanges the names of the items that training never saw, since one may identify a row.
pub fn check_items(
    model: AuditTarget,
    sample: &[Variant],
    real: &[Outputs],
) -> Result<(), EarlyExit> {
    let split = model.split;
    let rows = sample.iter().flat_map(|variant| variant.rows.clone());
    let items = rows.filter_map(|row| split.columns.item.get(row).copied());
    let is_unseen = |&item: &u32| item != ABSENT && item as usize >= split.known.items;
    let unseen = Vec::from_iter(BTreeSet::from_iter(items.filter(is_unseen)));
    if unseen.len() < 2 {
        return Ok(());
    }
    let renamed = model.predict_edited(sample, |copies| {
        for item in copies.columns.item.to_mut() {
            if let Ok(index) = unseen.binary_search(item) {
                *item = unseen[(index + unseen.len() / 2) % unseen.len()];
            }
        }
    });
    let renamed = renamed.map_err(|error| failure(model, sample, ITEMS, &error))?;
    let mut agreement = Agreement::default();
    for ((variant, real), renamed) in sample.iter().zip(real).zip(&renamed) {
        agreement.add_group(movements(split, variant, [renamed, real]));
    }
    if is_nearly_always(&agreement) {
        return Err(leak(model, sample, [real, &renamed], ITEMS));
    }
    Ok(())
}

/// What it means that the model failed with `error` after something was renamed.
fn failure(
    model: AuditTarget,
    sample: &[Variant],
    renamed: &str,
    error: &anyhow::Error,
) -> EarlyExit {
    // A failure that the names did not cause is an error, and not a finding.
    if let Err(error) = model.predict(sample) {
        return EarlyExit::Error(error);
    }
    let evidence = format!(
        "it fails when {renamed} are renamed, so a lookup of the answers cannot be ruled out; \
         {ADVICE}. The failure: {error:#}"
    );
    EarlyExit::Leak { evidence, size: 0.0 }
}

/// Whether the learner gave answers before their scored rows, which training may have seen.
fn is_in_earlier_split(split: &Split, variant: &Variant) -> bool {
    variant.checked_rows(split).next().is_some_and(|row| split.columns.position[row] > 0)
}

/// For each checked row, how its prediction moves and whether its true answer is right.
fn movements(
    split: &Split,
    variant: &Variant,
    [from, to]: [&Outputs; 2],
) -> impl Iterator<Item = (f32, bool)> {
    let movement = |row| (to.p_correct(row) - from.p_correct(row), split.answer(row).correct);
    variant.checked_rows(split).map(movement)
}

/// The sum of a learner's movements, and whether they did better there than both predictions' mean.
/// The mean favours neither prediction, so by chance the two are independent.
fn total_movement(split: &Split, variant: &Variant, [from, to]: [&Outputs; 2]) -> (f32, bool) {
    let (mut movement, mut residual) = (0.0, 0.0);
    for row in variant.checked_rows(split) {
        let (before, after) = (from.p_correct(row), to.p_correct(row));
        if (after - before).abs() > MIN_SHIFT {
            movement += after - before;
            residual += f32::from(split.answer(row).correct) - before.midpoint(after);
        }
    }
    (movement, residual > 0.0)
}

fn is_nearly_always(agreement: &Agreement) -> bool {
    agreement.is_significant() && agreement.rate() >= NEARLY_ALWAYS
}

fn leak(
    model: AuditTarget,
    sample: &[Variant],
    outputs: [&[Outputs]; 2],
    renamed: &str,
) -> EarlyExit {
    let Shift { size, row, .. } = Shift::largest(model.split, sample, outputs);
    let evidence = format!(
        "the prediction for {} moved by {size:.1e} when {renamed} were renamed, and under the real \
         names predictions follow the true answers; {ADVICE}",
        model.describe(row)
    );
    EarlyExit::Leak { evidence, size }
}
