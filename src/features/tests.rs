//! Checks the names and order of all features against a checked-in list.

use cb_runtime::features::options::{BaseOptionFeatures, ImageOptionFeatures};

use super::TargetStats;
use super::compute::feature_names;
use crate::dataset::{Columns, Layout, Split, Vocabulary};

/// One row with only the required columns.
fn binary() -> Split {
    Split {
        layout: Layout::default(),
        learners: ["only"].into_iter().collect(),
        ends: vec![1].into(),
        columns: Columns {
            position: vec![0].into(),
            concept: vec![0].into(),
            correct: vec![1].into(),
            ..Columns::default()
        },
        sets: Default::default(),
        known: Vocabulary::default().sizes(),
    }
}

/// One row with every type of column that adds features.
fn multiple_choice() -> Split {
    let binary = binary();
    Split {
        layout: Layout {
            candidates: false,
            has_taxonomy: false,
            width: 2,
            options_are_concepts: true,
            tags: ["location", "x"].map(String::from).into(),
            numbers: ["week", "y"].map(String::from).into(),
            after: vec!["z".into()],
        },
        columns: Columns {
            item: vec![0].into(),
            options: vec![0, 1].into(),
            quiz: vec![0].into(),
            time: vec![0.0].into(),
            tags: vec![0, 1].into(),
            numbers: vec![0.0; 2].into(),
            feedback: vec![1].into(),
            after: vec![0.0].into(),
            ..binary.columns
        },
        ..binary
    }
}

fn option_feature_names() -> impl Iterator<Item = &'static str> {
    BaseOptionFeatures::FEATURES.iter().chain(ImageOptionFeatures::FEATURES).map(|&(name, _)| name)
}

#[test]
fn feature_names_and_order_match_the_stored_list() {
    let mut found = Vec::new();
    for (section, split) in [("binary", binary()), ("multiple_choice", multiple_choice())] {
        let features = feature_names(&split, &TargetStats::default());
        found.extend(features.iter().map(|feature| format!("{section} {}", feature.name)));
    }
    found.extend(option_feature_names().map(|name| format!("option {name}")));
    let stored: Vec<_> = include_str!("../../tests/stored/feature-names.txt").lines().collect();
    assert_eq!(
        found, stored,
        "the features differ from tests/stored/feature-names.txt; saved models depend on their \
         names and order, so a change needs a new format number for each model that reads them"
    );
}

#[test]
fn every_option_feature_is_documented() {
    let manual = include_str!("../../docs/features.md");
    for name in option_feature_names() {
        assert!(manual.contains(&format!("`{name}`")), "docs/features.md does not list {name}");
    }
}
