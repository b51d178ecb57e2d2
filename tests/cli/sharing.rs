//! A saved model and a report can be handed to someone else, and a received model is only data.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

const MODEL: &str = "out/models/m/fold-0-seed-0";

/// A query that joins a roster with birth dates, and a table of topics.
fn school(model: &str) -> Project {
    let project = Project::new();
    let answer = |row: usize| {
        format!("pupil{}@school.example,k{},{}\n", row / 10, row % 3, u8::from(row % 7 < 4))
    };
    let pupil = |id: usize| format!("pupil{id}@school.example,2011-05-{:02},{}\n", id + 1, id % 4);
    project.write("a.csv", "who,skill,ok\n".to_owned() + &String::from_iter((0..300).map(answer)));
    project.write("r.csv", "who,born,grade\n".to_owned() + &String::from_iter((0..30).map(pupil)));
    project.write("topics.csv", "skill,topic\nk0,add\nk1,add\nk2,carry\n");
    project.write(
        "e.toml",
        format!(
            "[set.data]\nformat = 'table'\npath = 'a.csv'\n\
             tables = {{ roster = 'r.csv', topics = 'topics.csv' }}\n\
             query = 'select answers.*, grade, topic from answers join roster using (who) \
                      join topics using (skill)'\n\
             columns = {{ learner = 'who', concept = 'skill', correct = 'ok', extra = ['grade'] }}\n\
             [[run]]\nname = 'm'\nset.model = {{ {model} }}"
        ),
    );
    project
}

fn contains(project: &Project, path: &str, text: &str) -> bool {
    Command::new("grep").args(["-rqF", text]).arg(project.path(path)).status().unwrap().success()
}

fn predict(project: &Project, flags: &str) -> Outcome {
    project.cb(&format!("predict --model {MODEL} --input a.csv --output p.csv {flags}"))
}

/// As on someone else's machine.
fn predict_elsewhere(project: &Project, flags: &str) -> Outcome {
    let arguments = format!("predict --model {MODEL} --input a.csv --output p.csv {flags}");
    project.cb_with(&arguments, &[("CB_CACHE_DIR", project.path("other").to_str().unwrap())])
}

/// Changes a JSON file of the model, and its hash in the manifest.
fn forge(project: &Project, name: &str, change: &dyn Fn(&mut Value)) {
    let file = format!("{MODEL}/{name}");
    let mut value = serde_json::from_str(&project.read(&file)).unwrap();
    change(&mut value);
    fs::remove_file(project.path(&file)).unwrap();
    project.write(&file, value.to_string());
    if name != "model.json" {
        let hash = blake3::hash(value.to_string().as_bytes()).to_string();
        forge(project, "model.json", &|manifest| manifest["files"][name] = json!(hash));
    }
}

#[test]
fn a_roster_stays_out_of_the_model_and_the_page_unless_it_is_asked_for() {
    let project = school("kind = 'logistic'");
    project.run("");
    for private in ["@school.example", "2011-05"] {
        assert!(
            !contains(&project, MODEL, private) && !contains(&project, "out/index.html", private)
        );
    }
    assert!(contains(&project, MODEL, "carry"));
    predict(&project, "").refused(&["`roster`", "--set data.tables.roster=FILE"]);
    predict(&project, "--set data.tables.roster=r.csv").expect(0);

    let supplied = project.read("p.csv");
    project.run("--set data.save_learner_data=true");
    predict_elsewhere(&project, "").expect(0);
    assert_eq!(project.read("p.csv"), supplied);
}

#[test]
fn no_report_holds_the_home_folder() {
    let project = Project::with_quiz(&["elo"]);
    let home = project.path("").display().to_string();
    let home = home.trim_end_matches('/');
    let arguments = format!("run {home}/e.toml --out out --set data.path={home}/quiz.csv");
    project.cb_with(&arguments, &[("HOME", home)]).expect(0);
    for file in ["index.html", "results.json", "results.csv", "table.md", "table.tex", "models"] {
        assert!(!contains(&project, &format!("out/{file}"), home), "{file}");
    }
}

#[test]
fn predicting_and_tracing_leave_no_history_in_the_cache() {
    let project = school("kind = 'logistic'");
    project.run("--set data.save_learner_data=true");
    project.write("new.csv", "who,skill,ok\nzoe.private,k0,1\nzoe.private,k1,0\n");
    project.write("new_roster.csv", "who,born,grade\nzoe.private,2012-01-01,2\n");
    let flags = format!("--model {MODEL} --input new.csv --set data.tables.roster=new_roster.csv");
    let before = project.cache_entries("artifacts");
    project.cb(&format!("predict {flags} --output p.csv")).expect(0);
    project.cb(&format!("trace {flags} --learner zoe.private --output t.csv")).expect(0);
    assert!(contains(&project, "p.csv", "zoe.private") && !contains(&project, "cache", "zoe"));
    assert_eq!(project.cache_entries("artifacts"), before);
}

#[test]
fn a_change_to_any_file_of_a_model_is_noticed() {
    let project = school("kind = 'logistic'");
    project.run("--set data.save_learner_data=true");
    for name in ["reading.json", "tables/1/0.csv", "weights"] {
        let file = project.path(format!("{MODEL}/{name}"));
        let original = fs::read(&file).unwrap();
        fs::remove_file(&file).unwrap();
        fs::write(&file, [&original[..], b"\n"].concat()).unwrap();
        predict(&project, "").refused(&[name, "missing or damaged"]);
        fs::write(&file, original).unwrap();
    }
    predict(&project, "").expect(0);
}

#[test]
fn a_received_model_reads_nothing_outside_its_folder() {
    let forged = |name, change: &dyn Fn(&Project, &mut Value)| {
        let project = school("kind = 'concept_mean'");
        project.run("--set data.save_learner_data=true");
        forge(&project, name, &|value| change(&project, value));
        predict_elsewhere(&project, "")
    };
    forged("reading.json", &|project, reading| {
        reading["query"]["tables"]["roster"] = json!(project.path("r.csv"));
    })
    .refused(&["outside its folder"]);
    forged("reading.json", &|project, reading| {
        let file = project.path("a.csv");
        reading["query"]["sql"] = json!(format!("select * from read_csv('{}')", file.display()));
    })
    .expect(2);
    forged("model.json", &|project, manifest| {
        let hash = blake3::hash(project.read("r.csv").as_bytes()).to_string();
        manifest["files"]["../../../../r.csv"] = json!(hash);
    })
    .refused(&["is not a file inside"]);
    forged("model.json", &|project, _| {
        let table = project.path(format!("{MODEL}/tables/0/0.csv"));
        fs::remove_file(&table).unwrap();
        symlink(project.path("r.csv"), table).unwrap();
    })
    .refused(&["is not a file inside"]);
}

#[test]
fn a_model_runs_code_only_if_it_was_trained_here_or_is_trusted() {
    let project = Project::new();
    project.write("a.csv", quiz(5, 1, true) + "u0,1,b1,b0|b1|b2,b0,train\n");
    let script = "test -s $CB_TRAIN && test -s $CB_INPUT || exit 1\n\
                  echo learner,position,p_correct > $CB_OUTPUT\n\
                  for l in u3 u4; do grep -q $l $CB_INPUT && echo $l,0,0.5 >> $CB_OUTPUT; done; true";
    project.write("model.sh", script);
    let run = "[[run]]\nname = 'm'\nset.model = { kind = 'command', predict = ['sh', 'model.sh'] }";
    project.write("e.toml", QUIZ.replace("quiz.csv", "a.csv") + run);
    project.run("");
    project.cb("data export e.toml --out rows").expect(0);
    project.write("a.csv", "who,step,bird,shown,picked\nu4,0,b1,b0|b1|b2,b0\n");
    assert!(!contains(&project, MODEL, "PAR1"));

    predict(&project, "").expect(0);
    predict_elsewhere(&project, "").refused(&["--trust-code"]);
    let without_rows = predict_elsewhere(&project, "--trust-code").expect(1);
    assert_contains(&without_rows.stderr, &["--training-rows"]);
    predict_elsewhere(&project, "--trust-code --training-rows rows").expect(0);

    forge(&project, "model.json", &|manifest| {
        manifest["model"]["predict"] = json!(["touch", project.path("ran")]);
    });
    predict(&project, "").refused(&["--trust-code"]);
    project
        .write("own.yaml", "data: { format: simulated }\nmodel: { kind: command, predict: [sh] }");
    project.write("base.yaml", "seeds: 0");
    let configs = "--base_config base.yaml --experiment_config own.yaml";
    project.cb(&format!("eval {configs} --model {MODEL}")).refused(&["--trust-code"]);
    assert!(!project.path("ran").exists());
}
