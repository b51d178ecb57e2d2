//! Ids and names that must stay apart, and lists of concepts that must not.

use crate::support::*;
use crate::tables::{lines, table, total_learners};

fn with_concepts(columns: &str, cells: &[&str]) -> Project {
    let rows = |l| String::from_iter(cells.iter().map(|cell| format!("{l}\t{cell}\t1\n")));
    table(&format!("correct = 'r', {columns}"), &lines("l\tc\tr", rows))
}

#[track_caller]
fn assert_concepts(project: &Project, count: usize) {
    let shown = project.cb("data describe e.toml").expect(0).stdout;
    assert_contains(&shown, &[&format!("{count} concepts")]);
}

#[test]
fn long_json_integers_keep_every_digit() {
    let text = lines("", |l| {
        [0, 1].map(|r| format!("{{\"l\": 7{l:024}, \"c\": \"a\", \"r\": {r}}}\n")).concat()
    });
    let report = table("correct = 'r'", &text).run("");
    assert_eq!((total_learners(&report), &*report.warnings()), (20, "[]"));
}

#[test]
fn ids_that_a_spreadsheet_rounded_are_refused() {
    let text = lines("l,c,r", |l| format!("4.5{l:04}E+14,a,1\n{l}e+05,a,1\n"));
    table("correct = 'r'", &text).cb("run e.toml").refused(&["`l` has 20 ids that were rounded"]);
}

#[test]
fn brackets_hold_a_list_only_in_a_column_of_lists() {
    assert_concepts(
        &with_concepts("", &["[1, 2]", "[2, 1]", "[1 2]", "['2', '1']", "[3]", "3"]),
        2,
    );
    assert_concepts(&with_concepts("", &["[1, 2]", "[2, 1]", "(1, 2)"]), 3);
    assert_concepts(&with_concepts("", &["[add then carry]", "[carry then add]", "[Do: a, b]"]), 3);
}

#[test]
fn bracketed_options_keep_their_names() {
    let text = lines("l;c;o;a", |l| format!("{l};[2, 5];[2, 5]|[5, 2]|(2, 5];[5, 2]\n"));
    let project = table("options = 'o', answer = 'a'", &text);
    assert_contains(
        &project.cb("data describe e.toml").expect(0).stdout,
        &["[2, 5] taken for [5, 2]"],
    );
}

#[test]
fn a_saved_model_remembers_the_separator() {
    let project = with_concepts("separator = '~~'", &["a~~b", "b~~a", "|x|"]);
    assert_concepts(&project, 2);
    project.write("t.csv", project.read("t.csv").replace("|x|\t1", "|x|\t0"));
    project.run("");
    project.write("new.csv", "l,c,r\nnew,b~~a,0\nnew,|x|,0\n");
    project
        .cb("predict --model out/models/concept-mean --input new.csv --output p.parquet")
        .expect(0);
    let predicted = read_predictions(&project.path("p.parquet"));
    assert_eq!(Vec::from_iter(predicted.iter().map(|row| row.p_correct)), [1.0, 0.0]);
}
