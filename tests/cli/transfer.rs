//! Saved models as rows, warm starts and refits.

use rand::RngExt;
use serde_json::{Value, json};

use crate::models::trained_kinds;
use crate::support::*;
use crate::torch::gru_project;

const ITEMS_AND_TIMES: &str = "--set data.columns.item=bird --set data.columns.time=step";

/// The quiz with a new bird that sorts before the others, so that every id changes.
fn with_new_bird(project: &Project) {
    let rows = String::from_iter((15..18).map(|step| format!("u0,{step},a,a|b0|b1,a,train\n")));
    project.write("quiz.csv", project.read("quiz.csv") + &rows);
}

fn largest_difference(first: &[Predicted], second: &[Predicted]) -> f32 {
    first.iter().zip(second).map(|(a, b)| (a.p_correct - b.p_correct).abs()).fold(0.0, f32::max)
}

#[test]
fn a_saved_model_is_a_row_unless_it_was_trained_on_the_test_learners() {
    let project = Project::with_quiz(&["dkt"]);
    let trained = project.report("first", project.cb("run e.toml --out first").expect(0));
    project.write(
        "e.toml",
        format!("{QUIZ}{}[[run]]\nname = 'old'\nset.model.saved = 'first'", runs(&["elo"])),
    );
    let report = project.run("--set seeds=[3,4]");
    assert_eq!(
        (report.ran("fit"), report.predictions("old")),
        (vec!["elo"], trained.predictions("dkt"))
    );
    let old = report.run("old");
    assert_eq!(
        (&old["kind"], &old["audit"], &old["models"]),
        (&json!("dkt"), &json!("causal"), &json!([]))
    );
    assert_eq!(old["cost"]["parameters"], trained.run("dkt")["cost"]["parameters"]);
    assert_contains(&project.read("out/table.tex"), &["old (saved model) &"]);
    project.cb("run e.toml --only old --set model.width=8").refused(&["has 64"]);

    let rotated = project.run_with_status("--set data.rotate=true", 1);
    assert_eq!(
        (&rotated.run("old")["audit"], &rotated.run("old")["rank"]),
        (&json!("leaks"), &Value::Null)
    );
    assert_contains(&rotated.outcome.stdout, &["24 test learners have the names"]);
    // Other people with the same names.
    project.write("quiz.csv", quiz(40, 25, false));
    assert_eq!(project.run("--set data.rotate=true").run("old")["audit"], "causal");
}

#[test]
fn a_saved_model_that_knows_the_held_out_items_or_dates_is_marked() {
    let project = Project::new();
    let write_answers = |prefix: &str| {
        let mut rng = rng(3);
        let row = |n: usize| {
            let (learner, item, ok) = (n / 20, rng.random_range(0..40), rng.random_range(0..2));
            format!("{prefix}{learner},k{},q{item},2024-01-{:02},{ok}\n", item % 4, 1 + n % 20)
        };
        project.write("t.csv", "l,c,i,t,ok\n".to_owned() + &String::from_iter((0..1200).map(row)));
    };
    let data = "set.data = { format = 'table', path = 't.csv', columns = { learner = 'l', \
                concept = 'c', item = 'i', time = 't', correct = 'ok' } }\n";
    write_answers("old");
    project.write("e.toml", format!("{data}{}", runs(&["elo"])));
    project.cb("run e.toml --out all").expect(0);
    project.cb("run e.toml --out some --set data.split=item").expect(0);

    write_answers("new");
    let saved = |name| format!("[[run]]\nname = '{name}'\nset.model.saved = '{name}'\n");
    project.write("e.toml", format!("{data}{}{}", saved("all"), saved("some")));
    let report = project.run_with_status("--set data.split=item", 1);
    assert_eq!(["all", "some"].map(|name| report.run(name)["audit"].clone()), ["leaks", "causal"]);
    assert_contains(&report.outcome.stdout, &["items that the test rows hold out"]);
    let by_date = project.run("--set data.split=date").json["data"]["warnings"].to_string();
    assert_contains(&by_date, &["all: the saved model was trained on answers later"]);
}

#[test]
fn every_network_starts_from_a_saved_one_by_the_names_of_concepts_and_items() {
    let others = [
        "bkt",
        "elo",
        "pfa",
        "irt",
        "best_lr",
        "das3h",
        "fsrs",
        "logistic",
        "forest",
        "xgboost",
        "concept_mean",
        "confusion_prior",
    ];
    let mut kinds = trained_kinds();
    kinds.retain(|kind| !others.contains(&&**kind) && !kind.starts_with("lm_"));
    let project = Project::with_quiz(&Vec::from_iter(kinds.iter().map(String::as_str)));
    project.edit(
        "e.toml",
        "kind = \"tracer\"",
        "kind = 'tracer'\nset.model.without = ['trees', 'simple']",
    );
    let flags = format!("{ITEMS_AND_TIMES} --set train.lr=0.03 --set train.epochs=5");
    let first =
        project.report("first", project.cb(&format!("run e.toml --out first {flags}")).expect(0));

    let run = |kind: &String| {
        format!(
            "[[run]]\nname = '{kind}'\nset.train.init = 'first/{}'\n",
            first.run(kind)["models"][0].as_str().unwrap()
        )
    };
    project.write("e.toml", format!("{QUIZ}{}", String::from_iter(kinds.iter().map(run))));
    let flags = format!("{ITEMS_AND_TIMES} --set train.lr=1e-9 --set train.epochs=1");
    // These read statistics or counts of the training data, which new rows change.
    let with_statistics = ["tracer", "mlp", "dimkt", "lpkt"];
    let same = project.run(&format!("{flags} --only {}", with_statistics.join(" --only ")));
    for kind in with_statistics {
        assert!(
            largest_difference(&first.predictions(kind), &same.predictions(kind)) < 1e-4,
            "{kind}"
        );
    }

    with_new_bird(&project);
    let tuned = project.run(&flags);
    for kind in &kinds {
        let tolerance = if with_statistics.contains(&&**kind) { 0.15 } else { 1e-4 };
        let difference = largest_difference(&first.predictions(kind), &tuned.predictions(kind));
        assert!(
            difference < tolerance && tuned.run(kind)["audit"] == "causal",
            "{kind}: {difference}"
        );
    }
    assert_contains(&project.read("out/table.tex"), &["(fine-tuned)"]);
    project.cb("run e.toml --only dkt --set model.width=8").refused(&["model.width", "has 64"]);
    project.cb("run e.toml --only dkt --set model.kind=elo").refused(&["is of kind `dkt`"]);
}

#[test]
#[ignore = "needs PyTorch"]
fn a_module_starts_from_a_saved_one_however_it_lays_out_its_answers() {
    for index in [
        "2 * batch.concept + batch.correct",
        "batch.concept + len(self.questions.weight) * batch.correct",
    ] {
        let project = gru_project(&[("2 * batch.concept + batch.correct", index)]);
        let first = project.report("first", project.cb("run e.toml --out first").expect(0));
        let name = first.runs()[0]["name"].as_str().unwrap();
        with_new_bird(&project);
        let tuned =
            project.run("--set train.init=first --set train.lr=1e-9 --set eval.history=400");
        assert!(largest_difference(&first.predictions(name), &tuned.predictions(name)) < 1e-4);
        let cost = &tuned.run(name)["cost"];
        assert!(cost["parameters"].as_u64() > first.run(name)["cost"]["parameters"].as_u64());
        assert!(
            cost["fit_cpu_seconds"].as_f64() > Some(0.0)
                && cost["predict_microseconds"].as_f64() > Some(0.0)
        );
    }
}

#[test]
fn a_refit_trains_on_all_rows_with_the_choices_of_the_scored_model() {
    let kinds = ["elo", "logistic", "xgboost", "dkt", "tracer"];
    let project = Project::with_quiz(&kinds);
    let flags = "--set train.epochs=30 --set train.lr=0.05";
    let plain = project.run(flags).reproducible_parts();
    project.write("e.toml", format!("refit = true\n{}", project.read("e.toml")));
    let report = project.run(flags);
    assert_eq!(report.reproducible_parts(), plain);
    for kind in kinds {
        assert_eq!(report.run(kind)["final_model"], format!("models/{kind}/final"));
        let read = |file: &str| -> Value {
            serde_json::from_str(&project.read(&format!("out/models/{kind}/{file}"))).unwrap()
        };
        assert_eq!(read("final/model.json")["training"]["rows"], 600);
        assert_eq!(read("final/fit.json")["choices"], read("fold-0-seed-0/fit.json")["choices"]);
        project
            .cb(&format!("predict --model out/models/{kind}/final --input quiz.csv --output p.csv"))
            .expect(0);
    }
    assert!(report.run("dkt")["curve"]["val_loss"].as_array().unwrap().len() < 30);
}
