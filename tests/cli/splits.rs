//! Training, validation and test splits: given, drawn and sampled.

use std::collections::BTreeSet;

use crate::support::*;

/// The quiz of 40 learners with 15 answers each, without its `split` column.
fn unsplit() -> Project {
    let project = Project::with_quiz(&["elo"]);
    project.edit("e.toml", ", split = \"part\"", "");
    project
}

fn learners(report: &Report) -> BTreeSet<String> {
    report.predictions("elo").into_iter().map(|row| row.learner).collect()
}

#[test]
fn given_splits_are_kept_and_missing_ones_drawn_by_learner() {
    let project = Project::with_quiz(&["elo"]);
    let given = project.run("");
    assert_eq!(given.rows(), [360, 120, 120]);
    let test_learners = learners(&given);
    assert_eq!(test_learners, (0..8).map(|n| format!("u{}", 5 * n + 4)).collect());

    project.write("quiz.csv", project.read("quiz.csv").replace(",val", ",train"));
    let drawn = project.run("");
    assert_eq!((drawn.rows(), learners(&drawn)), ([405, 75, 120], test_learners));
    assert_eq!(unsplit().run("").rows(), [420, 90, 90]);
}

#[test]
fn cross_validation_rotates_the_validation_fold_and_keeps_the_test_rows() {
    let project = unsplit();
    let report = project.run("--set data.fold=[0,1] --set data.folds=2 --set seeds=[5,6]");
    assert_eq!(report.rows(), [255, 255, 90]);
    let run = report.run("elo");
    let names = ["0-seed-5", "0-seed-6", "1-seed-5", "1-seed-6"]
        .map(|name| format!("predictions/elo/fold-{name}.parquet"));
    assert_eq!(run["predictions"], serde_json::json!(names));

    let values: Vec<f64> = run["test"]["brier"]["values"]
        .as_array()
        .unwrap()
        .iter()
        .map(|v| v.as_f64().unwrap())
        .collect();
    assert!(values[0] == values[1] && values[1] != values[2]);
    // The sample standard deviation of [a, a, b, b] is |a - b| / sqrt(3).
    let deviation = (values[0] - values[2]).abs() / 3_f64.sqrt();
    assert!((run["test"]["brier"]["std"].as_f64().unwrap() - deviation).abs() < 1e-12);
    project.cb("run e.toml --set data.fold=5").refused(&["folds run from 0 to 4"]);
}

#[test]
fn folds_given_in_the_file_are_used() {
    let project = Project::with_quiz(&["elo"]);
    let numbered = project
        .read("quiz.csv")
        .replace(",train", ",0")
        .replace(",val", ",3")
        .replace(",test", ",-1");
    project.write("quiz.csv", numbered);
    assert_eq!(project.run("--set data.fold=3").rows(), [360, 120, 120]);
    assert_eq!(project.run("--set data.fold=0").rows(), [120, 360, 120]);
    project.cb("run e.toml --set data.fold=1").refused(&["folds are {0, 3}"]);
}

#[test]
fn a_split_by_time_scores_the_last_answers_from_the_earlier_ones() {
    let project = unsplit();
    let report = project.run("--set data.split=time");
    assert_eq!((report.rows(), report.warnings().as_str()), ([440, 80, 80], "[]"));
    let before = report.predictions("elo");
    assert!(before.iter().map(|row| row.position).eq([13, 14].repeat(40)));

    // A validation answer is not trained on, but it is part of its learner's history.
    let text = project.read("quiz.csv");
    let line = text.lines().find(|line| line.starts_with("u0,12,")).unwrap();
    project.edit("quiz.csv", line, "u0,12,new,new|b0,b0,");
    let after = project.run("--set data.split=time");
    assert!(after.ran("fit").is_empty());
    let after = after.predictions("elo");
    assert!(after[0] != before[0] && after[2..] == before[2..]);
}

#[test]
fn samples_have_the_size_asked_for_and_are_the_same_for_every_run() {
    let project = Project::with_quiz(&["elo", "random"]);
    assert_eq!(project.run("--set data.max_learners=10").rows(), [90, 30, 30]);
    let report = project.run("--set eval.max_rows=25 --set eval.skip_first=3");
    let rows = |run| {
        report
            .predictions(run)
            .into_iter()
            .map(|row| (row.learner, row.position))
            .collect::<Vec<_>>()
    };
    assert_eq!((rows("elo").len(), &report.run("elo")["test"]["rows"]), (25, &25.into()));
    assert!(rows("elo") == rows("random") && rows("elo").iter().all(|row| row.1 >= 3));
    project.cb("run e.toml --set eval.skip_first=15").refused(&["leaves no rows"]);
}

#[test]
fn a_learner_copied_into_the_test_file_is_not_given_their_own_answers_as_history() {
    let project = unsplit();
    let text = project.read("quiz.csv");
    project.write("test.csv", text.lines().take(16).collect::<Vec<_>>().join("\n"));
    project.edit("e.toml", "path = \"quiz.csv\"", "train = 'quiz.csv'\ntest = 'test.csv'");
    project.cb("run e.toml").refused(&["15 rows of one split's file are in another's too"]);
    let report = project.run("--set data.columns.drop_duplicates=false");
    assert!(report.predictions("elo").iter().map(|row| row.position).eq(0..15));
    assert_eq!(report.leaks(), ["splits_overlap kept"]);
}

/// The distinct values of a column in the scored rows of each split.
fn scored_values(project: &Project, flags: &str, column: &str) -> [Vec<String>; 3] {
    project.cb(&format!("data export e.toml --out splits {flags}")).expect(0);
    ["train", "val", "test"].map(|split| {
        let read = |name| read_column(&project.path(format!("splits/{split}.parquet")), name);
        let rows =
            read(column).into_iter().zip(read("scored")).filter(|(_, scored)| scored == "true");
        Vec::from_iter(std::collections::BTreeSet::from_iter(rows.map(|(value, _)| value)))
    })
}

/// Learner N answers an item on each of 20 days from the Nth of March.
pub fn dated() -> Project {
    let answer = |l: usize, day: usize| {
        let time = 1_709_251_200 + 86_400 * (l + day);
        format!("{l},k{},q{day},{},{time}\n", day % 10, (l * day) % 3 % 2)
    };
    let text = crate::tables::lines("l,c,i,r,t", |l| (0..20).map(|day| answer(l, day)).collect());
    crate::tables::table("item = 'i', correct = 'r', time = 't'", &text)
}

#[test]
fn a_split_by_item_or_concept_scores_only_what_no_earlier_split_has() {
    for (entity, counts) in [("item", [14, 3, 3]), ("concept", [6, 2, 2])] {
        let (project, flags) = (dated(), format!("--set data.split={entity}"));
        let [train, val, test] = scored_values(&project, &flags, entity);
        assert_eq!([&train, &val, &test].map(Vec::len), counts);
        let seen =
            |split: &str| read_column(&project.path(format!("splits/{split}.parquet")), entity);
        assert!(!seen("train").iter().any(|id| val.contains(id) || test.contains(id)));
        assert!(
            !seen("val").iter().any(|id| test.contains(id)) && seen("test").contains(&train[0])
        );
        assert_eq!(project.run(&flags).run("concept_mean")["audit"], "causal");
    }
    unsplit().cb("run e.toml --set data.split=item").refused(&["three or more items"]);
}

#[test]
fn a_split_by_date_trains_on_nothing_later_than_what_it_scores() {
    let project = dated();
    let [train, val, test] = scored_values(&project, "--set data.split=date", "time");
    assert!(train.last() < val.first() && val.last() < test.first());
    let cutoffs = |dates: &str| format!("--set data.split=date --set data.cutoffs=[{dates}]");
    let report = project.run(&cutoffs("2024-03-03,2024-03-04"));
    assert_eq!(report.rows(), [3, 3, 394]);
    assert_contains(&report.notes(), &["validation begins at 2024-03-03T00:00:00Z"]);
    let run = |dates| project.cb(&format!("run e.toml {}", cutoffs(dates)));
    run("2023-01-01,2023-02-01").refused(&["leave a split empty", "from 2024-03-01"]);
    run("2024-03-09,2024-03-04").refused(&["two dates in order"]);
    unsplit().cb("run e.toml --set data.split=date").refused(&["needs a `time` column"]);
}
