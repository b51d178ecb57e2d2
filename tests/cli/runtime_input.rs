//! The rows that the runtime is given.

use cb_runtime::{Row, Value};
use rand::RngExt;
use serde_json::json;

use crate::runtime::row;
use crate::runtime_stored::{Sample, stored_samples};
use crate::support::*;

fn sample(name: &str) -> Sample {
    Sample::open(&stored_samples(), name)
}

#[test]
fn a_wrong_value_is_refused_by_its_column_and_changes_nothing() {
    let [binary, choice] = ["tracer", "mlp-options"].map(sample);
    for (sample, column, value, problem) in [
        (&binary, "concept", json!(null), "the model needs a value"),
        (&binary, "concept", json!("k1|"), "a name is empty"),
        (&binary, "concept", json!({ "id": 1 }), "expected text or a number"),
        (&binary, "concept", json!(vec!["k"; 1001]), "up to 1000 names"),
        (&binary, "item", json!("x".repeat(5000)), "up to 4096 bytes"),
        (&binary, "item", json!(1e20), "lost digits"),
        (&binary, "correct", json!(0.5), "expected 1 or 0"),
        (&binary, "time", json!(null), "the model needs a value"),
        (&binary, "time", json!(1.7e12), "is it in milliseconds?"),
        (&binary, "time", json!("today"), "from 1970, found `today`"),
        (&binary, "ms", json!("slow"), "expected a number"),
        (&choice, "options", json!(["A"]), "two or more"),
        (&choice, "key", json!(null), "name the right option"),
        (&choice, "answer", json!("Z"), "`Z` is not among the options (A|B|C"),
        (&choice, "label", json!(4), "expected an index below"),
    ] {
        let mut learner = sample.model().restore(&sample.state).unwrap();
        let before = learner.save();
        let value: Value = serde_json::from_value(value).unwrap();
        let error = learner.observe(&sample.answers[0].clone().with(column, value)).unwrap_err();
        assert_contains(&error.to_string(), &[&format!("`{column}`: "), problem]);
        assert_eq!(learner.save(), before);
    }
}

#[test]
fn a_column_that_the_model_reads_cannot_be_left_out() {
    let question = row(json!({ "concept": "k1", "time": 1.7e9, "quiz": 1, "device": "desk" }));
    let learner = sample("tracer").model().learner();
    let error = learner.predict(std::slice::from_ref(&question)).unwrap_err();
    assert_contains(&error.to_string(), &["question 0: `noise`", "give null"]);
    learner.predict(&[question.with("noise", Value::Missing)]).unwrap();
    // Elo was trained on the same table.
    let (mut learner, question) =
        (sample("elo").model().learner(), Row::new().with("concept", "k1"));
    assert!(learner.predict_one(&question).unwrap().unseen_item);
    let error = learner.observe(&question.with("correct", true)).unwrap_err();
    assert_contains(&error.to_string(), &["`item`", "give null"]);
}

#[test]
fn one_question_may_be_written_in_several_ways() {
    let sample = sample("best_lr");
    let learner = sample.model().restore(&sample.state).unwrap();
    let predict = |question| learner.predict_one(&row(question)).unwrap();
    let plain = predict(json!({ "concept": ["k1", "k3"], "item": "3" }));
    assert!(!plain.unseen_concept && !plain.unseen_item);
    assert_eq!(plain, predict(json!({ "concept": "k3| k1|k3", "item": 3, "more": { "a": [] } })));
    assert_eq!(plain, predict(json!({ "concept": ["k3", "k1"], "item": "3.0" })));
    assert_ne!(plain, predict(json!({ "concept": ["k1", "k3"], "item": 4 })));
}

#[test]
fn a_new_concept_is_marked_and_has_a_history_of_its_own() {
    let mut learner = sample("pfa").model().learner();
    let [first, second] = ["new", "newer"].map(|name| Row::new().with("concept", name));
    let before = learner.predict_one(&first).unwrap();
    assert!(before.unseen_concept);
    learner.observe(&first.clone().with("correct", true)).unwrap();
    let after = learner.predict(&[first, second]).unwrap();
    assert!(after[0].unseen_concept && after[0].p_correct > before.p_correct);
    assert_eq!(after[1], before);
}

#[test]
fn the_state_stops_growing_on_the_same_items() {
    let sample = sample("tracer");
    let mut learner = sample.model().learner();
    let mut size_after = |answers| {
        sample.answers.iter().cycle().take(answers).for_each(|it| learner.observe(it).unwrap());
        learner.save().len()
    };
    let (early, late) = (size_after(100), size_after(5000));
    assert!(late < early * 3 / 2, "{early} bytes, and then {late}");
}

#[test]
fn any_row_gets_probabilities_or_an_error() {
    let values = r#"[null, true, 0, 1, -1, 2.5, 1e30, -1e308, 9e10, "", "|", "A", "k1|new", "NA",
                     [], [[]], ["A", "A"], [null], {}]"#;
    let values: Vec<Value> = serde_json::from_str(values).unwrap();
    let columns = "concept item time answered quiz options key answer label correct ms noise device vector image_features";
    let (columns, mut rng, mut predicted) = (Vec::from_iter(columns.split(' ')), rng(2), 0);
    for sample in
        ["tracer", "tracer-images", "mlp-options", "das3h", "logistic-answered"].map(sample)
    {
        let mut learner = sample.model().learner();
        for answer in sample.answers.iter().cycle().take(1000) {
            let [column, value] = [columns.len(), values.len()].map(|n| rng.random_range(0..n));
            let changed = answer.clone().with(columns[column], values[value].clone());
            match learner.predict_one(&changed) {
                Ok(_) => predicted += 1,
                Err(error) => {
                    assert!(matches!(error, cb_runtime::Error::Row { .. }), "{changed:?}")
                }
            }
            _ = learner.observe(&changed);
        }
    }
    assert!(predicted > 2500, "{predicted}");
}
