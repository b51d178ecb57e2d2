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
    assert_contains(&report.warnings(), &["separate steps"]);
    assert_eq!(table("order = 'o', correct = 'r'", &text).run("").warnings(), "[]");
}

#[test]
fn rows_that_share_a_moment_and_an_answer_are_counted_and_can_be_merged() {
    let text = pairs(|l, o, [a, _]| format!("{l},{o},p{o},x,{a}\n{l},{o},q{o},y,{a}\n"));
    for columns in ["order = 'o'", "time = 'o', item = 'i'"] {
        let project = table(&format!("correct = 'r', {columns}"), &text);
        assert_contains(&project.run("").warnings(), &["200 rows have the moment and the answer"]);
        let merged = project.run("--set data.columns.item=o --set data.collapse_repeats=true");
        assert_eq!(total_rows(&merged), 200);
    }
    assert_contains(
        &table("correct = 'r'", &text).run("").warnings(),
        &["200 rows have a concept that"],
    );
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
        &report.warnings(),
        &["300 rows duplicate another row of their learner, and are left out"],
    );
    assert_contains(&project.cb("data describe e.toml").expect(0).stdout, &["1 concepts"]);
}
