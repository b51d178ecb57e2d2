//! Tells a leak from rounding noise of the same size: only the leak follows the changed answer.

use rand::RngExt;

use super::agreement::Agreement;
use super::outcome::EarlyExit;
use super::probes::Probe;
use super::thresholds::MIN_SHIFT;
use super::variant::{AuditTarget, Outputs, Variant};
use crate::rng::{self, Rng};

/// How many of the probes that moved most are repeated.
const REPEATED_PROBES: usize = 2;
const REPEATS: usize = 32;
/// About how many answers must be random, so that each repeat rounds differently.
const RANDOM_ROWS: usize = 8;

/// Checks the predictions for `probes` before and after their answers were changed.
pub fn check(
    model: AuditTarget,
    probes: &[Probe],
    outputs: [&[Outputs]; 2],
) -> Result<(), EarlyExit> {
    let ([baseline, changed], split) = (outputs, model.split);
    let (mut movements, mut moved) = (Vec::new(), Vec::new());
    for ((probe, baseline), changed) in probes.iter().zip(baseline).zip(changed) {
        let correct = !split.answer(probe.row).correct;
        movements.push((baseline.movement(changed, probe.row, correct), correct));
        moved.push((baseline.distance(changed, probe.row), probe));
    }
    moved.retain(|&(size, _)| size > MIN_SHIFT);
    moved.sort_by(|a, b| b.0.total_cmp(&a.0));
    let leak = |&(size, probe): &(f32, &Probe)| {
        let evidence = format!(
            "the prediction for {} moved by {size:.1e} when its own answer and later ones were \
             changed. That is small, but follows the answers, as rounding would not; look for a \
             statistic that includes the current row, or a mask that lets a little through",
            model.describe(probe.row)
        );
        Err(EarlyExit::Leak { evidence, size })
    };
    if let Some(largest) = moved.first().filter(|_| Agreement::of(movements).is_significant()) {
        return leak(largest);
    }

    // A leak in few rows needs more evidence about those rows.
    moved.retain(|(_, probe)| probe.rows.len() >= RANDOM_ROWS);
    for suspect in moved.iter().take(REPEATED_PROBES) {
        if repeat(model, suspect.1)?.is_significant() {
            return leak(suspect);
        }
    }
    Ok(())
}

/// Changes a probe's answers again, in copies whose other answers are random.
fn repeat(model: AuditTarget, probe: &Probe) -> anyhow::Result<Agreement> {
    let rng = &mut rng::stream("audit repeats", 0);
    let answers = (0..REPEATS).map(|index| index % 2 == 0);
    let (before, after): (Vec<_>, Vec<_>) =
        answers.clone().map(|correct| random_pair(model, probe, correct, rng)).unzip();
    let (before, after) = (model.predict(&before)?, model.predict(&after)?);
    let pairs = before.iter().zip(&after).zip(answers);
    Ok(Agreement::of(
        pairs.map(|((before, after), correct)| {
            (before.movement(after, probe.row, correct), correct)
        }),
    ))
}

/// Two copies with the same random answers. The probed answer, and the later ones that are not
/// random, are `correct` in the second and the opposite in the first.
fn random_pair(
    model: AuditTarget,
    probe: &Probe,
    correct: bool,
    rng: &mut Rng,
) -> (Variant, Variant) {
    let (mut before, mut after) = (probe.unchanged(), probe.unchanged());
    let has_few_earlier_rows = probe.row - probe.rows.start < RANDOM_ROWS;
    for row in probe.rows.clone() {
        if row < probe.row || has_few_earlier_rows && row > probe.row + 1 {
            if rng.random() {
                before.changed.push(row);
                after.changed.push(row);
            }
        } else if model.split.answer(row).correct == correct {
            before.changed.push(row);
        } else {
            after.changed.push(row);
        }
    }
    (before, after)
}
