//! Finds out why a prediction moved, by changing one thing at a time.

use anyhow::Result;

use super::thresholds::MAX_NOISE;
use super::variant::{AuditTarget, Outputs, Shift, Variant};

const OWN_ANSWER: &str = "its own answer was changed; look for a mean, count or window that \
    includes the current row, a missing value filled from the next row, or inputs that are not \
    shifted by one step";
const LATER_ANSWERS: &str = "later answers were changed; look for attention without a causal mask, \
    a bidirectional layer, or a statistic of the whole history";
const LATER_QUESTIONS: &str = "later questions were removed; look for use of the next question or \
    of the history's length, windows counted from the end, or padding that is not masked";
const OTHER_LEARNERS: &str = "other learners' rows were changed or removed; look for statistics or \
    normalisation over the whole input, state carried from one learner to the next, use of the row \
    number, or arithmetic in 16 bits";

/// Describes `shift`, which was seen when `variants` were predicted as `outputs`.
pub fn explain(
    model: AuditTarget,
    variants: &[Variant],
    outputs: &[Outputs],
    shift: Shift,
) -> Result<String> {
    let repeated = Shift::largest(model.split, variants, [outputs, &model.predict(variants)?]);
    if repeated.size > (shift.size / 4.0).min(MAX_NOISE) {
        return Ok(format!(
            "it is random in evaluation: it predicts the same rows differently each time (by \
             {:.1e} for {}), so a leak cannot be ruled out; seed it, and turn dropout off",
            repeated.size,
            model.describe(repeated.row)
        ));
    }
    let cause = cause_within_history(model, &variants[shift.variant], shift.row)?;
    let (size, cause) = cause.unwrap_or((shift.size, OTHER_LEARNERS));
    Ok(format!("the prediction for {} moved by {size:.1e} when {cause}", model.describe(shift.row)))
}

/// The first change to the learner's own rows that moves `row` when no other learner is present.
fn cause_within_history(
    model: AuditTarget,
    variant: &Variant,
    row: usize,
) -> Result<Option<(f32, &'static str)>> {
    let whole = model.split.history(model.split.learner_of(row)).rows;
    let (whole, part) = (Variant::unchanged(whole), Variant::unchanged(variant.rows.clone()));
    let own = |copy: &Variant| copy.with_changed([row]);
    let later = |copy: &Variant| copy.with_changed(row + 1..copy.rows.end);
    let truncated = |copy: &Variant| Variant::unchanged(copy.rows.start..row + 1);
    let predict = |variant: Variant| anyhow::Ok(model.predict(&[variant])?.remove(0));
    let baselines = [(predict(whole.clone())?, whole), (predict(part.clone())?, part)];
    let changes: [&dyn Fn(&Variant) -> Variant; 3] = [&own, &later, &truncated];
    for (change, cause) in changes.into_iter().zip([OWN_ANSWER, LATER_ANSWERS, LATER_QUESTIONS]) {
        for (baseline, copy) in &baselines {
            let size = baseline.distance(&predict(change(copy))?, row);
            if size > MAX_NOISE / 2.0 {
                return Ok(Some((size, cause)));
            }
        }
    }
    Ok(None)
}
