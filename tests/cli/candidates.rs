//! `cb predict --candidates` and `eval.observed`.

use rand::RngExt;

use crate::models::trained_kinds;
use crate::support::*;

const HEADER: &str = "who,at,session,skill,photo,shown";
const ANSWER_HEADER: &str = "picked,ok,seconds";
const COMMON_COLUMNS: &str = "learner = 'who', time = 'at', quiz = 'session', concept = 'skill', \
                              item = 'photo', after = 'seconds'";
const CHOICES: &str = "options = 'shown', answer = 'picked'";

/// A simulated question without its learner, and an answer to it.
fn question(step: usize, has_sets: bool, rng: &mut impl RngExt) -> [String; 2] {
    let (skill, is_right) = (rng.random_range(0..6), rng.random_bool(0.6));
    let second = if has_sets && skill % 2 == 0 { format!("|s{}", skill + 1) } else { "".into() };
    let (photo, other) = (3 * skill + rng.random_range(0..3), (skill + rng.random_range(1..6)) % 6);
    let picked = if is_right { skill } else { other };
    [
        format!("{},{},s{skill}{second},p{photo},s{other}|s{skill}", 100 * step * step, step / 4),
        format!("s{picked},{},{}", u8::from(is_right), rng.random_range(1..60)),
    ]
}

/// An experiment with short windows on 30 simulated learners, who give 12 answers each.
fn project(kinds: &[&str], answer_columns: &str, settings: &str) -> Project {
    let (project, mut rng) = (Project::new(), rng(1));
    let mut text = format!("{HEADER},{ANSWER_HEADER}\n");
    for (learner, step) in (0..30).flat_map(|learner| (0..12).map(move |step| (learner, step))) {
        text += &format!(
            "u{learner},{}\n",
            question(step, settings.contains("shared"), &mut rng).join(",")
        );
    }
    project.write("t.csv", text);
    let schema = project.cb("schema reference").stdout;
    let has_history = |kind: &str| {
        let section = schema.split(&format!("`kind = \"{kind}\"`")).nth(1).unwrap();
        section.split("###").next().unwrap().contains("`history`")
    };
    let run = |kind: &&str| {
        runs(&[kind]) + if has_history(kind) { "set.model.history = 5\n" } else { "" }
    };
    let runs: String = kinds.iter().map(run).collect();
    let data = format!(
        "format = 'table'\npath = 't.csv'\ncolumns = {{ {COMMON_COLUMNS}, {answer_columns} }}"
    );
    project.write(
        "e.toml",
        format!(
            "set.train = {{ epochs = 2, batch_size = 4 }}\n[set.data]\n{data}\n{settings}\n{runs}"
        ),
    );
    project
}

/// Writes `history.csv`, `candidates.csv` with its learners interleaved, and `alone.csv`, in which
/// each candidate ends a copy of its history. Returns the length of each of those histories.
fn write_candidates(project: &Project, has_sets: bool) -> Vec<usize> {
    let (mut rng, lengths) = (rng(2), [7, 0, 1, 4, 5, 8, 7]);
    let mut answers = |length| {
        Vec::from_iter((0..length).map(|step| question(step, has_sets, &mut rng).join(",")))
    };
    let histories = lengths.map(&mut answers);
    let rows = |name: &str, rows: &[String]| {
        String::from_iter(rows.iter().map(|row| format!("{name},{row}\n")))
    };
    let header = format!("{HEADER},{ANSWER_HEADER}\n");
    let (mut candidates, mut alone, mut history) = (format!("{HEADER}\n"), header.clone(), header);
    histories
        .iter()
        .enumerate()
        .for_each(|(learner, answers)| history += &rows(&format!("n{learner}"), answers));
    for (index, (learner, answers)) in
        histories.iter().enumerate().cycle().take(4 * lengths.len()).enumerate()
    {
        let [asked, answer] = question(answers.len() + index % 3, has_sets, &mut rng);
        let asked = if index == 9 { asked.replace(",p", ",unseen") } else { asked };
        candidates += &format!("n{learner},{asked}\n");
        alone += &format!("{}{index},{asked},{answer}\n", rows(&index.to_string(), answers));
    }
    project.write("history.csv", history);
    project.write("candidates.csv", candidates);
    project.write("alone.csv", alone);
    lengths.repeat(4)
}

#[track_caller]
pub fn assert_close(actual: &Predicted, expected: &Predicted, context: &str) {
    let values = |row: &Predicted| [vec![row.p_correct], row.p_options.clone()].concat();
    let (a, b) = (values(actual), values(expected));
    assert!(
        a.len() == b.len()
            && a.iter().zip(b).all(|(a, b)| (a - b).abs() < 1e-4)
            && actual.position == expected.position,
        "{context}: {actual:?} against {expected:?}"
    );
}

fn predict(project: &Project, model: &str, files: &str) -> Vec<Predicted> {
    project
        .cb(&format!("predict --model out/{model} --input {files} --output p.parquet"))
        .expect(0);
    read_predictions(&project.path("p.parquet"))
}

fn assert_candidates_equal_appended_questions(project: &Project, report: &Report, has_sets: bool) {
    let lengths = write_candidates(project, has_sets);
    for run in report.runs() {
        let model = run["models"][0].as_str().unwrap();
        let scored = predict(project, model, "history.csv --candidates candidates.csv");
        let alone = predict(project, model, "alone.csv");
        assert_eq!(scored.len(), lengths.len());
        for (index, (candidate, &length)) in scored.iter().zip(&lengths).enumerate() {
            let is_appended = |row: &&Predicted| {
                row.learner == index.to_string() && row.position as usize == length
            };
            assert_close(candidate, alone.iter().find(is_appended).unwrap(), model);
        }
    }
}

#[test]
fn every_kind_scores_a_candidate_as_if_appended_alone_and_passes_the_multi_step_audit() {
    let kinds = trained_kinds();
    let project = project(&Vec::from_iter(kinds.iter().map(String::as_str)), CHOICES, "");
    let report = project.run("--set eval.observed=0.5");
    assert!(report.runs().iter().all(|run| run["audit"] == "causal"), "{:#}", report.json);
    assert_candidates_equal_appended_questions(&project, &report, false);
}

#[test]
fn candidates_with_several_concepts_share_evidence_through_them() {
    let kinds = ["bkt", "best_lr", "dkvmn", "lpkt", "tracer"];
    let project = project(&kinds, "correct = 'ok'", "multi_concept = 'shared'");
    assert_candidates_equal_appended_questions(&project, &project.run(""), true);
}

#[test]
#[ignore = "needs PyTorch and pandas"]
fn users_own_models_score_candidates() {
    const PROGRAM: &str = "import os, sys, pandas as pd\n\
        rows = pd.read_parquet(os.environ['CB_INPUT'])\n\
        past = rows.groupby('learner').correct\n\
        prior = 1 + rows.learner.str.startswith('n') * int(sys.argv[1])\n\
        rows['p_correct'] = (past.cumsum() - rows.correct + prior) / (past.cumcount() + 3)\n\
        rows.to_parquet(os.environ['CB_OUTPUT'])";
    let project = project(&[], "correct = 'ok'", "");
    project.write("mean.py", PROGRAM);
    project.write("net.py", std::fs::read(repo_path("examples/torch/gru.py")).unwrap());
    let models = "[[run]]\nset.model = { kind = 'torch', module = 'net.py:Net', params.width = 8, history = 5 }\n\
                  [[run]]\nname = 'mean'\nset.model = { kind = 'command', predict = ['python3', 'mean.py', '0'] }\n";
    project.write("e.toml", project.read("e.toml") + models);
    assert_candidates_equal_appended_questions(
        &project,
        &project.run("--set eval.observed=0.5"),
        false,
    );

    // A program that reads the learner's name must get the real one.
    project.edit("e.toml", "'mean.py', '0'", "'mean.py', '1'");
    project.run("--only mean");
    let scored = predict(&project, "models/mean", "history.csv --candidates candidates.csv");
    let without_history =
        Vec::from_iter(scored.iter().filter(|row| row.learner == "n1").map(|row| row.p_correct));
    assert_eq!(without_history, [2.0 / 3.0; 4]);
}

#[test]
fn candidates_keep_their_order_and_problems_with_them_are_named() {
    let project = project(&["elo"], CHOICES, "");
    project.run("");
    write_candidates(&project, false);
    let predict =
        |flags: &str| project.cb(&format!("predict --model out --input history.csv {flags}"));
    let run = || predict("--candidates candidates.csv --output p.csv");
    assert_contains(&run().expect(0).stderr, &["1 learner has no answers in the input"]);
    let written = project.read("p.csv");
    assert!(
        written.starts_with("learner,position,p_correct,key,concept,item,row\nn0,7,"),
        "{written}"
    );
    assert!(
        written.lines().skip(1).enumerate().all(|(row, line)| line.ends_with(&format!(",{row}")))
    );
    predict("--candidates candidates.csv --output candidates.csv").refused(&["would overwrite"]);

    project.write("candidates.csv", format!("{HEADER}\nn0,5,0,s1,p3,s1|s2\n"));
    assert_contains(&run().expect(0).stderr, &["1 candidate has an earlier `time`"]);
    project.write("candidates.csv", format!("{HEADER}\nn0,5,0,s1,p\u{a0}3,s1|s2\n"));
    let unseen = r#"an item that the model never saw in training, such as "p\u{a0}3""#;
    assert_contains(&run().expect(0).stderr, &[unseen]);
    project.write("history.csv", format!("{HEADER},{ANSWER_HEADER}\n"));
    assert_contains(&run().expect(0).stdout, &["1 candidate "]);
    project.edit("candidates.csv", "photo", "foto");
    run().refused(&["candidates.csv has no column `photo`"]);
    project.write("candidates.csv", format!("{HEADER}\n"));
    run().refused(&["holds no candidates"]);
}

#[test]
fn a_trace_says_that_it_is_for_a_new_item_where_the_learner_repeats_items() {
    let project = project(&["elo"], "correct = 'ok'", "");
    project.run("");
    let trace = project.cb("trace --model out --input t.csv --learner u1 --output map.svg");
    assert_contains(&trace.expect(0).stderr, &["of the learner's answers repeat an item"]);
    assert_contains(&project.read("map.svg"), &["for a new item"]);
}

#[test]
fn the_candidates_of_a_model_with_a_query_have_the_names_of_roles_and_no_answer() {
    let query = "query = 'select * replace (upper(skill) as skill) from answers where seconds > 0'";
    let project = project(&["best_lr"], "correct = 'ok'", query);
    let report = project.run("");
    let model = report.runs()[0]["models"][0].as_str().unwrap();
    let history =
        format!("{HEADER},{ANSWER_HEADER}\na,1,0,s0,p0,s0,s0,1,0\na,2,0,s1,p3,s1,s1,1,5\n");
    project.write("history.csv", &history);
    project.write("alone.csv", history + "a,9,0,s1,p4,s1,s1,1,5\n");
    project.write("next.csv", "learner,time,quiz,concept,item\na,9,0,S1,p4\n");
    let scored = predict(&project, model, "history.csv --candidates next.csv");
    assert_close(&scored[0], &predict(&project, model, "alone.csv")[1], "appended");

    project.write("next.csv", format!("{HEADER}\na,9,0,s1,p4,s1\n"));
    project
        .cb("predict --model out --input history.csv --candidates next.csv --output p.csv")
        .refused(&["next.csv", "`learner`", "`data.query` does not run on candidates"]);
}

#[test]
fn hidden_answers_move_no_prediction_and_the_fitted_model_is_reused() {
    let kinds = ["bkt", "logistic", "dkt", "tracer"];
    let project = project(&kinds, "correct = 'ok'", "");
    let one_step = project.run("");
    let ahead = project.run("--set eval.observed=0.3");
    assert_eq!(ahead.ran("fit"), [""; 0]);
    assert_ne!(ahead.run("dkt")["test_set"], one_step.run("dkt")["test_set"]);
    for file in ["out/index.html", "out/table.md", "out/table.tex"] {
        assert_contains(&project.read(file).replace('\\', ""), &["multi-step, 30% observed"]);
    }
    assert_contains(&ahead.outcome.stdout, &["multi-step, 30% observed"]);
    assert!(project.read("out/results.csv").contains(",0.3,"));

    // Three of twelve answers are shown. Every later one of the test learners changes.
    let before = kinds.map(|kind| ahead.predictions(kind));
    assert!(before[0].iter().map(|row| row.position).eq((3..12).cycle().take(before[0].len())));
    let text = project.read("t.csv");
    let change = |(index, line): (usize, &str)| {
        let mut cells = Vec::from_iter(line.split(','));
        if (index + 11) % 12 >= 3 && before[0].iter().any(|row| row.learner == cells[0]) {
            (cells[7], cells[8]) = (if cells[7] == "1" { "0" } else { "1" }, "999");
        }
        cells.join(",") + "\n"
    };
    project.write("t.csv", String::from_iter(text.lines().enumerate().map(change)));
    let changed = project.run("--set eval.observed=0.3");
    for (kind, before) in kinds.iter().zip(before) {
        let flipped = before.into_iter().map(|row| Predicted { correct: !row.correct, ..row });
        assert_eq!(changed.predictions(kind), Vec::from_iter(flipped), "{kind}");
    }
    project.cb("run e.toml --set eval.observed=1").refused(&["eval.observed", "below 1"]);
}
