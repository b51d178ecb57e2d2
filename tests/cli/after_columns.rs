//! Columns that are recorded after the answer: how they are found, and `data.columns.after`.

use rand::RngExt;

use crate::support::*;

const HONEST: [&str; 6] = ["difficulty", "grade", "position", "question", "row_id", "noise"];
const LEAKY: [&str; 4] = ["attempts", "hints", "seconds", "action"];

/// Simulated answers with the columns of [`HONEST`] and [`LEAKY`]. Wrong answers are either much
/// faster or much slower than right ones. `effort` shows a learner's skill, whatever the answer.
fn answers() -> String {
    let mut rng = rng(11);
    let difficulties: Vec<f64> = (0..60).map(|_| rng.random_range(-2.5..2.5)).collect();
    let mut text =
        format!("who,skill,item,right,effort,{},{}\n", HONEST.join(","), LEAKY.join(","));
    for learner in 0..150 {
        let ability: f64 = rng.random_range(-2.0..2.0);
        for position in 0..20 {
            let item = rng.random_range(0..60);
            let (difficulty, effort) = (difficulties[item], 50.0 + 10.0 * ability);
            let logit = ability - difficulty + 0.1 * f64::from(position - 10);
            let right = rng.random_bool(1.0 / (1.0 + f64::exp(-logit)));
            let attempts = if right { 1 } else { rng.random_range(1..5) };
            let hints = u8::from(!right && rng.random_bool(0.35));
            let seconds =
                rng.random_range(0..20) + if right { 15 } else { 30 * rng.random_range(0..2) };
            let action = if right == rng.random_bool(0.92) { "next" } else { "retry" };
            text += &format!(
                "u{learner},s{},i{item},{},{effort},{difficulty},g{},{position},q{item},\
                 r{learner}_{position},{},{attempts},{hints},{seconds},{action}\n",
                item % 4,
                u8::from(right),
                ability.round(),
                rng.random::<f32>(),
            );
        }
    }
    text
}

fn project(columns: &str, runs: &str) -> Project {
    let project = Project::new();
    project.write("t.csv", answers());
    let columns = format!("learner = 'who', concept = 'skill', correct = 'right', {columns}");
    let data = format!("format = 'table', path = 't.csv', columns = {{ {columns} }}");
    project.write("e.toml", format!("set.data = {{ {data} }}\nset.train.epochs = 3\n{runs}"));
    project
}

#[test]
fn extra_columns_that_follow_the_answer_are_repaired_for_good() {
    let extra = format!("numeric = 'effort', extra = {:?}", [&HONEST[..], &LEAKY].concat());
    let project = project(&extra, &runs(&["logistic"]));
    for flags in ["", "--set data.columns.item=item"] {
        let report = project.run(flags);
        let leaks = report.json["data"]["leaks"].as_array().unwrap();
        assert_eq!(Vec::from_iter(leaks.iter().map(|leak| &leak["column"])), LEAKY);
        assert_contains(&report.outcome.stdout, &["No leak found", "`hints` is known only after"]);
        assert!(report.warnings() == "[]" && report.val("logistic", "auc") < 0.88);

        project.cb("predict --model out/models --input t.csv --output p.parquet").expect(0);
        let applied = read_predictions(&project.path("p.parquet"));
        assert!(report.predictions("logistic").iter().all(|row| applied.contains(row)));
    }

    // Ten learners are too few to show every leak again.
    let model = "--model out/models --set data.columns.item=item";
    let text = project.read("t.csv");
    project.write("t.csv", Vec::from_iter(text.lines().take(201)).join("\n"));
    let data = project.read("e.toml").lines().next().unwrap().replace("set.", "");
    project.write("eval.toml", data + "\nmodel.kind = 'logistic'");
    let outcome =
        project.cb(&format!("eval --experiment_config eval.toml {model} --out other")).expect(0);
    let leaks = project.report("other", outcome).leaks();
    assert_eq!(leaks.iter().filter(|leak| leak.ends_with("repaired")).count(), LEAKY.len());
}

#[test]
fn a_trusted_leak_is_kept_and_every_table_says_so() {
    let project = project("extra = 'attempts', trusted = 'attempts'", &runs(&["logistic", "elo"]));
    let report = project.run("");
    assert_eq!(report.leaks(), ["after_answer kept"]);
    assert!(report.val("logistic", "auc") > 0.87 && report.run("logistic")["rank"] == 1);
    let files =
        ["table.md", "table.tex", "index.html"].map(|file| project.read(&format!("out/{file}")));
    for text in files.iter().chain([&report.outcome.stdout]) {
        assert!(text.contains("Leak kept in data") && !text.contains("No leak found"), "{text}");
    }
    assert_contains(&project.read("out/results.csv"), &[",leak_kept,"]);

    project.write(
        "e.toml",
        project.read("e.toml") + "[[dataset]]\nname = 'a'\n[[dataset]]\nname = 'b'",
    );
    assert_contains(&project.cb("run e.toml --out both").expect(0).stdout, &["(leak kept)"]);
}

#[test]
fn after_columns_leak_nothing_and_are_remembered_by_saved_models() {
    let kinds = ["logistic", "forest", "xgboost", "mlp", "tracer"];
    let project = project("after = ['attempts', 'hints', 'seconds']", &runs(&kinds));
    let report = project.run("");
    assert_eq!(report.warnings(), "[]");
    project.write("without.csv", project.read("t.csv").replacen("hints", "other", 1));
    for kind in kinds {
        assert_eq!(report.run(kind)["audit"], "causal");
        // As `extra`, `attempts` alone would give more than 0.87.
        assert!(report.test(kind, "auc") < 0.8, "{kind}: {}", report.test(kind, "auc"));
        let model = report.run(kind)["models"][0].as_str().unwrap();
        let predict = |input: &str| {
            project.cb(&format!("predict --model out/{model} --input {input} --output p.parquet"))
        };
        predict("t.csv").expect(0);
        let all = read_predictions(&project.path("p.parquet"));
        let first = &report.predictions(kind)[5];
        let again = all.iter().find(|row| (&row.learner, row.position) == (&first.learner, 5));
        assert!((again.unwrap().p_correct - first.p_correct).abs() < 1e-5, "{kind}");
        predict("without.csv").refused(&["no column `hints`"]);
    }
}

#[test]
fn a_sweep_finds_the_after_column_that_informs_later_answers() {
    let sweep = "sweep.params.'data.columns.after' = ['noise', 'effort']\n";
    let report = project("item = 'item'", &(runs(&["logistic"]) + sweep)).run("");
    assert_contains(&report.run("logistic")["selected"].to_string(), &["effort"]);
}

#[test]
fn an_after_column_has_no_other_role_and_holds_numbers() {
    for (columns, problem) in [
        ("after = 'hints', extra = ['noise', 'Hints']", "`hints` is also given as `extra`"),
        ("after = 'seconds', time = 'seconds'", "`seconds` is also given as `time`"),
        ("after = 'right'", "`right` is also given as `correct`"),
        ("after = ['hints', 'hints']", "`hints` is listed twice"),
        ("after = 'action'", "`columns.after` takes numbers and flags"),
        ("after = 'hint'", "no column `hint`"),
    ] {
        project(columns, &runs(&["concept_mean"])).cb("run e.toml").refused(&[problem]);
    }
}

/// Predicts from one `after` column, in the row that is `lag` rows earlier.
const READS_AFTER_COLUMN: &str = r#"
import json, os
import pyarrow as pa, pyarrow.parquet as pq

params = json.loads(os.environ["CB_PARAMS"])
histories, out = {}, []
for row in pq.read_table(os.environ["CB_INPUT"]).to_pylist():
    values = histories.setdefault(row["learner"], [0])
    values.append(row["after_" + params["column"]])
    p = 0.5 - params["weight"] * (values[-1 - params["lag"]] > params["above"])
    out.append(dict(learner=row["learner"], position=row["position"], p_correct=p))
pq.write_table(pa.Table.from_pylist(out), os.environ["CB_OUTPUT"])
"#;

#[test]
#[ignore = "needs Python with pyarrow"]
fn a_program_that_reads_its_own_rows_after_column_fails_the_audit() {
    let programs = [
        ("previous", "column = 'hints', above = 0, lag = 1, weight = 0.3", "causal"),
        ("own", "column = 'hints', above = 0, lag = 0, weight = 0.3", "leaks"),
        ("slow", "column = 'seconds', above = 47, lag = 0, weight = 0.3", "leaks"),
        ("slight", "column = 'attempts', above = 1, lag = 0, weight = 1e-4", "leaks"),
    ];
    let runs = programs.map(|(name, params, _)| {
        let model = "kind = 'command', predict = ['python3', 'model.py']";
        format!("[[run]]\nname = '{name}'\nset.model = {{ {model}, params = {{ {params} }} }}\n")
    });
    let project = project("after = ['attempts', 'hints', 'seconds']", &runs.concat());
    project.write("model.py", READS_AFTER_COLUMN);
    let report = project.run_with_status("", 1);
    for (name, _, audit) in programs {
        assert_eq!(report.run(name)["audit"], audit, "{name}");
    }
    assert!(report.predictions("previous").iter().any(|row| row.p_correct < 0.5));
}
