//! Rows that belong to one answer, and rows that only look as if they did.

use rand::RngExt;

use crate::support::*;
use crate::tables::{lines, table, total_rows};

/// Ten moments for each learner, each with the two rows that `rows` makes from two coin flips.
fn pairs(rows: fn(usize, usize, [u8; 2]) -> String) -> String {
    let mut rng = rng(3);
    lines("l,o,i,c,r", |learner| {
        let moment = |moment| rows(learner, moment, [(); 2].map(|()| rng.random_range(0..2)));
        (0..10).map(moment).collect()
    })
}

#[test]
fn steps_of_one_second_stay_apart_even_where_their_answers_agree() {
    let text = pairs(|l, o, [a, b]| format!("{l},{o},p{o},x,{a}\n{l},{o},p{o},y,{b}\n"));
    let report = table("order = 'o', item = 'i', correct = 'r'", &text).run("");
    assert_eq!(total_rows(&report), 400);
    assert!(report.leaks().is_empty() && report.warnings() == "[]");
    assert_eq!(total_rows(&table("order = 'o', correct = 'r'", &text).run("")), 400);
}

#[test]
fn rows_that_share_a_moment_and_an_answer_are_merged_unless_that_is_overruled() {
    let text = pairs(|l, o, [a, _]| format!("{l},{o},p{o},x,{a}\n{l},{o},q{o},y,{a}\n"));
    for columns in ["order = 'o'", "time = 'o', item = 'i'"] {
        let project = table(&format!("correct = 'r', {columns}"), &text);
        let merged = project.run("");
        assert_eq!(
            (total_rows(&merged), merged.leaks()),
            (200, vec!["same_moment repaired".into()])
        );
        project.cb("predict --model out/models --input t.csv --output p.parquet").expect(0);
        assert_eq!(read_column(&project.path("p.parquet"), "concept"), ["x|y"; 200]);
        for key in ["collapse_ties", "collapse_repeats"] {
            let kept = project.run(&format!("--set data.{key}=false"));
            assert_eq!((total_rows(&kept), kept.leaks()), (400, vec!["same_moment kept".into()]));
        }
    }
    let project = table("correct = 'r'", &text);
    project
        .cb("run e.toml")
        .refused(&["200 rows have a concept that", "data.collapse_ties = false"]);
    assert_eq!(project.run("--set data.collapse_ties=false").leaks(), ["linked_concepts kept"]);
}

#[test]
fn copies_among_retries_stop_the_run_and_either_key_lets_it_go_on() {
    let mut rng = rng(4);
    let text = lines("l,i,c,r", |l| {
        let twice = |item| {
            let first = rng.random_bool(0.5);
            let second = if rng.random_bool(0.7) { first } else { rng.random() };
            format!("{l},{item},x,{first}\n{l},{item},x,{second}\n")
        };
        (0..30).map(twice).collect()
    });
    let project = table("correct = 'r', item = 'i'", &text);
    project.cb("run e.toml").refused(&["collapse_repeats = true", "collapse_repeats = false"]);
    for (value, rows) in [(true, 600), (false, 1200)] {
        let report = project.run(&format!("--set data.collapse_repeats={value}"));
        assert_eq!((total_rows(&report), report.warnings()), (rows, "[]".into()));
    }
}

#[test]
fn a_join_may_add_concepts_and_may_not_copy_rows() {
    let text = pairs(|l, o, [a, _]| format!("{l},{o},p{o},x,{a}\n"));
    let project = table("correct = 'r'", &text);
    let query = "tables.bank = 'bank.csv', query = 'select * replace (skill as c) from answers join bank using (i)'";
    project.edit("e.toml", "format", &format!("{query}, format"));
    let bank =
        |second: &str| String::from_iter((0..10).map(|o| format!("p{o},a\np{o},{second}\n")));
    project.write("bank.csv", format!("i,skill\n{}", bank("b")));
    assert_eq!(total_rows(&project.run("")), 200);
    project.write("bank.csv", format!("i,skill\n{}", bank("a")));
    project.cb("run e.toml").refused(&["200 rows are copies of a source row", "join"]);
    assert_eq!(total_rows(&project.run("--set data.columns.drop_duplicates=true")), 200);
    assert_eq!(
        project.run("--set data.columns.drop_duplicates=false").leaks(),
        ["duplicate_rows kept"]
    );
}

#[test]
fn test_answers_that_are_in_the_training_file_are_refused() {
    let project = table("correct = 'r'", &pairs(|l, o, [a, _]| format!("{l},{o},p{o},k{o},{a}\n")));
    project.edit("e.toml", "path = 't.csv'", "train = 't.csv', test = 't.csv'");
    project.cb("run e.toml").refused(&["200 rows of one split's file are in another's too"]);
}

#[test]
fn the_assistments_mapping_drops_copies_and_splits_joined_skills() {
    let text = pairs(|l, o, [a, _]| {
        let row = |skill| format!("{l},{o},p{o},{skill},{a}\n");
        if o % 2 == 0 { ["1", "1", "13", "1"].map(row).concat() } else { row("13_1").repeat(2) }
    });
    let project = Project::new();
    project
        .write("t.csv", text.replace("l,o,i,c,r", "user_id,order_id,problem_id,skill_id,correct"));
    let data = format!(
        "format = 'table', path = 't.csv', mapping = '{}'",
        repo_path("mappings/assistments.yaml")
    );
    project.write("e.toml", format!("set.data = {{ {data} }}\n{}", runs(&["random"])));
    let report = project.run("");
    assert_eq!(total_rows(&report), 200);
    assert_contains(
        &report.notes(),
        &["300 rows duplicate another row of their learner, and are left out"],
    );
    assert_contains(&project.cb("data describe e.toml").expect(0).stdout, &["1 concept,"]);
}
