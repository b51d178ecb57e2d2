use std::collections::HashMap;
use std::fs;

use serde_json::Value;

use crate::support::*;

/// The cached feature matrix with the given number of rows, by column.
fn features(project: &Project, rows: usize) -> HashMap<String, Vec<f32>> {
    let folders = project
        .path("cache/v1/artifacts")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path().join("files"));
    let matrix = |folder: std::path::PathBuf| {
        let names: Vec<Value> =
            serde_json::from_slice(&fs::read(folder.join("features.json")).ok()?).unwrap();
        let values: Vec<f32> =
            bytemuck::pod_collect_to_vec(&fs::read(folder.join("values")).unwrap());
        let column = |at: usize| values.iter().skip(at).step_by(names.len()).copied().collect();
        let named = names
            .iter()
            .enumerate()
            .map(|(at, name)| (name["name"].as_str().unwrap().to_owned(), column(at)));
        (values.len() == rows * names.len()).then(|| named.collect())
    };
    folders.filter_map(matrix).next().unwrap()
}

/// Data with every type of column that adds features. The test learner has four rows.
fn with_every_column() -> Project {
    let project = Project::new();
    let rows = "l,c,i,o,a,q,loc,w,t,f,x,y,z,s\n\
        1,a,p,a|b,a,1,here,1,0,1,red,0.5,1,train\n1,a,p,a|b,a,1,here,1,5,1,red,1.5,2,train\n4,b,r,a|b,a,1,here,1,9,1,red,,3,train\n\
        2,a,p,a|b,b,1,here,1,0,1,blue,2,4,val\n\
        3,a,p,a|b,b,7,here,2,2024-01-01 00:00,1,red,3,3,test\n3,a,r,a|b,a,7,here,2,2024-01-01 00:01,0,red,4,15,test\n\
        3,b,r,a|b,b,8,there,2,2024-01-01 00:02,1,red,5,NA,test\n3,a,p,a|b,a,8,here,2,2024-01-01 00:04,1,red,6,99,test\n";
    project.write("t.csv", rows);
    let columns = "learner: l\nconcept: c\nitem: i\noptions: o\nanswer: a\nquiz: q\nlocation: loc\nweek: w\ntime: t\n\
                   feedback: f\nextra: [x, y]\nafter: z\nsplit: s\n";
    project.write("columns.yaml", columns);
    project.write(
        "e.toml",
        format!(
            "set.data = {{ format = 'table', path = 't.csv', mapping = 'columns.yaml' }}\n{}",
            runs(&["logistic"])
        ),
    );
    project.run("");
    project
}

fn logit(p: f32) -> f32 {
    (p / (1.0 - p)).ln()
}

#[test]
fn features_match_worked_examples() {
    let found = features(&with_every_column(), 4);
    // Training has 2 correct of 3, which is 3/5 with the prior; concept a has 2 of 2, and b 0 of 1.
    let (a, b) = (logit((2.0 + 6.0) / 12.0), logit(6.0 / 11.0));
    for (name, expected) in [
        ("user_accuracy", [0.5, 1.0 / 3.0, 0.5, 0.6].map(logit)),
        ("user_back_1", [0.0, -1.0, 1.0, 1.0]),
        ("user_streak", [0.0, -1.0, 1.0, 2.0]),
        ("user_concept_wrong", [0.0, 1.0, 0.0, 1.0].map(f32::ln_1p)),
        ("user_concept_gap", [0.0, 1.0, 0.0, 2.0].map(f32::ln_1p)),
        ("user_concept_shown", [0.0, 1.0, 0.0, 1.0].map(f32::ln_1p)),
        ("user_concept_pause", [0.0, 60.0, 0.0, 180.0].map(f32::ln_1p)),
        ("user_quiz_seen", [0.0, 1.0, 0.0, 1.0].map(f32::ln_1p)),
        ("user_location_seen", [0.0, 1.0, 0.0, 2.0].map(f32::ln_1p)),
        ("user_confusions", [0.0, 1.0, 0.0, 1.0].map(f32::ln_1p)),
        ("user_reverse_confusions", [0.0, 0.0, 1.0, 0.0].map(f32::ln_1p)),
        ("earlier_run_length", [0.0, 0.0, 2.0, 1.0].map(f32::ln_1p)),
        ("concept_accuracy", [a, a, b, a]),
        ("user_item_back_1", [0.0, 0.0, 1.0, -1.0]),
        ("user_item_gap", [0.0, 0.0, 1.0, 3.0].map(f32::ln_1p)),
        ("user_item_pause", [0.0, 0.0, 60.0, 240.0].map(f32::ln_1p)),
        ("user_concept_last_spacing", [0.0, 0.0, 0.0, 60.0].map(f32::ln_1p)),
        // The only wrong answer is the first, and it decays with a time constant of five minutes.
        ("user_wrong_in_minutes", [f32::INFINITY, 1.0, 2.0, 4.0].map(|t| (-t / 5.0).exp().ln_1p())),
        ("value_of_y", [3.0, 4.0, 5.0, 6.0]),
        // z is 3, 15, missing and 99, and the mean of ln 4 and ln 16 is ln 8.
        ("last_of_z", [f32::NAN, 4.0, 16.0, f32::NAN].map(f32::ln)),
        ("mean_of_z", [f32::NAN, 4.0, 8.0, 8.0].map(f32::ln)),
        ("concept_last_of_z", [f32::NAN, 4.0, f32::NAN, 16.0].map(f32::ln)),
        ("concept_mean_of_z", [f32::NAN, 4.0, f32::NAN, 8.0].map(f32::ln)),
    ] {
        let close = found[name].iter().zip(expected).all(|(found, expected)| {
            (found - expected).abs() < 1e-5 || found.is_nan() && expected.is_nan()
        });
        assert!(close, "{name}: {:?} against {expected:?}", found[name]);
    }
}

#[test]
fn target_encoding_of_a_training_row_excludes_its_own_learner() {
    // Each concept has one training learner, so its encoding is the overall accuracy.
    let found = &features(&with_every_column(), 3)["concept_accuracy"];
    assert!(found.iter().all(|value| (value - logit(0.6)).abs() < 1e-5), "{found:?}");
}

#[test]
fn every_feature_is_documented() {
    let manual = fs::read_to_string(repo_path("docs/features.md")).unwrap();
    let expand = |text: String, (placeholder, values): (&str, [&str; 3])| {
        values.map(|value| text.replace(placeholder, value)).concat()
    };
    let placeholders =
        [("SCOPE", ["user", "user_concept", "user_item"]), ("SCALE", ["minutes", "hour", "week"])];
    let manual = placeholders.into_iter().fold(manual, expand);
    for name in features(&with_every_column(), 4).keys() {
        let words = name.split('_').map(|word| {
            if ["location", "week", "x", "y", "z"].contains(&word) { "COLUMN" } else { word }
        });
        let names = [name, &words.collect::<Vec<_>>().join("_")];
        assert!(names.iter().any(|name| manual.contains(&format!("`{name}`"))), "{name}");
    }
}

#[test]
fn the_feature_based_kinds_learn_from_one_learner_and_keep_up_with_elo_from_five() {
    let project = Project::with_quiz(&["elo", "concept_mean", "logistic", "xgboost"]);
    project.write("quiz.csv", quiz(200, 30, true));
    let [one, five] =
        [1, 5].map(|count| project.run(&format!("--set data.train_learners={count}")));
    for kind in ["logistic", "xgboost"] {
        // One learner gives no out-of-fold statistics, so these know no concept's difficulty.
        assert!(one.val(kind, "auc") > 0.7, "{kind}: {}", one.val(kind, "auc"));
        let (auc, log_loss) = (five.val(kind, "auc"), five.val(kind, "log_loss"));
        assert!(auc > five.val("elo", "auc") - 0.05, "{kind}: {auc}");
        assert!(log_loss < five.val("concept_mean", "log_loss"), "{kind}: {log_loss}");
    }
}
