//! `data.multi_concept`: questions with several concepts.

use rand::RngExt;
use rand::seq::index::sample;

use crate::models::trained_kinds;
use crate::support::*;

const SKILLS: usize = 8;
const SHARED: &str = "--set data.multi_concept=shared";
const WITHOUT_MEMBERS: [&str; 3] = ["confusion_prior", "lm_mcc", "lm_seq2seq"];
/// The kinds that keep no record of the learner on each member. ReKT's is for the whole set, and
/// SAINT+ reads its answers apart from their questions.
const NO_MEMBER_HISTORY: [&str; 4] = ["concept_mean", "irt", "rekt", "saint_plus"];
const TABLE: &str = "set.data = { format = 'table', path = 't.csv', columns = { learner = 'who', \
                     concept = 'skills', correct = 'right', split = 'part' } }\n";

fn kinds_with_members() -> Vec<String> {
    // A card of `fsrs` is one thing to remember, and has no parts.
    let has_members = |kind: &String| kind != "fsrs" && !WITHOUT_MEMBERS.contains(&kind.as_str());
    trained_kinds().into_iter().filter(has_members).collect()
}

/// Simulated answers in which only members carry evidence. Training asks for one or two skills and
/// the other splits for three, and every learner has mastered exactly half of the skills.
fn answers() -> String {
    let mut rng = rng(13);
    let mut text = String::from("who,skills,right,part\n");
    for learner in 0..400 {
        let part = ["train", "train", "train", "val", "test"][learner % 5];
        let mastered = sample(&mut rng, SKILLS, SKILLS / 2).into_vec();
        let logit = |&skill: &usize| {
            0.8 * (skill as f64 - 3.5) + if mastered.contains(&skill) { 4.0 } else { -4.0 }
        };
        for _ in 0..30 {
            let size = if part == "train" { rng.random_range(1..=2) } else { 3 };
            let skills = sample(&mut rng, SKILLS, size).into_vec();
            let mean = skills.iter().map(logit).sum::<f64>() / size as f64;
            let right = u8::from(rng.random_bool(1.0 / (1.0 + f64::exp(-mean))));
            let names = Vec::from_iter(skills.iter().map(usize::to_string)).join("|");
            text += &format!("u{learner},{names},{right},{part}\n");
        }
    }
    text
}

/// Learners named `KNOWN_ASKED`, who are right on one set and wrong on another, and are then asked
/// a new set that overlaps one of the two. Without members, the last two questions look alike.
fn opposite_learners() -> String {
    let mut text = String::from("who,skills,right,part\n");
    for known in ["low", "high"] {
        for (asked, last) in [("low", "0|1|3"), ("high", "4|6|7")] {
            for (half, skills) in [("low", "0|1|2"), ("high", "5|6|7")].repeat(6) {
                text += &format!("{known}_{asked},{skills},{},test\n", u8::from(half == known));
            }
            text += &format!("{known}_{asked},{last},1,test\n");
        }
    }
    text
}

/// Adds a `step` column that numbers the rows, and an `item` column that carries no evidence.
fn with_steps_and_items(table: &str) -> String {
    let extend = |(step, line)| match step {
        0 => format!("step,item,{line}\n"),
        _ => format!("{step},same,{line}\n"),
    };
    table.lines().enumerate().map(extend).collect()
}

fn project(table: &str, runs: &str) -> Project {
    let project = Project::new();
    project.write("t.csv", table);
    project.write("e.toml", format!("{TABLE}{runs}"));
    project
}

fn model_folder(report: &Report, run: &str) -> String {
    format!("out/{}", report.run(run)["models"][0].as_str().unwrap())
}

fn probabilities(rows: &[Predicted]) -> Vec<f32> {
    rows.iter().map(|row| row.p_correct).collect()
}

#[test]
fn every_kind_predicts_unseen_sets_from_their_members_and_reloads() {
    let kinds = kinds_with_members();
    let train = "set.train = { epochs = 8, patience = 8, batch_size = 8, averaging = 0.9 }\n";
    let columns = "--set data.columns.item=item --set data.columns.time=step";
    let run = |kind: &String| {
        let settings = match kind.as_str() {
            "mlp" => "set.train.batch_size = 256\n",
            "dimkt" => "set.train.epochs = 20\n",
            "dtransformer" => "set.model.heads = 4\n",
            // The learners all have the same overall ability.
            "irt" => "set.model.ability_std = 0.01\n",
            _ => "",
        };
        runs(&[kind]) + settings
    };
    let table = with_steps_and_items(&answers());
    let project = project(&table, &format!("{train}{}", String::from_iter(kinds.iter().map(run))));
    let joint =
        project.run(&format!("{columns} --only concept_mean --only bkt --only pfa --only dkt"));
    for run in joint.runs() {
        assert!(run["test"]["auc"]["mean"].as_f64().unwrap() < 0.6, "{run:#}");
    }

    let shared = project.run(&format!("{columns} {SHARED}"));
    assert_eq!(shared.rows(), joint.rows());
    assert!(!shared.warnings().contains("members"), "{}", shared.warnings());
    let held_out = table.lines().filter(|line| line.ends_with("part") || line.ends_with("test"));
    project.write("new.csv", Vec::from_iter(held_out).join("\n"));
    project.write("opposites.csv", with_steps_and_items(&opposite_learners()));
    for kind in &kinds {
        let auc = shared.test(kind, "auc");
        assert!(auc > 0.6, "{kind}: {auc}");
        assert_eq!(shared.run(kind)["audit"], "causal", "{kind}");
        let model = model_folder(&shared, kind);
        let predict = |input: &str| {
            project
                .cb(&format!("predict --model {model} --input {input} --output p.parquet"))
                .expect(0);
            read_predictions(&project.path("p.parquet"))
        };
        assert_eq!(predict("new.csv"), shared.predictions(kind), "{kind}");

        let rows = predict("opposites.csv");
        let last = |name: &str| rows.iter().rfind(|row| row.learner == name).unwrap().p_correct;
        let transfer = last("low_low") - last("high_low") + last("high_high") - last("low_high");
        assert!(NO_MEMBER_HISTORY.contains(&kind.as_str()) || transfer > 0.1, "{kind}: {transfer}");
    }
}

#[test]
fn data_without_sets_gives_the_same_splits_and_predictions() {
    let project = Project::with_quiz(&["elo", "dkt", "confusion_prior"]);
    let (joint, shared) = (project.run("").reproducible_parts(), project.run(SHARED));
    assert_eq!(joint, shared.reproducible_parts());
    assert!(shared.ran("fit").is_empty());
    assert!(!shared.warnings().contains("members"));
    assert_contains(&shared.warnings(), &["has no effect", "data.columns.separator"]);
}

/// In training, `a` is right in 3 of 4 answers, `b` in 1 of 4, and `c|d` is one name.
const BY_HAND: &str = "who,skills,right,part\n\
    t1,a,1,train\nt2,a,1,train\nt3,b;a,1,train\nt4,a;b,0,train\nt5,b,0,train\nt6,b,0,train\n\
    t7,c|d,1,train\nt8,c|d,1,train\nv,a,1,val\n\
    x,a,1,test\nx,a;b,1,test\nx,a;c|d,0,test\nx,a;c,1,test\nx,c;d;e,0,test\n";

#[test]
fn a_set_gets_the_mean_of_its_members_and_a_new_member_is_unseen() {
    let project = project(BY_HAND, &runs(&["concept_mean"]));
    let report = project.run(&format!("{SHARED} --set data.columns.separator=;"));
    let unseen = 0.6;
    let expected = [0.75, 0.5, 0.875, (0.75 + unseen) / 2.0, unseen];
    assert_eq!(probabilities(&report.predictions("concept_mean")), expected);
}

#[test]
fn every_way_of_listing_several_concepts_gives_the_same_members() {
    let questions = [("1", 1), ("1 2", 0), ("2 3", 1), ("3", 0), ("3 1 2", 1), ("2", 1)];
    let rows = |line: &dyn Fn(usize, usize, &str, i32) -> String| -> String {
        let steps = (0..20).flat_map(|learner| (0..6).map(move |step| (learner, step)));
        let row = |(learner, step)| {
            let (skills, right) = questions[(learner + step) % 6];
            line(learner, step, skills, right ^ i32::from(learner % 7 == 0))
        };
        steps.map(row).collect()
    };
    let in_one_cell = rows(&|learner, step, skills, right| {
        format!("{learner},{step},{},{right}\n", skills.replace(' ', "|"))
    });
    let in_several_rows = rows(&|learner, step, skills, right| {
        skills.split(' ').map(|skill| format!("{learner},{step},{skill},{right}\n")).collect()
    });
    let pykt = rows(&|learner, _, skills, right| {
        format!("{learner},{},{right}\n", skills.replace(' ', "_"))
    });

    let project = Project::new();
    let predict = |data: &str, text: String| {
        project.write("t.csv", text);
        let data = format!("path = 't.csv', multi_concept = 'shared', {data}");
        project.write("e.toml", format!("set.data = {{ {data} }}\n{}", runs(&["bkt"])));
        project.run("").predictions("bkt")
    };
    let table = "format = 'table', columns = { learner = 'l', order = 'o', item = 'o', concept = 'c', correct = 'r' }";
    let expected = predict(table, format!("l,o,c,r\n{in_one_cell}"));
    assert_eq!(predict(table, format!("l,o,c,r\n{in_several_rows}")), expected);
    assert_eq!(
        predict("format = 'sequences'", format!("uid,concepts,responses\n{pykt}")),
        expected
    );
    assert_ne!(project.run("--set data.multi_concept=joint").predictions("bkt"), expected);
}

#[test]
fn on_multiple_choice_data_a_kind_that_cannot_use_members_says_so() {
    let kinds = [&WITHOUT_MEMBERS[..], &["mlp", "tracer"]].concat();
    let short = |kind: &str| if kind.starts_with("lm_") { "set.model.history = 2\n" } else { "" };
    let runs = String::from_iter(kinds.iter().map(|kind| runs(&[kind]) + short(kind)));
    let row = |line: &str| line.to_owned() + if line.contains(",1,") { ",A,A\n" } else { ",A,B\n" };
    let rows = String::from_iter(answers().lines().skip(1).take(600).map(row));
    let table = format!("who,skills,right,part,key,picked\n{rows}");
    let project = project(&table, &format!("set.train.epochs = 1\n{runs}"));
    let report = project
        .run(&format!("{SHARED} --set data.columns.key=key --set data.columns.answer=picked"));
    for kind in kinds {
        let is_named = report.warnings().contains(&format!("`{kind}` cannot use the members"));
        assert_eq!(is_named, WITHOUT_MEMBERS.contains(&kind), "{kind}");
        assert_eq!(report.run(kind)["audit"], "causal", "{kind}");
    }
}

#[test]
fn a_saved_model_keeps_the_setting_that_it_was_trained_with() {
    let project = project(&answers(), &runs(&["elo"]));
    let columns = "{learner: who, concept: skills, correct: right, split: part}";
    let data = format!("{{format: table, path: t.csv, columns: {columns}}}");
    project.write("elo.yaml", format!("data: {data}\nmodel: {{kind: elo}}\n"));
    for (trained, other) in [("shared", "joint"), ("joint", "shared")] {
        let report = project.run(&format!("--set data.multi_concept={trained}"));
        let model = model_folder(&report, "elo");
        let eval = format!("eval --experiment_config elo.yaml --model {model} --out again");
        let again = project.report("again", project.cb(&eval).expect(0));
        assert_eq!(again.predictions("elo"), report.predictions("elo"));
        for command in [eval, format!("predict --model {model} --input t.csv --output p.csv")] {
            let outcome = project.cb(&format!("{command} --set data.multi_concept={other}"));
            outcome.refused(&["data.multi_concept", &format!("trained with \"{trained}\"")]);
        }
    }
}

#[test]
fn joint_and_shared_runs_are_compared_on_the_same_rows() {
    let run = |name| {
        format!(
            "[[run]]\nname = '{name}'\nset.model.kind = 'elo'\nset.data.multi_concept = '{name}'\n"
        )
    };
    let report = project(&answers(), &["joint", "shared"].map(run).concat()).run("");
    assert_eq!([&report.run("shared")["rank"], &report.run("joint")["rank"]], [1, 2]);
    assert!(!report.warnings().contains("differ"), "{}", report.warnings());
}

#[test]
fn a_sweep_chooses_shared_where_only_members_carry_evidence() {
    let sweep = "sweep.params.'data.multi_concept' = ['joint', 'shared']\n";
    let project = project(&answers(), &(runs(&["bkt"]) + sweep));
    let report = project.run("");
    assert_contains(&report.run("bkt")["selected"].to_string(), &["shared"]);
    let settings = project.read(&format!("{}/reading.json", model_folder(&report, "bkt")));
    assert_contains(&settings, &["shared"]);
}

const COUNTS_MEMBERS: &str = r#"
import os
import pyarrow as pa, pyarrow.parquet as pq

rows = pq.read_table(os.environ["CB_INPUT"]).to_pylist()
assert all("|".join(row["members"]) == row["concept"] for row in rows)
out = [dict(row, p_correct=len(row["members"]) / 4) for row in rows]
pq.write_table(pa.Table.from_pylist(out), os.environ["CB_OUTPUT"])
"#;

#[test]
#[ignore = "needs Python with pyarrow"]
fn a_program_gets_the_members() {
    let run = "[[run]]\nname = 'own'\nset.model = { kind = 'command', predict = ['python3', 'model.py'] }\n";
    let project = project(BY_HAND, run);
    project.write("model.py", COUNTS_MEMBERS);
    let predict = |flags: &str| {
        let report = project.run(&format!("--set data.columns.separator=; {flags}"));
        probabilities(&report.predictions("own"))
    };
    assert_eq!(predict(SHARED), [0.25, 0.5, 0.5, 0.5, 0.75]);
    assert_eq!(predict(""), [0.25; 5]);
}
