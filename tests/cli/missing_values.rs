//! Empty cells and the markers that stand for them.

use crate::support::*;
use crate::tables::{lines, table, total_rows};

const MISSING: [&str; 5] = ["", "NA", "n/a", "NaN", "NULL"];

#[test]
fn a_missing_value_is_never_a_learner_a_concept_or_an_option() {
    let clean = lines("l,c,k,a", |l| format!("{l},x,1,1\n{l},y,2,1\n"));
    let project = table("key = 'k', answer = 'a'", "");
    for marker in MISSING {
        for (column, row) in
            [("l", "?,x,1,1"), ("c", "1,?,1,1"), ("k", "1,x,?,1"), ("a", "1,x,1,?")]
        {
            project.write("t.csv", clean.clone() + &row.replace('?', marker));
            project.cb("run e.toml").refused(&[&format!("line 42, column `{column}`")]);
        }
    }
}

#[test]
fn rows_without_an_item_stay_apart_and_are_counted() {
    for marker in MISSING {
        let text = lines("l,c,r,i,o", |l| format!("{l},x,1,{marker},1\n{l},y,0,{marker},1\n"));
        let report = table("correct = 'r', item = 'i', order = 'o'", &text).run("");
        assert_eq!((total_rows(&report), &*report.notes()), (40, r#"["40 rows have no item"]"#));
    }
}

#[test]
fn pythons_nan_in_json_lines_is_missing() {
    let text = lines("", |l| {
        format!("{{\"l\": {l}, \"c\": \"a\\\", NaN, \\\\\", \"r\": 1, \"i\": NaN}}\n")
    });
    let report = table("correct = 'r', item = 'i'", &text).run("");
    assert_contains(&report.notes(), &["20 rows have no item"]);
}

#[test]
fn a_pick_of_minus_one_is_an_option_only_if_it_is_a_key_or_declared() {
    let text = lines("l,c,k,a", |l| format!("{l},x,1,1\n{l},y,2,-1\n"));
    let project = table("key = 'k', answer = 'a'", &text);
    project.cb("run e.toml").refused(&["line 3, column `a`", "missing answer", "`all_options`"]);
    assert_eq!(total_rows(&project.run(r#"--set data.columns.all_options=["1","2","-1"]"#)), 40);
    project.write("t.csv", text + "0,z,-1,2\n");
    assert_eq!(total_rows(&project.run("")), 41);
}

#[test]
fn names_that_resemble_a_marker_are_names() {
    let text =
        lines("l,c,a", |l| format!("{l},Na,None\n{l},None,None\n{l},Na,None of the Above\n"));
    let report = table("answer = 'a'", &(text + "Nan,Na,Na\n")).run("");
    assert_eq!((total_rows(&report), &*report.warnings()), (61, "[]"));
}
