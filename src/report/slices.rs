//! Slices as `results.json` and the report name them.

use serde_json::{Map, Value, json};

use super::results::RunResult;
use crate::eval::{Slice, SliceGroup};

/// Stored analyses keep the names that their slices have on CleverBirds.
pub fn remove_bird_words(slice: &mut Slice) {
    let name = match slice.name.as_str() {
        "Species difficulty in training" => "Concept difficulty in training",
        "Species rarity in training" => "Concept rarity in training",
        "First sight or repeat" => {
            for group in &mut slice.groups {
                group.name = group.name.replace("sight", "attempt");
            }
            "First attempt or repeat"
        }
        _ => return,
    };
    slice.name = name.into();
}

/// Fills in the run's `slices` and `gaps`. Its `config` must be set.
pub fn add_slices(run: &mut RunResult, mut slices: Vec<Slice>) {
    if !run.is_about_birds() {
        slices.iter_mut().for_each(remove_bird_words);
    }
    for Slice { name, groups, gaps } in slices {
        if !gaps.is_empty() {
            run.gaps.insert(name.clone(), gaps);
        }
        run.slices
            .insert(name, groups.iter().map(|group| (group.name.clone(), scores(group))).collect());
    }
}

fn scores(group: &SliceGroup) -> Value {
    let mut scores = Map::from_iter([
        ("rows".into(), json!(group.rows)),
        ("learners".into(), json!(group.learners)),
        ("correct".into(), json!(group.correct_rate)),
        ("predicted".into(), json!(group.predicted_rate)),
    ]);
    for (metric, mean) in &group.metrics {
        scores.insert(
            metric.name().into(),
            json!({ "mean": mean, "ci95": group.intervals.get(metric) }),
        );
    }
    scores.into()
}
