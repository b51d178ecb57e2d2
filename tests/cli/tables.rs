//! Small tables for the tests of the readers, and tests of lines, quotes and given splits.

use std::collections::BTreeSet;

use crate::support::*;

/// The header, then the lines that `rows` gives for each of 20 learners.
pub fn lines(header: &str, rows: impl FnMut(usize) -> String) -> String {
    format!("{header}\n{}", (0..20).map(rows).collect::<String>())
}

/// An experiment on `t.csv`, whose learner is in the column `l` and concept in `c`.
pub fn table(columns: &str, text: &str) -> Project {
    let project = Project::new();
    project.write("t.csv", text);
    let data = format!(
        "format = 'table', path = 't.csv', columns = {{ learner = 'l', concept = 'c', {columns} }}"
    );
    project.write("e.toml", format!("set.data = {{ {data} }}\n{}", runs(&["concept_mean"])));
    project
}

pub fn total_rows(report: &Report) -> u64 {
    report.rows().iter().sum()
}

pub fn total_learners(report: &Report) -> u64 {
    let splits = report.json["data"]["learners"].as_object().unwrap();
    splits.values().map(|count| count.as_u64().unwrap()).sum()
}

/// A column of the exported test split.
pub fn exported(project: &Project, name: &str) -> Vec<String> {
    project.cb("data export e.toml --out splits").expect(0);
    read_column(&project.path("splits/test.parquet"), name)
}

/// Whether each answer of the first test learner was right, oldest first.
pub fn first_history(report: &Report) -> Vec<bool> {
    let rows = report.predictions("concept_mean");
    rows.iter().filter(|row| row.learner == rows[0].learner).map(|row| row.correct).collect()
}

#[test]
fn an_error_names_its_line_whatever_the_line_ends() {
    let text = "l,c,r,note\n1,a,1,\n\n1,a,0,\"two\nlines\"\n\n1,a,oops,\n2,a,1,";
    for end in ["\n", "\r\n", "\r"] {
        let project = table("correct = 'r'", &text.replace('\n', end));
        project.cb("run e.toml").refused(&["line 7, column `r`"]);
    }
}

#[test]
fn quotation_marks_in_code_and_in_unquoted_tsv_lose_no_rows() {
    let code = lines("l,c,r,code", |l| format!("{l},a,1,\"f(\n  1, 2, 3, 4\n)\n;\"\n{l},b,0,x\n"));
    let tsv = lines("l\tc\tsaid\tr", |l| format!("{l}\ta\t\"six\t1\n{l}\tb\tx\t0\n"));
    for text in [code, tsv] {
        assert_eq!(total_rows(&table("correct = 'r'", &text).run("")), 40);
    }
}

#[test]
fn stray_quotation_marks_anywhere_in_a_tsv_lose_no_rows() {
    // The padding puts the marks beyond the part of the file from which its dialect is guessed.
    for padding in [1, 60_000] {
        let start = lines("l\tc\tsaid\tr", |l| format!("{l}\ta\t{}\t1\n", "x".repeat(padding)));
        for (end, rows) in [
            ("1\ta\t\"5\t0\n1\ta\t\"5\t1\n", 22),
            ("1\ta\t\"5\t0\n\n1\ta\t6\"\t1\n", 22),
            ("1\ta\t\"5\t0\n1\ta\tx\t1\n1\ta\tx\t1\n", 23),
            ("1\t\"a\t\"5\t0\n", 21),
            ("1\ta\t\"5\t0", 21),
            ("1\ta\t\"two\n\tlines, \"\"quoted\"\"\"\t0\n", 21),
        ] {
            let project = table("correct = 'r'", &format!("{start}{end}"));
            assert_eq!(total_rows(&project.run("")), rows, "{end}");
        }
        let bad = format!("{start}\n1\ta\t\"5\t0\n1\ta\t\"5\tmaybe\n");
        table("correct = 'r'", &bad).cb("run e.toml").refused(&["line 24", "`maybe`"]);
    }
}

#[test]
fn stray_quotation_marks_that_join_two_rows_of_a_csv_are_refused() {
    let start = lines("l,c,said,r", |l| format!("{l},a,\"x, y\nz, u, v\",1\n"));
    assert_eq!(total_rows(&table("correct = 'r'", &start).run("")), 20);
    let text = format!("{start}1,a,\"5,0\n1,a,\"5,1\n");
    table("correct = 'r'", &text).cb("run e.toml").refused(&["line 42", "quotation mark"]);
}

#[test]
fn predict_counts_the_rows_with_unseen_concepts() {
    let project = table("correct = 'r'", &lines("l,c,r", |l| format!("{l},a,1\n{l},b,0\n")));
    project.run("");
    project.write("new.csv", "l,c,r\nann,b,1\nann,z,0\nann,A0,0\n");
    let predict = |input| {
        project.cb(&format!("predict --model out/models --input {input} --output p.csv")).expect(0)
    };
    assert_contains(
        &predict("new.csv").stderr,
        &["2 rows of 3 have a concept that the model never"],
    );
    assert!(!predict("t.csv").stderr.contains("never saw"));
}

#[test]
fn a_file_without_a_header_is_told_that_it_needs_one() {
    table("correct = 'r'", "ann,a,1\nbo,a,0\n").cb("run e.toml").refused(&["a header that names"]);
}

#[test]
fn a_numbered_split_column_is_never_ignored_silently() {
    let numbered = |folds: usize| {
        let text = lines("l,c,r,held", |l| format!("{l},a,1,{0}\n{l},b,0,{0}\n", l % folds));
        table("correct = 'r', split = 'held'", &text)
    };
    numbered(2).cb("run e.toml").refused(&["`held` holds 0 and 1"]);
    assert_eq!(numbered(2).run("--set data.fold=1").warnings(), "[]");
    assert_contains(&numbered(4).run("").warnings(), &["40 rows have a fold's number in `held`"]);
}

#[test]
fn partitions_give_the_splits() {
    let project = table("correct = 'r'", "");
    for (split, learners) in [("train", 0..8), ("validation", 8..10), ("test", 10..13)] {
        let rows = String::from_iter(learners.map(|l| format!("{l},a,1\n")));
        project
            .write(&format!("parts/split={split}/year=2024/part-0.csv"), format!("l,c,r\n{rows}"));
    }
    for mapped in ["", "--set data.columns.split=split"] {
        let report = project.run(&format!("--set data.path=parts {mapped}"));
        let tested = BTreeSet::from_iter(
            report.predictions("concept_mean").into_iter().map(|row| row.learner),
        );
        assert_eq!(
            (report.rows(), tested),
            ([8, 2, 3], ["10", "11", "12"].map(String::from).into())
        );
    }
    project.write("parts/split=other/part-0.csv", "l,c,r\n20,a,1\n");
    project.cb("run e.toml --set data.path=parts").refused(&["split=other"]);
}
