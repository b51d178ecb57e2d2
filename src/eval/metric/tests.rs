use super::*;

#[derive(Deserialize)]
struct Reference {
    /// Each option's probability, the key and the pick.
    rows: Vec<(Vec<f32>, usize, usize)>,
    expected: BTreeMap<Metric, f64>,
}

fn reference() -> Reference {
    serde_json::from_str(include_str!("../../../tests/reference/metrics.json")).unwrap()
}

/// The reference rows, dealt to `learners` in turn.
fn outcomes(learners: usize) -> Vec<Outcome> {
    let outcome = |(row, (options, key, pick)): (usize, (Vec<f32>, usize, usize))| Outcome {
        learner: row % learners,
        p_correct: options[key].into(),
        correct: key == pick,
        choice: Some(Choice::new(&options, pick, key)),
    };
    reference().rows.into_iter().enumerate().map(outcome).collect()
}

fn binary(learner: usize, p_correct: f64, correct: bool) -> Outcome {
    Outcome { learner, p_correct, correct, choice: None }
}

#[test]
fn every_metric_matches_scikit_learn_despite_ties() {
    let (found, expected) = (estimate_all(outcomes(1), 1), reference().expected);
    assert!(found.keys().eq(expected.keys()));
    for (metric, expected) in expected {
        let found = found[&metric].value;
        assert!((found - expected).abs() < 1e-9, "{metric:?}: {found} against {expected}");
    }
}

#[test]
fn metrics_that_need_both_classes_or_options_are_undefined_without_them() {
    let found = estimate_all(vec![binary(0, 0.2, true), binary(0, 0.9, true)], 1);
    let defined: Vec<Metric> = found.into_keys().collect();
    assert_eq!(defined, [Metric::Accuracy, Metric::Brier, Metric::LogLoss, Metric::Ece]);
}

#[test]
fn an_influence_is_the_effect_of_one_more_copy_of_the_learner() {
    // Among many copies of everyone, one more is a small enough step to be linear.
    const COPIES: usize = 400;
    let base = estimate_all(outcomes(6), 6);
    let mut rows: Vec<Outcome> = (0..COPIES).flat_map(|_| outcomes(6)).collect();
    rows.extend(outcomes(6).into_iter().filter(|row| row.learner == 2));
    for (metric, more) in estimate_all(rows, 6) {
        let (slope, influence) =
            ((more.value - base[&metric].value) * COPIES as f64, base[&metric].influence[2]);
        assert!(
            (slope - influence).abs() < 0.01 * influence.abs(),
            "{metric:?}: {slope} against {influence}"
        );
    }
}
