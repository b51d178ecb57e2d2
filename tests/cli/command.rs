//! The `command` kind, which runs the user's program.

use std::fs;

use serde_json::json;

use crate::support::*;

/// An experiment whose program is a shell script, in a folder beside its own.
fn with_script(script: &str) -> Project {
    let project = Project::new();
    project.write("lab/quiz.csv", quiz(5, 1, true) + "u0,1,b1,b0|b1|b2,b0,train\n");
    project.write("code/model.sh", script);
    let model = "kind = 'command', predict = ['sh', '../code/model.sh']";
    project.write("lab/e.toml", format!("{QUIZ}\n[[run]]\nset.model = {{ {model} }}"));
    project
}

fn script_that_writes(rows: &str) -> String {
    format!("printf 'learner,position,p_correct\\n{rows}' > \"$CB_OUTPUT\"")
}

#[test]
fn invalid_predictions_are_an_error_that_names_the_rows() {
    for (script, problem) in [
        (
            script_that_writes("u9,0,0.5"),
            "1 row not in CB_INPUT: learner u9 at position 0; 1 row missing: learner u3",
        ),
        (script_that_writes("u3,0,0.5\\nu3,0,0.5"), "1 row given twice: learner u3 at position 0"),
        (
            script_that_writes("u3,0,nan"),
            "not a finite number from 0 to 1: learner u3 at position 0",
        ),
        (script_that_writes("u3,0,1.5"), "not a finite number from 0 to 1"),
        (
            script_that_writes("u3,0,0.5").replace("p_correct", "p_corect"),
            "CB_OUTPUT has no column `p_correct`",
        ),
        ("true".into(), "wrote nothing to CB_OUTPUT"),
        ("echo no such module >&2; exit 3".into(), "failed (exit status: 3)\n    no such module"),
        ("echo >> $0; exit".into(), "model.sh changed during this run"),
    ] {
        assert_contains(&with_script(&script).cb("run lab/e.toml").expect(1).stderr, &[problem]);
    }
    let project = with_script("");
    let run = |flag: &str| project.cb(&format!("run lab/e.toml --set model.{flag}"));
    run("predict=['no-such-program']").refused(&["cannot start `no-such-program`"]);
    run("predict=[]").refused(&["expected a program"]);
    run("files=['code/modl.sh']").refused(&["did you mean `model.sh`?"]);
}

#[test]
fn a_program_does_not_outlive_its_coordinator() {
    let project = with_script("sleep 1234 & wait");
    let mut coordinator =
        project.command("run lab/e.toml").stderr(std::process::Stdio::null()).spawn().unwrap();
    eventually("the program", || !project.processes("1234").is_empty());
    coordinator.kill().unwrap();
    coordinator.wait().unwrap();
    eventually("its end", || project.processes("1234").is_empty());
}

const RUNNING_MEAN: &str = r#"
import json, os, random
import pyarrow as pa, pyarrow.parquet as pq
from prior import PRIOR

params = json.loads(os.environ["CB_PARAMS"])
assert pq.read_metadata(os.environ["CB_TRAIN"]).num_rows == 360
seen, out = {}, []
for row in pq.read_table(os.environ["CB_INPUT"]).to_pylist():
    assert row["item"] is None and row["options"][row["key"]] == row["concept"]
    before = seen.get(row["learner"], (PRIOR * params["weight"], params["weight"]))
    after = seen[row["learner"]] = (before[0] + row["correct"], before[1] + 1)
    right, total = after if params.get("leak") else before
    p = random.random() if params.get("nondeterministic") else right / total
    p_options = [p if index == row["key"] else (1 - p) / 2 for index in range(3)]
    out.append(dict(learner=row["learner"], position=row["position"], p_correct=p, p_options=p_options))
pq.write_table(pa.Table.from_pylist(out[::-1]), os.environ["CB_OUTPUT"])
"#;

#[test]
#[ignore = "needs Python with pyarrow"]
fn a_causal_script_is_swept_ranked_and_saved_and_a_leaky_one_fails_the_audit() {
    let project = Project::with_quiz(&[]);
    project.write("mean.py", RUNNING_MEAN);
    project.write("prior.py", "PRIOR = 0.5");
    let run = |name: &str, params: &str| {
        format!(
            "[[run]]\nname = '{name}'\nset.model = {{ kind = 'command', predict = ['python3', \
             'mean.py'], files = ['prior.py'], params = {{ weight = 2, {params} }} }}\n"
        )
    };
    let sweep = "sweep.params.'model.params.weight' = [1e-6, 2]\nsweep.metric = 'log_loss'";
    let runs = [
        run("leaky", "leak = true"),
        run("nondeterministic", "nondeterministic = true"),
        run("causal", ""),
    ];
    project.write("e.toml", format!("{QUIZ}{}{sweep}", runs.concat()));

    let report = project.run_with_status("", 1);
    let audit_and_rank = |name| json!([report.run(name)["audit"], report.run(name)["rank"]]);
    assert_eq!(
        [audit_and_rank("leaky"), audit_and_rank("causal")],
        [json!(["leaks", null]), json!(["causal", 1])]
    );
    assert_contains(&report.run("leaky")["reason"].to_string(), &["its own answer"]);
    assert_contains(
        &report.run("nondeterministic")["reason"].to_string(),
        &["differently each time"],
    );
    assert_eq!(report.run("causal")["selected"], json!({"model.params.weight": 2}));
    for history in report.predictions("causal").chunk_by(|a, b| a.learner == b.learner) {
        let (last, earlier) = history.split_last().unwrap();
        let right = earlier.iter().filter(|row| row.correct).count() as f32;
        assert_eq!(last.p_correct, (right + 1.0) / (earlier.len() as f32 + 2.0));
        assert!(last.p_options.contains(&last.p_correct));
    }

    assert_eq!(project.run("--only causal").json["steps"]["ran"], 0);
    project.write("prior.py", "PRIOR = 0.25");
    let edited = project.run("--only causal");
    assert_eq!(edited.predictions("causal")[0].p_correct, 0.25);

    ["mean.py", "prior.py"]
        .into_iter()
        .for_each(|file| fs::remove_file(project.path(file)).unwrap());
    project.cb("predict --model out/models/causal --input quiz.csv --output new.parquet").expect(0);
    let applied = read_predictions(&project.path("new.parquet"));
    assert!(edited.predictions("causal").iter().all(|row| applied.contains(row)));
}

const PHOTOS: &str = r#"
import os
import numpy as np, pandas as pd

rows = pd.read_parquet(os.environ["CB_INPUT"])
shape = (len(rows), int(os.environ["CB_PHOTO_WIDTH"]))
photos = np.fromfile(os.environ["CB_INPUT_PHOTOS"], os.environ["CB_PHOTO_DTYPE"]).reshape(shape)
first = pd.Series(photos[:, 0].astype(float))[rows.has_photo]
assert first.std() > 0 and first.groupby(rows["item"]).nunique().max() == 1
rows.assign(p_correct=1 / (1 + np.exp(first))).fillna({"p_correct": 0.5}).to_parquet(os.environ["CB_OUTPUT"])
"#;

#[test]
#[ignore = "needs Python with scikit-learn"]
fn the_example_learns_from_the_features_and_photos_line_up_with_their_rows() {
    let project = Project::new();
    let example = repo_path("examples/sklearn/experiment.toml");
    let small = "--set data.rows=8000 --set data.learners=100 --set data.species=20";
    let report =
        project.report("out", project.cb(&format!("run {example} --out out {small}")).expect(0));
    assert!(
        report.run("scikit-learn")["audit"] == "causal" && report.test("scikit-learn", "auc") > 0.6
    );

    project.write("photos.py", PHOTOS);
    let model = "kind = 'command', predict = ['python3', 'photos.py'], photos = true";
    project.write(
        "e.toml",
        format!("set.data.format = 'simulated'\n[[run]]\nset.model = {{ {model} }}"),
    );
    assert_eq!(project.run(small).run("command")["audit"], "causal");
}
