//! From an export to a finding: `cb init --data`, and then `cb run` with no edit.

use rand::RngExt;

use crate::file_types::{texts, workbook};
use crate::support::*;

/// A line for each of 12 simulated answers of each learner. `line` gets the learner, the step and
/// whether it was right.
fn lines(learners: usize, line: impl Fn(usize, usize, bool) -> String) -> String {
    let mut rng = rng(1);
    let steps = (0..learners).flat_map(|learner| (0..12).map(move |step| (learner, step)));
    let chance =
        |learner: usize, step: usize| 0.1 + (learner % 5) as f64 * 0.15 + (step % 3) as f64 * 0.1;
    steps
        .map(|(learner, step)| line(learner, step, rng.random_bool(chance(learner, step))) + "\n")
        .collect()
}

fn init(file: &str, content: impl AsRef<[u8]>) -> (Project, String) {
    let project = Project::new();
    project.write(file, content);
    let stdout = project.cb(&format!("init lab --data {file}")).expect(0).stdout;
    (project, stdout)
}

/// Runs the experiment as it was written, with a short training. Returns the number of answers.
fn run(project: &Project, flags: &str) -> (Report, u64) {
    assert!(!project.read("lab/experiment.toml").contains("TODO"));
    let outcome = project.cb(&format!("run lab/experiment.toml --out out {flags}")).expect(0);
    let report = project.report("out", outcome);
    assert!(report.runs().iter().all(|run| run["audit"] == "causal"));
    let answers = report.json["data"]["totals"]["answers"].as_u64().unwrap();
    (report, answers)
}

#[test]
fn a_plain_csv_goes_to_a_finding_whose_command_runs() {
    let line = |learner, step: usize, right| {
        let (skill, right) = (step % 3, u8::from(right));
        format!("s{learner},Ann,2024-03-01 09:{step:02},k{skill},q{step},0.{skill},{right}")
    };
    let header =
        "Student ID,student name,Timestamp,skill_name,questionId,question_difficulty,Is Correct";
    let (project, stdout) = init("my.csv", format!("Class 7b\n{header}\n{}", lines(150, line)));
    assert_contains(
        &stdout,
        &[
            r#"columns.learner = "Student ID""#,
            r#"columns.concept = "skill_name""#,
            r#"columns.item = "questionId""#,
            r#"columns.correct = "Is Correct""#,
            r#"columns.time = "Timestamp""#,
            r#"Not read: ["student name", "question_difficulty"]"#,
            "rotate = true",
            "1,800 answers from 150 learners",
        ],
    );
    assert_eq!(project.path("lab").read_dir().unwrap().count(), 1);
    project.cb("init lab --data my.csv").refused(&["experiment.toml exists"]);

    let (report, _) = run(&project, "--set train.epochs=2");
    let best = report.runs().iter().find(|run| run["rank"] == 1).unwrap();
    let start = format!("{} predicts best", best["name"].as_str().unwrap());
    let (page, stdout) = (project.read("out/index.html"), &report.outcome.stdout);
    assert!(page.find(&start).unwrap() < page.find("<table").unwrap());
    assert_contains(
        stdout,
        &[&start, &format!("saved in out/{}", best["final_model"].as_str().unwrap())],
    );
    project.cb(stdout.lines().last().unwrap().trim().strip_prefix("cb ").unwrap()).expect(0);
    assert_contains(&project.read("class.svg"), &[">s149</text>"]);
}

#[test]
fn a_datashop_export_gets_its_mapping_and_nothing_else() {
    let header = "Anon Student Id\tProblem Name\tStep Name\tFirst Transaction Time\tFirst Attempt\tKC (Default)";
    let line = |learner, step: usize, right| {
        let outcome = if right { "correct" } else { "hint" };
        format!("s{learner}\tP\tS{step}\t2024-03-01 09:{step:02}:00\t{outcome}\tk{}", step % 3)
    };
    let (project, stdout) = init("export.txt", format!("{header}\n{}", lines(400, line)));
    assert_contains(&stdout, &["a DataShop student-step export", r#"split = "learner""#]);
    assert_eq!(project.path("lab/mappings").read_dir().unwrap().count(), 1);
    assert_eq!(run(&project, "--only Elo").1, 4800);
}

#[test]
fn a_small_moodle_quiz_has_too_little_data_to_tell() {
    let mut text = String::from(
        "Surname,First name,Email address,Grade/4.00,Q. 1 /1.00,Q. 2 /1.00,Q. 3 /2.00\n",
    );
    for learner in 0..12 {
        text += &format!(
            "L{learner},F,l{learner}@example.org,2,{},{},{}\n",
            learner % 2,
            learner % 3 % 2,
            learner % 5 % 3
        );
    }
    let (project, stdout) = init("grades.csv", text + "Overall average,,,2,0.5,0.3,0.8\n");
    assert_contains(&stdout, &["a Moodle quiz's grades"]);
    let (report, answers) = run(&project, "");
    assert_eq!(answers, 36);
    assert_contains(&report.outcome.stdout, &["too little data to tell", "only 12 learners"]);
}

#[test]
fn a_workbook_with_options_and_blank_answers_is_read_from_its_sheet_of_answers() {
    let row = |cells: &[&str]| format!("<row>{}</row>", texts(cells));
    let line = |learner: usize, step: usize, right| {
        let pick = if (learner, step) == (0, 0) {
            ""
        } else if right {
            "A"
        } else {
            ["B", "C"][learner % 2]
        };
        row(&[&format!("p{learner}"), &format!("q{step}"), pick, "A"])
    };
    let answers = row(&["Pupil", "Question", "Response", "Correct answer"]) + &lines(40, line);
    let (project, stdout) = init("marks.xlsx", workbook(&[&row(&["Notes", "none"]), &answers]));
    assert_contains(
        &stdout,
        &[
            r#"columns.answer = "Response""#,
            r#"columns.key = "Correct answer""#,
            "each question is its own",
        ],
    );
    assert_eq!(run(&project, "--only Elo").1, 479);
    project.cb("data report lab/experiment.toml").expect(0);
}

#[test]
fn other_layouts_and_unknown_names_are_told_by_their_values() {
    let word = |right| if right { "Correct" } else { "Wrong" };
    let flags = |learner: usize| format!("{},{},{}", learner % 2, learner % 3 % 2, learner % 5 % 2);
    let cases = [
        (
            "Schüler;Aufgabe;Thema;\"Rich\"\"tig\"\n".to_owned()
                + &lines(30, |l, step, right| {
                    format!("s{l};q{step};k{};{}", step % 3, u8::from(right))
                }),
            r#"columns.concept = "Thema" # CHECK"#,
            360,
        ),
        (
            "user,topic,result\n".to_owned()
                + &lines(30, |l, step, right| format!("{l},k{},{}", step % 3, word(right))),
            r#"from the words in "result""#,
            360,
        ),
        (
            "user,topic,score\n".to_owned()
                + &lines(2, |l, step, right| {
                    format!("{l},k{},{}", step % 3, if right { 2.5 } else { 1.0 })
                }),
            r#"its "score" is 2.5"#,
            24,
        ),
        (
            "name,total,q1,q2,q3\n".to_owned()
                + &String::from_iter((0..30).map(|l| format!("n{l},{},{}\n", l % 4, flags(l)))),
            r#"columns.ignore = ["total"]"#,
            90,
        ),
        (
            String::from_iter((0..30).map(|l| format!("3\n1,2,3\n{}\n", flags(l)))),
            r#"format = "sequences""#,
            90,
        ),
    ];
    for (text, expected, answers) in cases {
        let (project, stdout) = init("t.csv", text);
        assert_contains(&stdout, &[expected]);
        assert_eq!(run(&project, "--only Elo").1, answers);
    }
}

#[test]
fn what_cannot_be_decided_is_marked_and_errors_list_the_columns() {
    let line = |learner: usize, step: usize, right| {
        format!("{},{step},{},{}", learner % 4, u8::from(right), (step + learner / 4) % 2)
    };
    let (project, stdout) = init("t.csv", format!("a,skill,x,y\n{}", lines(20, line)));
    assert_contains(
        &stdout,
        &["# columns.learner = \"\" # TODO", "# columns.correct = \"\" # TODO", "Edit it"],
    );
    project
        .cb("run lab/experiment.toml")
        .refused(&["`learner`", "its columns are `a`, `skill`, `x`, `y`"]);
    let flags = "--set data.columns.learner=a --set data.columns.correct=z";
    project
        .cb(&format!("run lab/experiment.toml {flags}"))
        .refused(&["no column `z`", "`a`, `skill`, `x`, `y`"]);
    project.cb("run t.csv").refused(&["cb init --data t.csv"]);

    let line = |learner, step: usize, right| {
        format!("{learner},k,{},01/02/2024 9:{step:02}", u8::from(right))
    };
    let (project, _) = init("t.csv", format!("user,skill,correct,date\n{}", lines(20, line)));
    assert_contains(&project.read("lab/experiment.toml"), &["# TODO", "day_first"]);
    project.write("paper.pdf", "%PDF-1.7");
    project.cb("init other --data paper.pdf").refused(&["a PDF"]);
    assert!(!project.path("other").exists());
}

/// Each is a header, a row with `L` for the learner, `N` for the step, `K` for its skill and `R` for
/// 1 or 0, and what the experiment must then have.
#[test]
fn columns_that_only_look_right_are_passed_over() {
    let cases = [
        (
            "Student,SIS User ID,Subject,Strand,Outcome,date_of_birth",
            "Ann,L,Math,kK,R,2010-01-0L",
            &[
                "SIS User ID\" #",
                "\"Strand\" #",
                "Not read: [\"Student\", \"Subject\", \"date_of_birth\"]",
            ][..],
        ),
        (
            "subject,item,Score,Points,correct,rt",
            "L,qN,L,K,R,N",
            &["learner = \"subject\"", "correct = \"correct\"", "duration = \"rt\""],
        ),
        (
            "student,question,answer,correct",
            "L,qN,R,1",
            &["key = \"correct\"", "answer = \"answer\""],
        ),
        ("student,skill,score,max_score", "L,kK,R,K", &["its \"score\" is the \"max_score\""]),
        ("student,Quiz,Question,Correct", "L,zK,1,R", &["numbered anew in each \"Quiz\""]),
        (
            "student,skill,correct,Date,Time",
            "L,kK,R,2024-03-12,09:N:00",
            &["concat_ws(' ', \"Date\", \"Time\")"],
        ),
        (
            "student,skill,correct,Date",
            "L,kK,R,\"12 March 2024, 09:N AM\"",
            &["'%d %B %Y, %I:%M %p'"],
        ),
        ("student,skill,is_wrong", "L,kK,R", &["TODO: which column has 1 for a right answer"]),
        (
            "student,skill,Score,Passed",
            "L,kK,L,1",
            &["TODO: which column has 1 for a right answer"],
        ),
    ];
    for (header, row, expected) in cases {
        let line = |learner: usize, step: usize, right| {
            let (skill, step, right) =
                ((step % 3).to_string(), format!("{step:02}"), u8::from(right).to_string());
            row.replace('L', &(learner + 1).to_string())
                .replace('N', &step)
                .replace('K', &skill)
                .replace('R', &right)
        };
        let (_, stdout) = init("t.csv", format!("{header}\n{}", lines(9, line)));
        assert_contains(&stdout, expected);
        assert_eq!(stdout.contains("TODO"), expected[0].contains("TODO"), "{stdout}");
    }
}

#[test]
fn a_stray_value_is_named_and_a_newest_first_file_is_read_backwards() {
    let line = |learner, step: usize, right| {
        format!("s{learner},k,{},{},2024-03-{}", u8::from(right), step % 2, 20 - step / 4)
    };
    let text = format!("student,skill,correct,hint_used,date\n{}", lines(9, line));
    assert_contains(&init("t.csv", &text).1, &["-_row as computed_order"]);
    assert_contains(&init("t.csv", text + "s0,k,99,0,2024-03-01\n").1, &["TODO", "found `99`"]);
}
