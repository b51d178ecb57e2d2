//! `data.items` and `data.concepts`

use std::fs::File;
use std::io::Write;
use std::process::Command;

use rand::RngExt;

use crate::llm::mock_project;
use crate::provider::prompt;
use crate::support::*;
use crate::tables::{exported, lines, table};

const ITEMS: usize = 120;

/// Writes `numpy.savez(name, ids=..., vectors=...)`.
pub fn write_vectors(project: &Project, name: &str, vectors: &[Vec<f32>]) {
    let mut archive = zip::ZipWriter::new(File::create(project.path(name)).unwrap());
    let mut add = |name: &str, kind: &str, shape: String, data: Vec<u8>| {
        let header = format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': {shape}}}\n");
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        let length = (header.len() as u16).to_le_bytes();
        archive
            .write_all(&[b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), &data].concat())
            .unwrap();
    };
    let (rows, width) = (vectors.len(), vectors[0].len());
    add(
        "ids.npy",
        "<i8",
        format!("({rows},)"),
        (0..rows as i64).flat_map(i64::to_le_bytes).collect(),
    );
    let values = vectors.iter().flatten().flat_map(|value| value.to_le_bytes());
    add("vectors.npy", "<f4", format!("({rows}, {width})"), values.collect());
    archive.finish().unwrap();
}

/// Simulated answers to items whose easiness is the first value of their vectors, and is in their text.
pub fn described_items(items: &str, runs: &str) -> Project {
    let (project, mut rng) = (Project::new(), rng(3));
    let mut vectors = Vec::from_iter(
        (0..ITEMS).map(|_| Vec::from_iter((0..8).map(|_| rng.random_range(-2.0..2.0_f32)))),
    );
    let mut answers = String::from("learner,concept,item,correct\n");
    for row in 0..6000 {
        let item = (row / 40 * 7 + row % 40 * 3) % ITEMS;
        let correct = rng.random_bool(1.0 / (1.0 + f64::from(-vectors[item][0]).exp()));
        answers += &format!("u{},k{},{item},{}\n", row / 40, item % 4, u8::from(correct));
    }
    let text = |(item, vector): (usize, &Vec<f32>)| {
        let level = if vector[0] > 0.0 { "A very easy warm-up" } else { "A very hard challenge" };
        format!("{item},{level} on page {item}\n")
    };
    project.write("t.csv", answers);
    project.write(
        "items.csv",
        format!("item,stem\n{}", String::from_iter(vectors.iter().enumerate().map(text))),
    );
    write_vectors(&project, "v.npz", &vectors);
    vectors.extend([[2.0; 8].into(), [-2.0; 8].into()]);
    write_vectors(&project, "newer.npz", &vectors);
    project
        .write("next.csv", format!("learner,concept,item\nu0,k0,{ITEMS}\nu0,k0,{}\n", ITEMS + 1));
    project.write(
        "e.toml",
        format!(
            "[set.data]\nformat = 'table'\npath = 't.csv'\nsplit = 'item'\nitems = {{ {items} }}\n\
             columns = {{ learner = 'learner', concept = 'concept', item = 'item', correct = 'correct' }}\n{runs}"
        ),
    );
    project
}

const LOGISTIC: &str = "[[run]]\nname = 'text'\n\
    set.model = { kind = 'logistic', context = ['user', 'species', 'text'] }\n";

fn predict_next(project: &Project, run: &str, flags: &str) -> Outcome {
    let files = "--input t.csv --candidates next.csv --output p.parquet";
    project.cb(&format!("predict --model out/models/{run} {files} {flags}"))
}

#[track_caller]
fn assert_first_is_easier(project: &Project) {
    let scored = read_predictions(&project.path("p.parquet"));
    assert!(scored[0].p_correct > 0.6 && scored[1].p_correct < 0.4, "{scored:?}");
}

#[test]
fn vectors_predict_items_that_training_never_saw() {
    let without =
        "[[run]]\nname = 'without'\nset.model = { kind = 'tracer', without = ['text'] }\n";
    let project =
        described_items("vectors = 'v.npz'", &(runs(&["tracer", "logistic"]) + LOGISTIC + without));
    let report = project.run("--set train.epochs=5");
    for (run, reads_them) in
        [("tracer", true), ("text", true), ("logistic", false), ("without", false)]
    {
        let auc = report.val(run, "auc");
        assert!(if reads_them { auc > 0.7 } else { auc < 0.6 }, "{run}: {auc}");
        assert_eq!(report.run(run)["audit"], "causal");
    }

    std::fs::remove_file(project.path("v.npz")).unwrap();
    assert_contains(
        &predict_next(&project, "tracer", "").expect(0).stderr,
        &["2 items have no vector"],
    );
    predict_next(&project, "tracer", "--set data.items.vectors=newer.npz").expect(0);
    assert_first_is_easier(&project);
    write_vectors(&project, "narrow.npz", &[vec![1.0; 3]]);
    predict_next(&project, "tracer", "--set data.items.vectors=narrow.npz")
        .refused(&["vectors of 8 values"]);
}

#[test]
#[ignore = "needs the Hub"]
fn texts_are_encoded_once_and_a_newer_file_only_adds_to_them() {
    let project = described_items("path = 'items.csv', text = 'stem'", LOGISTIC);
    assert!(project.run("").val("text", "auc") > 0.65);
    assert_contains(&project.logs(), &["encoded 120 new texts of 120"]);

    let newer = project.read("items.csv")
        + "120,A very easy warm-up on page 120\n121,A very hard challenge on page 121\n";
    project.write("newer.csv", newer);
    let vectors = || {
        project
            .path("cache/vectors-v1")
            .read_dir()
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .metadata()
            .unwrap()
            .len()
    };
    let before = vectors();
    predict_next(&project, "text", "--set data.items.path=newer.csv").expect(0);
    // The two kinds of text are simulated to differ by 0.43 on average.
    let scored = read_predictions(&project.path("p.parquet"));
    assert!(scored[0].p_correct - scored[1].p_correct > 0.3, "{scored:?}");
    assert_eq!(vectors(), before / 120 * 122);
}

#[test]
#[ignore = "needs the Hub, sentence-transformers and ../shared/data"]
fn text_vectors_agree_with_sentence_transformers() {
    let mut python = Command::new("python3");
    python.args([
        repo_path("benches/text_encoders.py"),
        repo_path("../shared/data/dbe_kt22/questions.csv"),
    ]);
    python.args(["--check", "--cb", env!("CARGO_BIN_EXE_cb")]);
    assert_contains(&Outcome::from(python.output().unwrap()).expect(0).stdout, &["MiniLM", "e5"]);
}

/// Each learner answers the items `p`, `q` and `r`, of the concepts `a`, `b` and `a|b`.
fn with_side(side: &str) -> Project {
    let text = lines("l,c,i,r", |l| format!("{l},a,p,{}\n{l},b,q,0\n{l},a|b,r,1\n", l % 2));
    let project = table("item = 'i', correct = 'r'", &text);
    project.edit("e.toml", "format =", &format!("{side}, format ="));
    project
}

#[test]
fn unmatched_and_repeated_ids_are_counted_and_a_file_that_matches_nothing_is_refused() {
    let project = with_side("items = { path = 'i.csv', id = 'key', name = 'title' }");
    project.write("i.csv", "key,title\np,One\np,One\nq,Two\nq,Other\nz,Unused\n");
    let report = project.run("");
    assert_contains(
        &report.warnings(),
        &["1 item of 3 is not in `data.items`, such as `r`", "other values, such as `q`"],
    );
    assert_contains(
        &report.notes(),
        &["1 id in `data.items` has no answers", "1 row of `data.items` repeats"],
    );

    project.write("i.csv", "key,title\nP-1,One\n");
    project.cb("run e.toml").refused(&["no id in `data.items`", "`P-1`", "`p`"]);
    project.cb("run e.toml --set data.items.name=titel").refused(&["did you mean `title`"]);
    project.cb("run e.toml --set data.concepts.concept=x").refused(&["belongs in `data.items`"]);
    project.cb("run e.toml --set data.text_encoder=a/b").refused(&["has no effect"]);
}

#[test]
fn a_set_of_concepts_gets_its_members_attributes_and_names() {
    let project =
        with_side("concepts = { path = 'c.csv', name = 'title', extra = ['year', 'area'] }");
    project
        .write("c.csv", "concept,title,year,area\na,=Adding,1,sums\nb,Borrowing,4,differences\n");
    project.run("");
    assert_eq!(exported(&project, "extra_area")[..3], ["sums", "differences", "differences|sums"]);
    assert_contains(&project.read("out/index.html"), &["=Adding | Borrowing"]);
    project.cb("trace --model out --input t.csv --learner 1 --output trace.csv").expect(0);
    assert_contains(&project.read("trace.csv"), &["p_correct,correct,name\n0,a,", ",'=Adding\n"]);

    project.edit("c.csv", "Borrowing", "Regrouping");
    assert!(project.run("").ran("fit").is_empty());
}

#[test]
fn a_q_matrix_may_be_lists_rows_or_columns_and_replaces_the_concept_column() {
    for (concept, matrix) in [
        ("'skills'", "item,skills\np,x\nq,x|y\nr,y\n"),
        ("'skills'", "item,skills\np,x\nq,y\nq,x\nr,y\n"),
        ("['x', 'y']", "item,x,y\np,1,0\nq,1,1\nr,0,1\n"),
    ] {
        let project = with_side(&format!("items = {{ path = 'q.csv', concept = {concept} }}"));
        project.edit("e.toml", "concept = 'c', ", "");
        project.write("q.csv", matrix);
        assert_eq!(exported(&project, "concept")[..3], ["x", "x|y", "y"]);
        assert_eq!(project.run("").warnings(), "[]");
        project.cb("predict --model out --input t.csv --output p.parquet").expect(0);
        assert_eq!(read_column(&project.path("p.parquet"), "concept")[..3], ["x", "x|y", "y"]);

        project.write("q.csv", matrix.split_once("r,").unwrap().0);
        project.cb("run e.toml").refused(&["1 item has no concept", "`r`", "without_concept"]);
        assert_eq!(project.run("--set data.columns.without_concept=drop").rows(), [28, 6, 6]);
    }
}

#[test]
fn an_attribute_that_was_computed_from_the_answers_is_dropped() {
    let project =
        described_items("path = 'a.csv', extra = ['solved', 'year']", &runs(&["logistic"]));
    let mut counts = [(0.0, 0.0); ITEMS];
    for line in project.read("t.csv").lines().skip(1) {
        let cells = Vec::from_iter(line.split(','));
        let (right, all) = &mut counts[cells[2].parse::<usize>().unwrap()];
        (*right, *all) = (*right + cells[3].parse::<f64>().unwrap(), *all + 1.0);
    }
    let row = |(item, (right, all))| format!("{item},{:.2},{}\n", right / all, 2000 + item % 9);
    project.write(
        "a.csv",
        format!("item,solved,year\n{}", String::from_iter((0..).zip(counts).map(row))),
    );
    let report = project.run("");
    assert_eq!(report.leaks(), ["computed_from_answers repaired"]);
    assert!(report.val("logistic", "auc") < 0.6);
    project.cb("inspect --model out --output w.csv").expect(0);
    assert!(
        project.read("w.csv").contains("value_of_year")
            && !project.read("w.csv").contains("solved")
    );
    project.cb("predict --model out --input t.csv --output p.csv").expect(0);
    assert_eq!(
        project.run("--set data.items.trusted=solved").leaks(),
        ["computed_from_answers kept"]
    );
}

#[test]
fn a_prompt_shows_the_text_on_one_line_and_needs_no_encoder() {
    let (server, project) = mock_project(|_, _| None);
    let stem = |bird| format!("b{bird},\"Which is bird {bird}?\nA. {{{{ 1 + 1 }}}}\"\n");
    project.write("i.csv", format!("item,stem\n{}", String::from_iter((0..6).map(stem))));
    project
        .run("--set data.columns.item=bird --set data.items.path=i.csv --set data.items.text=stem");
    for request in server.take() {
        assert_contains(&prompt(&request), &["Its text is: Which is bird ", "? A. {{ 1 + 1 }}\n"]);
    }
}
