//! The metrics that depend on the order of the predictions alone. Tied rows share a threshold.

use super::estimate::Estimate;
use super::metric::Outcome;

/// Runs of equal predictions, from the lowest `p_correct` up, each with its number of wrong answers.
fn ties(sorted: &[Outcome]) -> impl DoubleEndedIterator<Item = (&[Outcome], f64)> {
    let wrong = |tie: &[Outcome]| tie.iter().filter(|row| !row.correct).count() as f64;
    sorted.chunk_by(|a, b| a.p_correct == b.p_correct).map(move |tie| (tie, wrong(tie)))
}

/// The chance that a right answer outranks a wrong one, with DeLong's placement values.
pub fn auc(sorted: &[Outcome], learners: usize) -> Option<Estimate> {
    let all_wrong: f64 = ties(sorted).map(|(_, wrong)| wrong).sum();
    let all_right = sorted.len() as f64 - all_wrong;
    let (mut wrong_below, mut right_below) = (0.0, 0.0);
    let mut placements = [Vec::new(), Vec::new()];
    for (tie, wrong) in ties(sorted) {
        let right = tie.len() as f64 - wrong;
        let outranked = [
            1.0 - (right_below + right / 2.0) / all_right,
            (wrong_below + wrong / 2.0) / all_wrong,
        ];
        for row in tie {
            let class = usize::from(row.correct);
            placements[class].push((row.learner, outranked[class]));
        }
        wrong_below += wrong;
        right_below += right;
    }
    let [of_wrong, of_right] = placements.map(|rows| Estimate::mean(learners, rows.into_iter()));
    // Both classes' means are the AUC, and their influences add.
    let mut auc = Estimate::average(&[of_wrong?, of_right?]);
    auc.influence.iter_mut().for_each(|influence| *influence *= 2.0);
    Some(auc)
}

/// Average precision, with wrong answers as the positive class.
pub fn error_ap(sorted: &[Outcome], learners: usize) -> Option<Estimate> {
    let (mut flagged, mut found, mut total) = (0.0, 0.0, 0.0);
    for (tie, wrong) in ties(sorted) {
        flagged += tie.len() as f64;
        found += wrong;
        total += wrong * found / flagged;
    }
    let (all_wrong, value) = (found, total / found);

    // A row adds its own term if it is wrong, and moves the precision at every laxer threshold.
    let mut influence = vec![0.0; learners];
    let (mut gain, mut dilution) = (0.0, 0.0);
    for (tie, wrong) in ties(sorted).rev() {
        let precision = found / flagged;
        gain += wrong / flagged;
        dilution += wrong * precision / flagged;
        for row in tie {
            let own = if row.correct { 0.0 } else { precision - value + gain };
            influence[row.learner] += (own - dilution) / all_wrong;
        }
        flagged -= tie.len() as f64;
        found -= wrong;
    }
    (all_wrong > 0.0).then_some(Estimate { value, influence })
}
