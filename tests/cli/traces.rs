//! `cb trace` and `cb inspect`.

use rand::RngExt;

use crate::support::*;

/// The prior, learn, guess and slip of each simulated skill.
const SKILLS: [(&str, [f64; 4]); 2] =
    [("=add<b>", [0.2, 0.25, 0.15, 0.1]), ("carry", [0.5, 0.1, 0.3, 0.05])];

/// Answers drawn from BKT, ten on each skill in turn.
fn bkt_project(learners: usize, kinds: &[&str]) -> Project {
    let (mut rng, mut text) = (rng(4), String::from("learner,concept,item,correct\n"));
    for learner in 0..learners {
        for (skill, [prior, learn, guess, slip]) in SKILLS {
            let mut knows = rng.random_bool(prior);
            for step in 0..10 {
                let correct = rng.random_bool(if knows { 1.0 - slip } else { guess });
                text += &format!("u{learner},{skill},{skill}{step},{}\n", u8::from(correct));
                knows |= rng.random_bool(learn);
            }
        }
    }
    let project = Project::new();
    project.write("t.csv", text);
    let columns = "learner = 'learner', concept = 'concept', correct = 'correct'";
    let data = format!("format = 'table', path = 't.csv', columns = {{ {columns} }}");
    project
        .write("e.toml", format!("set.data = {{ {data} }}\nset.train.epochs = 1\n{}", runs(kinds)));
    project
}

#[test]
fn bkt_s_exported_parameters_are_those_that_the_answers_were_drawn_from() {
    let project = bkt_project(4000, &["bkt"]);
    project.run("");
    project.cb("inspect --model out --output bkt.csv").expect(0);
    let rows = project.read_csv("bkt.csv");
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["concept"])), ["carry", "'=add<b>"]);
    for (row, (_, [prior, learn, guess, slip])) in rows.iter().rev().zip(SKILLS) {
        for (name, truth) in
            [("prior", prior), ("learn", learn), ("guess", guess), ("slip", slip), ("forget", 0.0)]
        {
            assert!((row[name].parse::<f64>().unwrap() - truth).abs() < 0.03, "{name}: {row:?}");
        }
    }
}

#[test]
fn each_family_exports_its_parameters_by_name_or_says_that_it_has_none() {
    let expected = [
        ("elo", "concept,item,difficulty\n", ",carry9,"),
        ("irt", "concept,item,difficulty\n", ",carry9,"),
        ("pfa", "concept,easiness,successes,failures\n", "carry,"),
        ("best_lr", "feature,concept,item,weight,successes,failures\n", ",,carry9,"),
        ("logistic", "feature,weight,mean,std\n", "intercept,"),
        ("xgboost", "feature,importance\n", "user_concept_accuracy,"),
        ("dkt", "concept,output_bias,output_0,", "carry,"),
        ("akt", "concept,item,embedding_0,", ",carry9,"),
        ("tracer", "feature,concept,item,importance,embedding_0,", ",,carry9,"),
    ];
    let project = bkt_project(60, &[&expected.map(|(kind, ..)| kind)[..], &["random"]].concat());
    let report = project.run("--set data.columns.item=item");
    let inspect = |kind| {
        project.cb(&format!(
            "inspect --model out/{} --output p.csv",
            report.run(kind)["models"][0].as_str().unwrap()
        ))
    };
    for (kind, header, row) in expected {
        inspect(kind).expect(0);
        let text = project.read("p.csv");
        assert!(text.starts_with(header) && text.contains(&format!("\n{row}")), "{kind}: {text}");
    }
    inspect("random").refused(&["a `random` model has no parameters"]);

    // A skill's first item is its hardest, since learners learn.
    inspect("irt").expect(0);
    let rows = project.read_csv("p.csv");
    let difficulty = |item: &str| {
        rows.iter().find(|row| row["item"] == item).unwrap()["difficulty"].parse::<f64>().unwrap()
    };
    assert!(difficulty("'=add<b>0") > difficulty("'=add<b>9") + 0.5);
}

#[test]
fn a_trace_has_the_next_answer_s_prediction_at_every_step() {
    let kinds = ["bkt", "sakt", "tracer"];
    let project = bkt_project(40, &kinds);
    let report = project.run("");
    assert_eq!(
        project.read("out/index.html").matches("the chance of a right answer after").count(),
        2 * 3
    );
    for kind in kinds {
        let predictions = report.predictions(kind);
        let flags =
            format!("--model out/models/{kind} --input t.csv --learner {}", predictions[0].learner);
        project.cb(&format!("trace {flags} --output trace.csv")).expect(0);
        let rows = project.read_csv("trace.csv");
        assert_eq!(rows.len(), 2 * 21);
        for (step, predicted) in predictions[..20].iter().enumerate() {
            let [before, after] = [step, step + 1].map(|at| &rows[2 * at + step / 10]);
            assert_eq!(
                (&before["step"], &after["correct"]),
                (&step.to_string(), &u8::from(predicted.correct).to_string())
            );
            assert!(
                (before["p_correct"].parse::<f32>().unwrap() - predicted.p_correct).abs() < 1e-4,
                "{kind}"
            );
        }
    }

    let trace =
        |flags: &str| project.cb(&format!("trace --model out/models/bkt --input t.csv {flags}"));
    trace("--learner u1 --output map.svg").expect(0);
    assert_contains(&project.read("map.svg"), &[">=add&lt;b&gt;</text>", "Learner u1", "<circle"]);
    assert_contains(
        &trace("--learner u1 --concept carry --output t2.csv").expect(0).stdout,
        &["1 concept over 20"],
    );
    trace("--learner u1 --concept cary --output t2.csv").refused(&["did you mean `carry`?"]);
    trace("--learner nobody --output t2.csv").refused(&["no learner `nobody`"]);
    trace("--learner u1 --output map.png").refused(&["must end in .csv or .svg"]);
    trace("--learner u1 --output t.csv").refused(&["would overwrite"]);
}

#[test]
fn a_multiple_choice_trace_covers_concepts_that_the_input_never_asks() {
    let project = Project::with_quiz(&["mlp"]);
    project.run("");
    project.write("one.csv", "who,step,bird,shown,picked\nann,0,b1,b0|b1|b2,b2\n");
    project.cb("trace --model out --input one.csv --learner ann --output trace.csv").expect(0);
    let concepts =
        Vec::from_iter(project.read_csv("trace.csv").into_iter().map(|row| row["concept"].clone()));
    assert_eq!(concepts, ["b1", "b0", "b2", "b3", "b4", "b5"].repeat(2));
}

#[test]
fn a_class_s_trace_has_each_learner_s_last_step() {
    let kinds = ["bkt", "sakt", "tracer", "lm_mcc"];
    let project = Project::with_quiz(&kinds);
    project.run("");
    let answers = "ann,0,b1,b0|b1|b2,b2\nann,1,b1,b1|b3|b2,b1\n=bo,0,b4,b4|b5|b0,b4\n";
    project.write("two.csv", format!("who,step,bird,shown,picked\n{answers}"));
    let trace = |kind: &str, flags: &str| {
        let kind = kind.replace('_', "-");
        project.cb(&format!("trace --model out/models/{kind} --input two.csv {flags}")).expect(0)
    };
    for kind in kinds {
        trace(kind, "--output class.csv");
        let class = project.read_csv("class.csv");
        assert_eq!(class.len(), 2 * 6);
        for (learner, written, step) in [("ann", "ann", "2"), ("=bo", "'=bo", "1")] {
            trace(kind, &format!("--learner {learner} --output one.csv"));
            for last in project.read_csv("one.csv").iter().filter(|row| row["step"] == step) {
                let is_same =
                    |row: &&Record| row["learner"] == written && row["concept"] == last["concept"];
                let row = class.iter().find(is_same).unwrap();
                assert_eq!(row["step"], step);
                assert!(
                    (number(row, "p_correct") - number(last, "p_correct")).abs() < 1e-4,
                    "{kind}"
                );
            }
        }
    }

    let lines = trace("bkt", "--practised --output -").stdout;
    let without_p =
        |line: &str| Vec::from_iter(line.split(',').filter(|it| !it.contains('.'))).join(",");
    assert_eq!(Vec::from_iter(lines.lines().skip(1).map(without_p)), ["'=bo,1,b4,1", "ann,2,b1,2"]);
    assert!(!project.path("-").exists());
    trace("bkt", "--output class.svg");
    assert_contains(
        &project.read("class.svg"),
        &[">ann</text>", ">b5</text>", "not practised yet"],
    );
}

#[test]
fn a_guess_over_a_half_is_flagged_unless_it_is_bounded() {
    let project = bkt_project(300, &["bkt"]);
    let mut rng = rng(5);
    let easy =
        (0..3000).map(|at| format!("u{},easy,e,{}\n", at / 10, u8::from(rng.random_bool(0.9))));
    project.write("t.csv", project.read("t.csv") + &String::from_iter(easy));
    let inspect = |flags: &str| {
        project.run(flags);
        let outcome = project.cb("inspect --model out --output p.csv").expect(0);
        (outcome.stderr, project.read_csv("p.csv"))
    };
    let (messages, rows) = inspect("");
    assert_contains(&messages, &["1 of 3 concepts has a guess or a slip over 0.5"]);
    assert!(rows.iter().all(|row| (row["flag"] == "high_guess") == (row["concept"] == "easy")));

    let (messages, rows) = inspect("--set model.max_guess=0.3 --set model.max_slip=0.08");
    assert!(!messages.contains("warning"));
    assert!(rows.iter().all(|row| number(row, "guess") <= 0.3 && number(row, "slip") <= 0.08));
}
