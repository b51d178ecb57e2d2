//! Metrics that depend only on the order of the predictions. Tied rows share a threshold.

use super::descriptor::{Computation, Direction, MetricDescriptor};
use super::row::ScoredRow;
use crate::eval::estimate::Estimate;

pub const AUC: MetricDescriptor = MetricDescriptor {
    name: "auc",
    heading: "AUC",
    description: "The area under the ROC curve.",
    direction: Direction::HigherIsBetter,
    range: 0.0..=1.0,
    computation: Computation::Answers(auc),
};

pub const ERROR_AP: MetricDescriptor = MetricDescriptor {
    name: "error_ap",
    heading: "Error AP",
    description: "Average precision, with incorrect answers as the positive class.",
    direction: Direction::HigherIsBetter,
    range: 0.0..=1.0,
    computation: Computation::Answers(error_ap),
};

/// Groups of equal `p_correct` in ascending order, each with its number of incorrect answers.
fn ties(sorted: &[ScoredRow]) -> impl DoubleEndedIterator<Item = (&[ScoredRow], f64)> {
    let incorrect = |tie: &[ScoredRow]| tie.iter().filter(|row| !row.correct).count() as f64;
    sorted.chunk_by(|a, b| a.p_correct == b.p_correct).map(move |tie| (tie, incorrect(tie)))
}

/// The probability that a correct answer outranks an incorrect one, from DeLong's placement values.
fn auc(sorted: &[ScoredRow], learners: usize) -> Option<Estimate> {
    let total_incorrect = sorted.iter().filter(|row| !row.correct).count() as f64;
    let total_correct = sorted.len() as f64 - total_incorrect;
    let (mut incorrect_below, mut correct_below) = (0.0, 0.0);
    let mut totals = [vec![(0.0, 0.0); learners], vec![(0.0, 0.0); learners]];
    for (tie, incorrect) in ties(sorted) {
        let correct = tie.len() as f64 - incorrect;
        let placement = [
            1.0 - (correct_below + correct / 2.0) / total_correct,
            (incorrect_below + incorrect / 2.0) / total_incorrect,
        ];
        for row in tie {
            let class = usize::from(row.correct);
            let (sum, count) = &mut totals[class][row.learner as usize];
            *sum += placement[class];
            *count += 1.0;
        }
        incorrect_below += incorrect;
        correct_below += correct;
    }
    let [incorrect_mean, correct_mean] = totals.map(|totals| Estimate::from_totals(&totals));
    // Each class's mean placement equals the AUC, and the two influences add up.
    let mut auc = Estimate::average(&[incorrect_mean?, correct_mean?]);
    auc.influence.iter_mut().for_each(|influence| *influence *= 2.0);
    Some(auc)
}

fn error_ap(sorted: &[ScoredRow], learners: usize) -> Option<Estimate> {
    let (mut predicted_positives, mut true_positives, mut total) = (0.0, 0.0, 0.0);
    for (tie, incorrect) in ties(sorted) {
        predicted_positives += tie.len() as f64;
        true_positives += incorrect;
        total += incorrect * true_positives / predicted_positives;
    }
    let (total_incorrect, value) = (true_positives, total / true_positives);

    // An incorrect answer adds its own term. Every row also changes the precision at each
    // threshold that includes it.
    let mut influence = vec![0.0; learners];
    let (mut precision_gain, mut precision_loss) = (0.0, 0.0);
    for (tie, incorrect) in ties(sorted).rev() {
        let precision = true_positives / predicted_positives;
        precision_gain += incorrect / predicted_positives;
        precision_loss += incorrect * precision / predicted_positives;
        for row in tie {
            let term = if row.correct { 0.0 } else { precision - value + precision_gain };
            influence[row.learner as usize] += (term - precision_loss) / total_incorrect;
        }
        predicted_positives -= tie.len() as f64;
        true_positives -= incorrect;
    }
    (total_incorrect > 0.0).then_some(Estimate { value, influence })
}
