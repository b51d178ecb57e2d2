//! Data files as real tools export them.

use rand::RngExt;

use crate::support::*;

#[test]
fn a_folder_of_shards_reads_as_one_table() {
    let project = Project::with_quiz(&["elo"]);
    project.edit("e.toml", "order = \"step\", ", "");
    project.run("");
    let text = project.read("quiz.csv");
    let lines: Vec<&str> = text.lines().collect();
    for (index, shard) in lines[1..].chunks(52).enumerate() {
        project.write(
            &format!("shards/part-{index}.csv"),
            format!("{}\n{}\n", lines[0], shard.join("\n")),
        );
    }
    project.write("shards/_SUCCESS", "");
    assert_eq!(project.run("--set data.path=shards").json["steps"]["ran"], 1);
    project.write("shards/notes.txt", "");
    project.cb("run e.toml --set data.path=shards").refused(&["several types"]);
}

fn mapped(mapping: &str, rows: impl AsRef<[u8]>, kind: &str) -> Project {
    let project = Project::new();
    project.write("t.csv", rows);
    let mapping = repo_path(&format!("mappings/{mapping}.yaml"));
    project.write(
        "e.toml",
        format!(
            "set.data = {{ format = 'table', path = 't.csv', mapping = '{mapping}' }}\n{}",
            runs(&[kind])
        ),
    );
    project
}

#[test]
fn raw_assistments_has_one_question_for_each_order_id() {
    // As pandas saves it: an index column, skills as floats, Latin-1, and sorted by skill.
    let mut rows = b",order_id,user_id,problem_id,correct,skill_id,skill_name\n".to_vec();
    for (order, problem, correct, skill) in
        [(2, 51, 0, "1.0"), (1, 50, 1, "1.0"), (2, 51, 0, "13"), (3, 52, 1, "")]
    {
        for user in 0..10 {
            rows.extend(
                format!("0,{user}{order},{user},{problem},{correct},{skill},Fr")
                    .bytes()
                    .chain(*b"\xe4ctions\n"),
            );
        }
    }
    let project = mapped("assistments", rows, "concept_mean");
    let report = project.run("");
    assert_contains(
        &report.notes(),
        &["10 rows have no concept, and are left out", "10 rows list a further concept"],
    );
    let found: Vec<_> = report
        .predictions("concept_mean")
        .iter()
        .map(|row| (row.position, row.p_correct))
        .collect();
    assert_eq!(found, [(0, 1.0), (1, 0.0)].repeat(2));
    assert_eq!(
        project.run("--set data.columns.without_concept=keep").rows().iter().sum::<u64>(),
        30
    );
}

#[test]
fn eedis_answers_are_options_of_their_question() {
    let row = |user| {
        format!("1,{user},{user}1,0,2,4\n2,{user},{user}2,1,3.0,3\n3,{user},{user}3,1,1,1\n")
    };
    let rows = "QuestionId,UserId,AnswerId,IsCorrect,CorrectAnswer,AnswerValue\n".to_owned()
        + &(0..10).map(row).collect::<String>();
    let project = mapped("eedi", rows, "confusion_prior");
    let report = project.run("");
    assert_eq!(
        (report.test("confusion_prior", "mc_accuracy"), report.warnings().as_str()),
        (1.0, "[]")
    );
    assert_eq!(report.predictions("confusion_prior")[0].p_options, [0.1, 0.1, 0.1, 0.7]);
}

#[test]
fn collapsing_repeats_does_not_leak_the_next_answer() {
    // Coin flips, with every item asked twice in a row.
    let mut rng = rng(5);
    let row = |row: usize| {
        format!("{},{},{},{}\n", row / 40, row / 2 % 7, row / 2 % 7, u8::from(rng.random_bool(0.5)))
    };
    let project = Project::new();
    project.write("t.csv", "l,c,i,r\n".to_owned() + &(0..16_000).map(row).collect::<String>());
    let data = "format = 'table', path = 't.csv', collapse_repeats = true, columns = { learner = 'l', concept = 'c', item = 'i', correct = 'r' }";
    project.write("e.toml", format!("set.data = {{ {data} }}\n{}", runs(&["xgboost"])));
    let report = project.run("");
    assert_eq!(report.rows().iter().sum::<u64>(), 8000);
    assert!((report.test("xgboost", "auc") - 0.5).abs() < 0.06);
}

#[test]
fn a_file_appended_to_itself_is_read_once_with_or_without_an_order() {
    let project = Project::with_quiz(&["random"]);
    let text = project.read("quiz.csv");
    project.write("quiz.csv", text.clone() + text.split_once('\n').unwrap().1);
    assert_eq!(project.run("").rows(), [360, 120, 120]);
    project.edit("e.toml", "order = \"step\", ", "");
    assert_eq!(project.run("").rows(), [360, 120, 120]);
}

#[test]
fn text_in_a_numeric_column_and_an_unclosed_quote_are_rejected() {
    let project = Project::with_quiz(&["random"]);
    let noted = project
        .read("quiz.csv")
        .lines()
        .zip(0..)
        .map(|(line, n)| format!("{line},{n}\n"))
        .collect::<String>();
    project.write("quiz.csv", noted.replacen(",0\n", ",note\n", 1).replacen(",9\n", ",?\n", 1));
    project.cb("run e.toml --set data.columns.extra=note").refused(&[
        "line 10, column `note`",
        "`?`",
        "categorical",
    ]);
    project.run("--set data.columns.categorical=note");
    project.edit("quiz.csv", ",?\n", ",\"unclosed\n");
    project.cb("run e.toml").refused(&["line 10", "quotation mark"]);
}

#[test]
fn input_over_the_size_limits_is_rejected() {
    let project = Project::with_quiz(&["random"]);
    let header = "who,step,bird,shown,picked,part\n";
    project.write("long.csv", header.to_owned() + &"x".repeat(17 << 20));
    project.cb("run e.toml --set data.path=long.csv").refused(&["longer than 16 MiB"]);
    project.write(
        "deep.jsonl",
        format!("{{\"who\": {}{}}}", "[".repeat(100_000), "]".repeat(100_000)),
    );
    project.cb("run e.toml --set data.path=deep.jsonl").refused(&["deep.jsonl, line 1"]);

    let level = |n: usize| format!("k{n}: &k{n} [{}]\n", format!("*k{}, ", n - 1).repeat(9));
    for (file, text) in [
        (
            "billion_laughs.yaml",
            "k0: &k0 [a]\n".to_owned() + &(1..12).map(level).collect::<String>(),
        ),
        ("deep.yaml", format!("model: {}{}", "[".repeat(100_000), "]".repeat(100_000))),
        ("deep.toml", format!("model = {}{}", "[".repeat(100_000), "]".repeat(100_000))),
        ("dotted.toml", format!("'{}a' = 1", "a.".repeat(100_000))),
    ] {
        project.write(file, text);
        project.cb(&format!("train --experiment_config {file}")).refused(&[file]);
    }
}
