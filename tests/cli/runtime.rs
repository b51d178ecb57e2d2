//! An exported model predicts what the table scored.

use std::collections::BTreeMap;
use std::fs;

use cb_runtime::{Model, Row};
use rand::RngExt;
use serde_json::{Map, Value, json};

use crate::side_information::{described_items, write_vectors};
use crate::stored::stored_experiments;
use crate::support::*;

const ITEMS: usize = 40;
/// Only test learners are asked the items and the concepts from these on.
const NEW_ITEM: usize = 34;
const NEW_CONCEPT: usize = 6;
/// Several windows of every `history` below.
const LENGTH: usize = 24;
const EVERY_CONTEXT: &str = "context = ['user', 'species', 'items', 'forgetting', 'text']";
const OF_THE_ANSWER: [&str; 6] = ["correct", "answer", "answered", "ms", "hints", "feedback"];

type Record = Map<String, Value>;

pub fn row(record: Value) -> Row {
    serde_json::from_value(record).unwrap()
}

/// Simulated answers with every column that a model can read. `ask` adds those of the question.
fn simulate(ask: impl Fn(usize, usize, bool, &mut rand_pcg::Pcg64) -> Value) -> Vec<Record> {
    let (mut rng, mut records) = (rng(11), Vec::new());
    for learner in 0..100 {
        let split = ["train", "train", "train", "val", "test"][learner % 5];
        let (skill, mut time) = (rng.random_range(-1.5..1.5), 1.7e9);
        for step in 0..LENGTH {
            let item = rng.random_range(0..if split == "test" { ITEMS } else { NEW_ITEM });
            let concept =
                if item < NEW_ITEM + 2 { item % NEW_CONCEPT } else { NEW_CONCEPT + item % 2 };
            let logit = skill + (item % 5) as f64 / 2.0 - 1.0 + step as f64 / 30.0;
            let correct = rng.random_bool(1.0 / (1.0 + f64::exp(-logit)));
            let ms = rng.random_range(1..40) * 1000;
            time += [45.0, 60.0, 4000.0, 90_000.0][rng.random_range(0..4)];
            let mut record = json!({
                "learner": format!("u{learner}"), "split": split, "item": item,
                "time": time, "answered": time + f64::from(ms / 1000), "quiz": step / 5 % 2,
                "feedback": rng.random_range(0..2), "ms": ms,
                "hints": rng.random_bool(0.8).then(|| rng.random_range(0..3)),
                "noise": rng.random_bool(0.9).then(|| rng.random_range(0..50)),
                "device": (["phone", "desk", if split == "test" { "watch" } else { "desk" }][step % 3]),
            });
            let record = record.as_object_mut().unwrap();
            record.append(ask(item, concept, correct, &mut rng).as_object_mut().unwrap());
            records.push(record.clone());
        }
    }
    records
}

fn binary() -> Vec<Record> {
    simulate(|item, concept, correct, _| {
        let mut concepts = vec![format!("k{concept}")];
        concepts.extend((item % 3 == 0).then(|| format!("k{}", item % 4)));
        json!({ "concept": concepts, "correct": u8::from(correct) })
    })
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(values) => Vec::from_iter(values.iter().map(cell)).join("|"),
        other => other.to_string(),
    }
}

fn vectors() -> Vec<Vec<f32>> {
    let mut rng = rng(5);
    let vector =
        |item| vec![(item % 5) as f32, rng.random_range(0.0..1.0), (item % 6) as f32 / 3.0];
    (0..ITEMS).map(vector).collect()
}

/// `roles` are columns under `cb`'s own names, `data` has more keys, and each model is `KIND, KEYS`.
fn project(records: &[Record], roles: &str, data: &str, models: &[&str]) -> Project {
    let project = Project::new();
    let line = |record: &Record| Vec::from_iter(record.values().map(cell)).join(",") + "\n";
    let header = Vec::from_iter(records[0].keys().cloned()).join(",");
    project.write("t.csv", header + "\n" + &String::from_iter(records.iter().map(line)));
    let item = |item| format!("{item},{},t{},k{}|k{}\n", item % 7, item % 3, item % 4, item % 9);
    project.write(
        "items.csv",
        "item,words,type,skills\n".to_owned() + &String::from_iter((0..ITEMS).map(item)),
    );
    let concept = |concept| format!("k{concept},{},unit{}\n", concept * 3 % 5, concept % 3);
    project.write(
        "concepts.csv",
        "concept,grade,unit\n".to_owned() + &String::from_iter((0..7).map(concept)),
    );
    write_vectors(&project, "v.npz", &vectors());

    let roles = ["learner", "split"].into_iter().chain(roles.split(' '));
    let columns = String::from_iter(roles.map(|role| format!("columns.{role} = '{role}'\n")));
    let run = |(index, model): (usize, &&str)| {
        let (kind, keys) = model.split_once(',').unwrap_or((model, ""));
        let keys = if keys.is_empty() { String::new() } else { format!(",{keys}") };
        format!("[[run]]\nname = '{kind}-{index}'\nset.model = {{ kind = '{kind}'{keys} }}\n")
    };
    let runs = String::from_iter(models.iter().enumerate().map(run));
    project.write(
        "e.toml",
        format!("[set.data]\nformat = 'table'\npath = 't.csv'\n{columns}{data}\n[set.train]\nepochs = 3\n{runs}"),
    );
    project
}

pub fn export(project: &Project, model: &str) -> Model {
    project.cb(&format!("export --model {model} --output m.cbm")).expect(0);
    Model::from_bytes(&fs::read(project.path("m.cbm")).unwrap()).unwrap()
}

/// Goes through each history, with the state saved and restored at every step.
#[track_caller]
fn assert_replays(model: &Model, records: &[Record], scored: &[Predicted], context: &str) {
    let by_row = BTreeMap::from_iter(scored.iter().map(|it| ((&*it.learner, it.position), it)));
    let mut compared = 0;
    for history in records.chunk_by(|a, b| a["learner"] == b["learner"]) {
        let name = cell(&history[0]["learner"]);
        if !scored.iter().any(|it| it.learner == name) {
            continue;
        }
        let mut state = model.learner().save();
        for (position, answer) in (0..).zip(history) {
            let mut learner = model.restore(&state).unwrap();
            if let Some(expected) = by_row.get(&(&*name, position)) {
                let mut question = answer.clone();
                question.retain(|column, _| !OF_THE_ANSWER.contains(&&**column));
                let actual = learner.predict_one(&row(question.into())).unwrap();
                let options = actual.p_options.as_deref().unwrap_or_default();
                let mut pairs = options
                    .iter()
                    .zip(&expected.p_options)
                    .chain([(&actual.p_correct, &expected.p_correct)]);
                assert!(
                    options.len() == expected.p_options.len()
                        && pairs.all(|(a, b)| (a - b).abs() < 1e-5),
                    "{context}: {actual:?} for {expected:?}"
                );
                compared += 1;
            }
            learner.observe(&row(answer.clone().into())).unwrap();
            state = learner.save();
        }
    }
    assert_eq!(compared, scored.len(), "{context}");
}

#[track_caller]
fn assert_every_run_replays(project: &Project, records: &[Record]) {
    let report = project.run("");
    for run in report.runs() {
        let name = run["name"].as_str().unwrap();
        let model = export(project, &format!("out/{}", cell(&run["models"][0])));
        assert_replays(&model, records, &report.predictions(name), name);
    }
}

#[test]
fn every_kind_that_ships_replays_binary_answers_with_every_column() {
    let settings = |kind| match kind {
        "dkt" | "tracer" => format!("{kind}, history = 7"),
        "forest" | "logistic" | "mlp" | "xgboost" => format!("{kind}, {EVERY_CONTEXT}"),
        _ => kind.to_owned(),
    };
    let models = Vec::from_iter(cb_runtime::kinds::names().into_iter().map(settings));
    let data = "multi_concept = 'shared'
        columns.after = 'hints'
        columns.duration = 'ms'
        columns.extra = ['noise', 'device']
        items = { path = 'items.csv', extra = ['words', 'type'], vectors = 'v.npz' }
        concepts = { path = 'concepts.csv', extra = ['grade', 'unit'] }";
    let (records, roles) = (binary(), "concept item correct time quiz feedback");
    let project =
        project(&records, roles, data, &Vec::from_iter(models.iter().map(String::as_str)));
    assert_every_run_replays(&project, &records);
}

#[test]
fn options_that_belong_to_a_question_are_replayed() {
    let records = simulate(|item, concept, correct, rng| {
        let options = &["A", "B", "C", "D"][..3 + item % 2];
        let pick = (item + if correct { 0 } else { rng.random_range(1..3) }) % 3;
        json!({ "concept": format!("k{concept}"), "options": options, "key": options[item % 3], "answer": options[pick] })
    });
    let models = [
        "tracer, history = 6",
        "tracer, history = 2, without = ['memory', 'confusions', 'trees']",
        "tracer, without = ['states', 'items', 'population']",
        "mlp",
        "xgboost",
        "dkt",
    ];
    let project = project(&records, "concept item options key answer", "", &models);
    assert_every_run_replays(&project, &records);
}

#[test]
fn options_that_are_concepts_are_replayed_with_a_taxonomy_and_images() {
    let images = vectors();
    let records = simulate(|item, concept, correct, rng| {
        let first = concept + rng.random_range(0..2);
        let options =
            [format!("k{first}"), format!("k{}", (first + 2) % 6 + 8), "None of the above".into()];
        let key = if first == concept { 0 } else { 2 };
        let answer = &options[(key + if correct { 0 } else { rng.random_range(1..3) }) % 3];
        json!({ "concept": format!("k{concept}"), "options": options, "answer": answer, "image_features": images.get(item).filter(|_| item < ITEMS - 1) })
    });
    let models = [
        "tracer, history = 9",
        "mlp, context = ['user', 'image']",
        "forest, context = ['species', 'image']",
    ];
    let data = "taxonomy = 'taxa.csv'\nimage_features = 'images.npz'";
    let project = project(&records, "concept item options answer", data, &models);
    write_vectors(&project, "images.npz", &images[..ITEMS - 1]);
    let taxon = |code| format!("k{code},Genus{} s{code},Family{}\n", code % 4, code % 2);
    project.write(
        "taxa.csv",
        "species_code,scientific_name,family\n".to_owned() + &String::from_iter((0..12).map(taxon)),
    );
    assert_every_run_replays(&project, &records);
}

#[test]
fn times_of_answers_become_the_times_that_training_had() {
    let (records, model) = (binary(), "logistic, context = ['user', 'forgetting']");
    for (roles, data) in
        [("answered", ""), ("time answered", ""), ("answered", "columns.duration = 'ms'")]
    {
        let project = project(&records, &format!("concept correct {roles}"), data, &[model]);
        assert_every_run_replays(&project, &records);
    }
}

#[test]
fn a_model_is_exported_with_the_window_that_it_was_scored_with() {
    let records = binary();
    let project =
        project(&records, "concept correct", "[set.eval]\nhistory = 15", &["dkt, history = 3"]);
    assert_every_run_replays(&project, &records);
}

#[test]
fn flags_and_missing_categories_may_be_spelt_otherwise_than_in_training() {
    let with_phone = |spellings: [Value; 3]| {
        let mut records = binary();
        for (index, record) in records.iter_mut().enumerate() {
            record.insert("phone".into(), spellings[index % 3].clone());
        }
        records
    };
    let [trained, given] =
        [["True", "FALSE", "NA"].map(Value::from), [json!(true), json!(false), json!(null)]]
            .map(with_phone);
    let [project, other] = [&trained, &given].map(|records| {
        project(records, "concept correct", "columns.extra = 'phone'", &["logistic"])
    });
    let scored = project.run("").predictions("logistic-0");
    assert_replays(&export(&project, "out"), &given, &scored, "runtime");

    project.write("given.csv", other.read("t.csv"));
    let [trained, given] = ["t", "given"].map(|name| {
        project.cb(&format!("predict --model out --input {name}.csv --output p.parquet")).expect(0);
        read_predictions(&project.path("p.parquet"))
    });
    assert_eq!(trained, given);
}

#[test]
fn a_model_file_has_no_values_of_a_column_that_it_does_not_read() {
    let project =
        project(&binary(), "concept correct", "columns.extra = 'device'", &["elo", "logistic"]);
    project.run("");
    for (run, reads) in [("elo-0", false), ("logistic-1", true)] {
        export(&project, &format!("out/models/{run}"));
        let bytes = fs::read(project.path("m.cbm")).unwrap();
        assert_eq!(String::from_utf8_lossy(&bytes).contains("phone"), reads);
    }
}

#[test]
fn numbers_joined_as_in_a_sequence_file_are_a_set() {
    let project = Project::new();
    project.write("t.txt", "3\n1,2_1,2\n1,0,1\n".repeat(20));
    project.write(
        "e.toml",
        format!("set.data = {{ format = 'sequences', path = 't.txt' }}\n{}", runs(&["elo"])),
    );
    project.run("");
    let learner = export(&project, "out").learner();
    let predict = |concept| learner.predict_one(&row(json!({ "concept": concept }))).unwrap();
    assert_eq!(predict(json!("2_1")), predict(json!([1, 2])));
    assert!(!predict(json!("2_1")).unseen_concept);
}

#[test]
fn a_q_matrix_gives_the_concepts() {
    let mut records = binary();
    records.iter_mut().for_each(|record| drop(record.remove("concept")));
    let data = "items = { path = 'items.csv', concept = 'skills' }";
    assert_every_run_replays(
        &project(&records, "item correct", data, &["pfa", "tracer"]),
        &records,
    );
}

/// The rows of a CSV file as text, with the roles of `columns` under `cb`'s own names.
fn read_records(project: &Project, file: &str, columns: &Value) -> Vec<Record> {
    let mut reader = csv::Reader::from_path(project.path(file)).unwrap();
    let renamed = |record: csv::Result<BTreeMap<String, String>>| {
        let record = record.unwrap();
        let roles = columns.as_object().into_iter().flatten();
        let roles = roles.filter_map(|(role, name)| Some((role, record.get(name.as_str()?)?)));
        record.iter().chain(roles).map(|(name, text)| (name.clone(), json!(text))).collect()
    };
    reader.deserialize().map(renamed).collect()
}

#[test]
fn models_of_the_first_release_are_exported_and_predict_what_they_did() {
    let project = stored_experiments();
    for dataset in ["binary", "choice"] {
        let out = format!("{dataset}/out");
        let report = project.report(&out, project.cb("--version"));
        let ships =
            |run: &&Value| cb_runtime::kinds::names().iter().any(|&kind| run["kind"] == kind);
        for run in report.runs().iter().filter(ships) {
            let (name, folder) =
                (run["name"].as_str().unwrap(), format!("{out}/{}", cell(&run["models"][0])));
            let reading: Value =
                serde_json::from_str(&project.read(&format!("{folder}/reading.json"))).unwrap();
            let records =
                read_records(&project, &format!("{dataset}/test.csv"), &reading["columns"]);
            assert_replays(&export(&project, &folder), &records, &report.predictions(name), name);
        }
    }
}

const READS_TEXT: &str = "[[run]]\nname = 'text'\nset.model = { kind = 'logistic', context = ['user', 'species', 'text'] }\n";

#[test]
fn the_caller_gives_the_vector_of_a_new_item() {
    let project = described_items("vectors = 'v.npz'", READS_TEXT);
    let scored = project.run("").predictions("text");
    let model = export(&project, "out/models/text");
    assert_replays(
        &model,
        &read_records(&project, "t.csv", &Value::Null),
        &scored,
        "saved vectors",
    );

    let new = |value: f32| {
        Row::new().with("concept", "k0").with("item", "new").with("vector", [value; 8])
    };
    let predictions = model.learner().predict(&[new(2.0), new(-2.0)]).unwrap();
    assert!(predictions[0].p_correct > 0.6 && predictions[1].p_correct < 0.4, "{predictions:?}");
    assert!(predictions[0].unseen_item && !predictions[0].unseen_concept);
    let error = model.learner().predict(&[new(0.0).with("vector", [1.0])]).unwrap_err();
    assert_eq!(error.to_string(), "question 0: `vector`: expected 8 numbers, found 1");
}

#[test]
#[ignore = "needs the Hub"]
fn the_texts_of_items_that_training_never_saw_are_exported() {
    let project = described_items("path = 'items.csv', text = 'stem'", READS_TEXT);
    let scored = project.run("").predictions("text");
    let model = export(&project, "out/models/text");
    assert_replays(&model, &read_records(&project, "t.csv", &Value::Null), &scored, "texts");
}

#[test]
fn export_refuses_another_kind_and_names_those_that_work() {
    let project = Project::with_quiz(&["concept_mean", "elo"]);
    project.run("");
    project.cb("export --model out/models/concept-mean --output m.cbm").refused(&[
        "`concept_mean` model cannot be exported",
        "`elo`",
        "`tracer`",
    ]);
    project.cb("export --model out/models/elo --output quiz.csv").refused(&["must end in .cbm"]);
    assert!(!project.path("m.cbm").exists());

    let stdout = project.cb("export --model out/models/elo --output a.cbm").expect(0).stdout;
    assert_contains(&stdout, &["A question has: concept\n", "An answer also has: correct"]);
    export(&project, "out/models/elo");
    assert_eq!(fs::read(project.path("a.cbm")).unwrap(), fs::read(project.path("m.cbm")).unwrap());
}
