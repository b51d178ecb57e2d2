use std::collections::BTreeMap;

use serde::Deserialize;

use super::registry::Metric;
use super::row::{OptionScore, ScoredRow};
use super::score::score_answers;

#[derive(Deserialize)]
struct ReferenceMetrics {
    /// Each option's probability, the key and the pick.
    rows: Vec<(Vec<f32>, usize, usize)>,
    expected: BTreeMap<Metric, f64>,
}

fn reference() -> ReferenceMetrics {
    serde_json::from_str(include_str!("../../../tests/reference/metrics.json")).unwrap()
}

/// The reference rows, assigned to `learners` round-robin.
fn reference_rows(learners: usize) -> Vec<ScoredRow> {
    let scored_row = |(row, (options, key, pick)): (usize, (Vec<f32>, usize, usize))| ScoredRow {
        learner: (row % learners) as u32,
        p_correct: options[key].into(),
        correct: key == pick,
        pick: Some(OptionScore::new(&options, pick, key)),
    };
    reference().rows.into_iter().enumerate().map(scored_row).collect()
}

fn binary(learner: usize, p_correct: f64, correct: bool) -> ScoredRow {
    ScoredRow { learner: learner as u32, p_correct, correct, pick: None }
}

#[test]
fn metrics_are_only_appended_and_their_names_are_unique() {
    let format_1 = "mc_accuracy mc_incorrect_accuracy mc_distractor_accuracy macro_accuracy \
                    error_ap auc accuracy brier log_loss mc_log_loss ece top1_accuracy \
                    top5_accuracy option_accuracy";
    assert!(Metric::ALL.map(Metric::name).starts_with(&Vec::from_iter(format_1.split(' '))));
    for metric in Metric::ALL {
        assert_eq!(Metric::deserialize(serde_json::json!(metric)).unwrap(), metric);
    }
}

#[test]
fn every_metric_matches_scikit_learn_despite_ties() {
    let (actual, expected) = (score_answers(reference_rows(1), 1), reference().expected);
    assert!(actual.keys().eq(expected.keys()));
    for (metric, expected) in expected {
        let actual = actual[&metric].value;
        assert!((actual - expected).abs() < 1e-9, "{metric:?}: {actual} against {expected}");
    }
}

#[test]
fn metrics_that_need_both_classes_or_options_are_undefined_without_them() {
    let actual = score_answers(vec![binary(0, 0.2, true), binary(0, 0.9, true)], 1);
    let defined: Vec<Metric> = actual.into_keys().collect();
    assert_eq!(
        defined,
        [Metric::Accuracy, Metric::Brier, Metric::LogLoss, Metric::Ece, Metric::Rmse]
    );
}

#[test]
fn an_influence_is_the_effect_of_one_more_copy_of_the_learner() {
    // Among many copies of everyone, one more is a small enough step to be linear.
    const COPIES: usize = 400;
    let base = score_answers(reference_rows(6), 6);
    let mut rows: Vec<ScoredRow> = (0..COPIES).flat_map(|_| reference_rows(6)).collect();
    rows.extend(reference_rows(6).into_iter().filter(|row| row.learner == 2));
    for (metric, perturbed) in score_answers(rows, 6) {
        let (slope, influence) =
            ((perturbed.value - base[&metric].value) * COPIES as f64, base[&metric].influence[2]);
        assert!(
            (slope - influence).abs() < 0.01 * influence.abs(),
            "{metric:?}: {slope} against {influence}"
        );
    }
}
