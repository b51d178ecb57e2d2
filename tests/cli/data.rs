//! Reading tables, sequence files and simulated data.

use std::io::Write;
use std::sync::Arc;

use arrow_array::builder::{LargeListBuilder, StringViewBuilder};
use arrow_array::types::Int8Type;
use arrow_array::{ArrayRef, DictionaryArray, Float64Array, RecordBatch};
use rand::seq::SliceRandom;
use serde_json::json;

use crate::support::*;

const KINDS: [&str; 2] = ["confusion_prior", "elo"];

fn cells(text: &str) -> Vec<Vec<&str>> {
    text.lines().skip(1).map(|line| line.split(',').collect()).collect()
}

fn as_json_lines(text: &str) -> Vec<u8> {
    let object = |row: &Vec<&str>| {
        let (step, shown) = (row[1].parse::<i64>().unwrap(), row[3].split('|').collect::<Vec<_>>());
        format!(
            "{}\n",
            json!({"who": row[0], "step": step, "bird": row[2], "shown": shown, "picked": row[4], "part": row[5]})
        )
    };
    cells(text).iter().map(object).collect::<String>().into()
}

fn as_parquet(text: &str) -> Vec<u8> {
    let rows = cells(text);
    let texts = |at: usize| -> ArrayRef {
        Arc::new(rows.iter().map(|row| row[at]).collect::<DictionaryArray<Int8Type>>())
    };
    let mut shown = LargeListBuilder::new(StringViewBuilder::new());
    rows.iter().for_each(|row| shown.append_value(row[3].split('|').map(Some)));
    let steps = Float64Array::from_iter_values(rows.iter().map(|row| row[1].parse().unwrap()));
    let columns: [(&str, ArrayRef); 6] = [
        ("who", texts(0)),
        ("step", Arc::new(steps)),
        ("bird", texts(2)),
        ("shown", Arc::new(shown.finish())),
        ("picked", texts(4)),
        ("part", texts(5)),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer =
        parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn the_same_answers_give_the_same_splits_however_the_file_is_written() {
    let project = Project::with_quiz(&KINDS);
    project.run("");
    let clean = project.read("quiz.csv");
    let mut shuffled: Vec<&str> = clean.lines().collect();
    shuffled[1..].shuffle(&mut rng(1));
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(clean.as_bytes()).unwrap();

    let variants: [(&str, Vec<u8>); 7] = [
        ("TSV", clean.replace(',', "\t").into()),
        ("Excel", format!("\u{feff}{}", clean.replace(',', ";").replace('\n', "\r\n")).into()),
        (
            "titled",
            format!("Quiz results\n\n{}\n,,,,,\n", clean.replacen("who,step", "WHO, Step ", 1))
                .into(),
        ),
        ("UTF-16", format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("gzip", gzip.finish().unwrap()),
        ("JSON Lines", as_json_lines(&clean)),
        ("parquet", as_parquet(&clean)),
    ];
    for (name, content) in variants {
        project.write("quiz.csv", content);
        assert_eq!(
            project.run("").json["steps"]["ran"],
            1,
            "{name}: only reading should be repeated"
        );
    }
    // Moving rows changes `row` in the prediction files, and nothing else.
    let expected = project.run("").json["data"]["hashes"].clone();
    project.write("quiz.csv", shuffled.join("\n"));
    let report = project.run("");
    assert_eq!(report.json["data"]["hashes"], expected);
    assert!(["fit", "predict", "audit"].iter().all(|step| report.ran(step).is_empty()));
}

#[test]
fn a_bad_cell_is_reported_with_its_file_line_and_column() {
    let project = Project::with_quiz(&["random"]);
    let clean = project.read("quiz.csv");
    for (line, parts) in [
        (
            "u0,99,b1,b1|b2,b7,train",
            &["quiz.csv, line 602, column `picked`", "`b7` is not among"][..],
        ),
        ("u0,99,b1,b2|b3,b2,train", &["line 602, column `bird`", "None of the Above"]),
        ("u0,soon,b1,b1|b2,b1,train", &["column `step`", "`soon`"]),
        (",99,b1,b1|b2,b1,train", &["column `who`", "empty"]),
        ("u0,99,b1,b1|b2,b1,exam", &["column `part`", "`exam`"]),
        ("u0,99,b1", &["line 602", "3 cells"]),
    ] {
        project.write("quiz.csv", format!("{clean}{line}\n"));
        project.cb("run e.toml").refused(parts);
    }
    project.write("quiz.csv", clean.replacen("picked", "pickd", 1));
    project.cb("run e.toml").refused(&["no column `picked`", "did you mean `pickd`"]);
    project.write("quiz.csv", "who,step,bird,shown,picked,part\n");
    project.cb("run e.toml").refused(&["holds no answers"]);
}

/// An experiment on `t.csv`, whose last column is the split.
fn table(columns: &str, kinds: &[&str], rows: &str) -> Project {
    let project = Project::new();
    project.write("t.csv", rows);
    let data = format!(
        "format = 'table', path = 't.csv', columns = {{ learner = 'l', concept = 'c', split = 's', {columns} }}"
    );
    project.write("e.toml", format!("set.data = {{ {data} }}\n{}", runs(kinds)));
    project
}

#[test]
fn the_key_is_none_of_the_above_where_the_concept_is_not_listed() {
    let rows = "l,c,o,a,s\n1,x,x|y,x,train\n2,x,x|y,y,val\n\
                3,x,y|z|none of the above,None of the Above,test\n3,x,x|y|None of the Above,y,test\n";
    let project = table("options = 'o', answer = 'a'", &["always_correct"], rows);
    let found = project.run("").predictions("always_correct");
    assert_eq!((found[0].correct, &found[0].p_options[..]), (true, &[0.0, 0.0, 1.0][..]));
    assert_eq!((found[1].correct, &found[1].p_options[..]), (false, &[1.0, 0.0, 0.0][..]));
}

#[test]
fn lettered_options_belong_to_their_question() {
    // Learners pick B on q1 and C on q2. With one added to each count, that is 3 of 5.
    let rows = "l,c,i,k,a,s\n1,m,q1,A,B,train\n1,m,q2,A,C,train\n2,m,q1,A,B,train\n2,m,q2,A,C,train\n\
                3,m,q1,A,A,val\n4,m,q1,A,A,test\n4,m,q2,A,C,test\n";
    let project = table("item = 'i', key = 'k', answer = 'a'", &["confusion_prior"], rows);
    let found = project.run("").predictions("confusion_prior");
    assert_eq!(found[0].p_options, [0.2, 0.6, 0.2]);
    assert_eq!(found[1].p_options, [0.2, 0.2, 0.6]);
}

#[test]
fn a_question_with_several_concepts_is_scored_once() {
    let rows = "l,o,i,c,r,s\n1,0,q,a|b,1,train\n1,1,p,a,0,train\n2,0,q,a,1,val\n3,0,q,b,1,test\n3,0,q,a,1,test\n";
    let project = table("order = 'o', item = 'i', correct = 'r'", &["concept_mean"], rows);
    let report = project.run("");
    assert_eq!(
        report.predictions("concept_mean").iter().map(|row| row.p_correct).collect::<Vec<_>>(),
        [1.0]
    );
    assert_contains(&report.notes(), &["1 row lists a further concept"]);
}

#[test]
fn a_correct_column_that_contradicts_the_pick_is_reported() {
    let rows = "l,c,a,r,s\n1,x,x,1,train\n2,y,y,1,val\n3,x,y,1,test\n";
    let project = table("answer = 'a', correct = 'r'", &["random"], rows);
    assert_contains(&project.run("").warnings(), &["in 1 row `correct` contradicts"]);
    project.cb("run e.toml --set data.columns.extra=r").refused(&["`r` is the answer itself"]);
}

#[test]
fn the_sequence_formats_agree() {
    let project = Project::new();
    project.write(
        "e.toml",
        format!(
            "set.data = {{ format = 'sequences', train = 'a', val = 'b', test = 'c' }}\n{}",
            runs(&["concept_mean"])
        ),
    );
    let histories =
        [("a", 11, "1,2,2,1,3", "1,0,1,1,0"), ("b", 12, "2,3", "1,0"), ("c", 13, "2,1,9", "0,1,1")];
    let layouts: [fn(i32, &str, &str) -> String; 4] = [
        |_, concepts, results| {
            format!("{}\n{concepts},\n{results},\n", concepts.split(',').count())
        },
        |id, concepts, results| format!("0,{id}\n{concepts}\n{concepts}\n{results}\n"),
        |id, concepts, results| {
            format!("fold,uid,concepts,responses\n0,{id},\"{concepts}\",\"{results}\"\n")
        },
        |id, concepts, results| {
            format!("uid,concepts,responses\n{id},\"{concepts},-1,-1\",\"{results},-1,-1\"\n")
        },
    ];
    for (layout, learner) in layouts.into_iter().zip(["test-0", "13", "13", "13"]) {
        histories.iter().for_each(|(file, id, concepts, results)| {
            project.write(file, layout(*id, concepts, results))
        });
        let found = project.run("").predictions("concept_mean");
        assert_eq!(found.iter().map(|row| row.p_correct).collect::<Vec<_>>(), [0.5, 1.0, 0.6]);
        assert_eq!(found[0].learner, learner);
    }
    project.write("c", "3\n2,1,9\n0,1\n");
    project.cb("run e.toml").refused(&["c, line 3", "2 values after a line of 3"]);
}

#[test]
fn simulated_data_is_seeded_and_stays_simulated_when_read_back() {
    let project = Project::new();
    let size = "--rows 2000 --learners 30 --species 20";
    project.cb(&format!("data simulate --out a {size}")).expect(0);
    project.cb(&format!("data simulate --out a {size}")).refused(&["not an empty folder"]);
    project.cb(&format!("data simulate --out other {size} --seed 1")).expect(0);
    std::fs::remove_dir_all(project.path("cache")).unwrap();
    project.cb(&format!("data simulate --out b {size}")).expect(0);
    let bytes = |folder: &str, file: &str| std::fs::read(project.path(folder).join(file)).unwrap();
    for file in ["participant_data/test.parquet", "image_features/chunk_0.npz", "taxonomy.csv"] {
        assert!(
            bytes("a", file) == bytes("b", file) && bytes("a", file) != bytes("other", file),
            "{file}"
        );
    }

    project.write(
        "e.toml",
        format!("set.data = {{ format = 'cleverbirds', path = 'a' }}\n{}", runs(&["oracle"])),
    );
    assert_contains(&project.cb("data prepare e.toml").expect(0).stdout, &["simulated", "train"]);
    let report = project.run("");
    assert!(report.ran("prepare").is_empty());
    assert_eq!(
        (&report.json["data"]["simulated"], report.rows().iter().sum()),
        (&json!(true), 2000_u64)
    );
}

#[test]
fn describe_counts_the_training_rows() {
    let rows = "l,c,o,a,s\n1,x,x|y,y,train\n1,x,x|y,x,train\n1,y,x|y,y,train\n2,x,x|y,y,train\n3,x,x|y,x,val\n4,y,x|y,x,test\n";
    let shown = table("options = 'o', answer = 'a'", &["random"], rows)
        .cb("data describe e.toml")
        .expect(0)
        .stdout;
    let shown = shown.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_contains(
        &shown,
        &[
            "train 4 answers from 2 learners",
            "2 concepts",
            "accuracy 0.500",
            "1 0.333 of 3 answers 2 1.000 of 1 answer",
        ],
    );
    assert!(shown.ends_with("2 of 3 x taken for y"), "{shown}");
}
