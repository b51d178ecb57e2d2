//! Simulated files in the layouts that people have, read by a shipped mapping or by the query that
//! the refusal suggests.

use std::collections::BTreeSet;

use crate::support::*;

/// A header, and a line for each of 10 answers of 20 learners.
fn table(header: &str, line: impl Fn(usize, usize) -> String) -> String {
    let lines = (0..200).map(|row| line(row / 10, row % 10) + "\n");
    format!("{header}\n{}", String::from_iter(lines))
}

fn project(text: &str, keys: &str) -> Project {
    let project = Project::new();
    project.write("data", text);
    configure(&project, keys);
    project
}

fn configure(project: &Project, keys: &str) {
    let format = if keys.contains("format =") { "" } else { "format = 'table'" };
    let data = format!("{format}\npath = 'data'\n{keys}");
    project.write("e.toml", format!("[set.data]\n{data}\n{}", runs(&["concept_mean"])));
}

fn mapping(name: &str) -> String {
    format!("mapping = '{}'", repo_path(&format!("mappings/{name}.yaml")))
}

/// Every row as it was read, from the saved model's predictions for the whole file.
struct Rows {
    project: Project,
    /// The notes and the warnings.
    messages: String,
}

impl Rows {
    fn read(project: Project) -> Self {
        let report = project.run("");
        project.cb("predict --model out/models --input data --output p.parquet").expect(0);
        Self { project, messages: report.notes() + &report.warnings() }
    }

    /// Expects a refusal, and reads the file with the first query that it suggests.
    fn as_suggested(project: Project, keys: &str) -> Self {
        Self::as_filled_in(project, keys, "", "")
    }

    /// The same for the first query with this placeholder, which is replaced by `value`.
    fn as_filled_in(project: Project, keys: &str, placeholder: &str, value: &str) -> Self {
        let stderr = project.cb("run e.toml").expect(2).stderr;
        let mut queries = stderr.lines().filter_map(|line| line.split_once("`data.query` to: "));
        let (_, query) = queries
            .find(|(_, query)| query.contains(placeholder))
            .unwrap_or_else(|| panic!("{stderr}"));
        configure(&project, &format!("{keys}\nquery = '''{query} '''"));
        if !placeholder.is_empty() {
            project.cb("run e.toml").refused(&["syntax error"]);
            project.edit("e.toml", placeholder, value);
        }
        Self::read(project)
    }

    fn column(&self, name: &str) -> Vec<String> {
        read_column(&self.project.path("p.parquet"), name)
    }

    fn distinct(&self, name: &str) -> usize {
        BTreeSet::from_iter(self.column(name)).len()
    }

    /// The numbers of rows, learners and concepts.
    fn counts(&self) -> [usize; 3] {
        [self.column("learner").len(), self.distinct("learner"), self.distinct("concept")]
    }

    fn right(&self) -> usize {
        self.column("correct").iter().filter(|value| *value == "1").count()
    }
}

const STEPS: &str =
    "Anon Student Id\tProblem Name\tStep Name\tFirst Transaction Time\tFirst Attempt";
const STEP_COLUMNS: &str = "columns = { learner = 'Anon Student Id', concept = 'KC (Default)', \
    correct = 'First Attempt', order = 'First Transaction Time' }";

fn step(learner: usize, step: usize, outcome: &str, skills: &str) -> String {
    let (problem, part) = (step / 2, step % 2);
    format!("Stu_{learner}\tP{problem}\ts{part}\t2024-05-02 10:0{step}:00\t{outcome}\t{skills}")
}

fn steps(line: impl Fn(usize, usize) -> String) -> String {
    table(&format!("{STEPS}\tKC (Default)"), line)
}

#[test]
fn a_datashop_step_export_is_refused_with_its_mapping_and_read_by_it() {
    let outcomes = ["correct", "incorrect", "hint", "correct", "correct"];
    let skills = ["add~~carry", "carry~~add", "add", "carry"];
    let project = project(&steps(|u, s| step(u, s, outcomes[s % 5], skills[s % 4])), STEP_COLUMNS);
    project.cb("run e.toml").refused(&["found `correct`", "mappings/datashop_steps.yaml"]);
    configure(&project, &mapping("datashop_steps"));
    let rows = Rows::read(project);
    assert_eq!((rows.counts(), rows.right(), rows.distinct("item")), ([200, 20, 3], 120, 10));
}

#[test]
fn datashop_exports_vary_in_skill_models_dates_and_trials() {
    let line = |u, s: usize| {
        let (outcome, skill) = (if s == 0 { "study" } else { "correct" }, ["a", "", "b"][s.min(2)]);
        let line = step(u, s, if s == 9 { "HINT" } else { outcome }, &format!("one\t{skill}\t{s}"));
        // Newest first.
        line.replace(&format!("2024-05-02 10:0{s}:00"), &format!("{}/{}/2008 9:05", 10 - s, s + 9))
    };
    let text = table(&format!("{STEPS}\tKC (Single-KC)\tKC (Original)\tKC (Fine)"), line);
    let rows = Rows::read(project(&text, &mapping("datashop_steps")));
    assert_eq!((rows.counts(), &*rows.column("row")[0]), ([160, 20, 1], "9"));
    assert_contains(&rows.messages, &["20 rows of 200 are removed", "20 rows have no concept"]);
    let keys = format!("{}\ncolumns.concept = 'KC (Fine)'", mapping("datashop_steps"));
    assert_eq!(Rows::read(project(&text, &keys)).counts(), [180, 20, 9]);
}

#[test]
fn a_datashop_transaction_export_repeats_its_skill_columns() {
    let line = |u, s: usize| {
        format!("Stu_{u}\t2024-05-02 10:0{s}:00\t{}\tk{}\t{}", s % 2, s % 3, ["", "more"][s % 2])
    };
    let text = table("Anon Student Id\tTime\tOutcome\tKC (Default)\tKC (Default)", line);
    let keys =
        "columns = { learner = 'Anon Student Id', concept = 'KC (Default)', correct = 'Outcome' }";
    project(&text, keys)
        .cb("run e.toml")
        .refused(&["2 columns", "mappings/datashop_transactions.yaml"]);
    assert_eq!(Rows::as_suggested(project(&text, keys), keys).counts(), [200, 20, 6]);
    let rows = Rows::read(project(&text, &mapping("datashop_transactions")));
    assert_eq!((rows.counts(), &*rows.messages), ([200, 20, 6], "[][]"));
}

#[test]
fn only_the_first_attempt_of_a_transaction_export_is_kept() {
    let line = |u, s: usize| {
        let outcome = if s % 2 == 1 { "CORRECT" } else { ["CORRECT", "HINT", "INCORRECT"][s % 3] };
        format!("Stu_{u}\t2024-05-02 10:0{s}:00\tP\ts{}\t{}\t{outcome}\tk", s / 2, s % 2 + 1)
    };
    let header =
        "Anon Student Id\tTime\tProblem Name\tStep Name\tAttempt At Step\tOutcome\tKC (Mine)";
    let rows = Rows::read(project(&table(header, line), &mapping("datashop_transactions")));
    assert_eq!((rows.counts(), rows.right(), rows.distinct("item")), ([100, 20, 1], 40, 5));
}

#[test]
fn a_transaction_without_an_attempt_number_is_left_out() {
    let line =
        |u, s: usize| format!("Stu_{u}\t2024-05-02 10:0{s}:00\t{}\tCORRECT\tk", ["1", ""][s % 2]);
    let text = table("Anon Student Id\tTime\tAttempt At Step\tOutcome\tKC (Default)", line);
    let rows = Rows::read(project(&text, &mapping("datashop_transactions")));
    assert_eq!(rows.counts()[0], 100);
    project(&text.replace("\t1\t", "\t\t"), &mapping("datashop_transactions"))
        .cb("run e.toml")
        .refused(&["Attempt At Step"]);
}

#[test]
fn datashop_dates_that_read_two_ways_are_refused_and_a_dot_is_a_missing_duration() {
    let line = |u, s: usize| {
        let line = step(u, s, "correct", &format!("k\t{}", [".", "12"][s % 2]));
        line.replace(&format!("2024-05-02 10:0{s}:00"), &format!("{}/{}/2008 9:05", 10 - s, s + 1))
    };
    let text = table(&format!("{STEPS}\tKC (Default)\tStep Duration (sec)"), line);
    let keys = format!("{}\ncolumns.after = 'Step Duration (sec)'", mapping("datashop_steps"));
    project(&text, &keys).cb("run e.toml").refused(&["ambiguous", "`data.columns.day_first`"]);
    let rows = Rows::read(project(&text, &format!("{keys}\ncolumns.day_first = false")));
    assert_eq!((rows.counts()[0], &*rows.column("row")[0]), (200, "9"));
}

#[test]
fn blank_skills_and_times_of_a_datashop_export_are_named() {
    let keys = mapping("datashop_steps");
    let header = format!("{STEPS}\tKC (Default)\tKC (Mine)");
    let text = table(&header, |u, s| step(u, s, "correct", &format!("\tm{}", s % 4)));
    let rows = Rows::read(project(&text.replacen("2024-05-02 10:03:00", "", 1), &keys));
    assert_eq!(rows.counts(), [199, 20, 4]);
    assert_contains(&rows.messages, &["KC (Mine)", "is blank: 1"]);

    let no_skills = table(&format!("{STEPS}\tNote"), |u, s| step(u, s, "correct", "x"));
    project(&no_skills, &keys).cb("run e.toml").refused(&["no row has a concept", "KC (NAME)"]);
    let no_times = steps(|u, s| format!("Stu_{u}\tP\ts{s}\t\tcorrect\tk"));
    project(&no_times, &keys).cb("run e.toml").refused(&["\"First Transaction Time\" is blank"]);
}

#[test]
fn the_kdd_cup_keeps_bracketed_skills_as_written() {
    let skills = ["[Rule: a; {b, c}]", "[Rule: a; {b, c}]~~plain", "plain", "", "[0, 1]"];
    let header = STEPS.replace("\tFirst Attempt", "\tCorrect First Attempt") + "\tKC(SubSkills)";
    let text = table(&header, |u, s| step(u, s, ["0", "1"][s % 2], skills[s % 5]));
    let rows = Rows::read(project(&text, &mapping("kdd_cup")));
    assert_eq!((rows.counts(), &*rows.column("concept")[0]), ([160, 20, 4], skills[0]));
}

#[test]
fn an_item_of_two_columns_and_an_empty_order_are_read_as_suggested() {
    let text = steps(|u, s| step(u, s, ["0", "1"][s % 2], "k"));
    let two = STEP_COLUMNS.replace(" }", ", item = ['Problem Name', 'Step Name'] }");
    assert_eq!(Rows::as_suggested(project(&text, &two), STEP_COLUMNS).distinct("item"), 10);
    let text = text.replacen("2024-05-02 10:03:00", "", 1);
    assert_eq!(Rows::as_suggested(project(&text, STEP_COLUMNS), STEP_COLUMNS).counts()[0], 199);
}

#[test]
fn dates_that_can_be_read_two_ways_are_read_as_suggested() {
    let text = steps(|u, s| step(u, s, ["0", "1"][s % 2], "k"));
    let text = text.replace("2024-05-02", "5/2/2024").replace(":00\t", "\t");
    assert_eq!(Rows::as_suggested(project(&text, STEP_COLUMNS), STEP_COLUMNS).counts()[0], 200);
}

#[test]
fn a_missing_pick_is_removed_as_suggested() {
    let keys = "columns = { learner = 'user', concept = 'tag', answer = 'pick', key = 'right' }";
    for missing in ["", "NA", "-1"] {
        let pick = |u: usize, s: usize| if (u, s) == (4, 4) { missing } else { ["1", "2"][s % 2] };
        let text =
            table("user,tag,pick,right", |u, s| format!("{u},t,{},{}", pick(u, s), s % 3 + 1));
        assert_eq!(Rows::as_suggested(project(&text, keys), keys).counts()[0], 199, "{missing}");
    }
}

#[test]
fn lectures_and_partial_credit_are_read_as_suggested() {
    let keys = "columns = { learner = 'user', concept = 'content', correct = 'score' }";
    let text = |odd| {
        table("user,content,score", |u, s| {
            format!("{u},{s},{}", if s == 4 { odd } else { ["0", "1"][s % 2] })
        })
    };
    let others = "<values that are not answers>";
    assert_eq!(Rows::as_filled_in(project(&text("-1"), keys), keys, others, "-1").counts()[0], 180);
    let rows = Rows::as_filled_in(project(&text("0.5"), keys), keys, "<lowest right score>", "0.5");
    assert_eq!((rows.counts()[0], rows.right()), (200, 120));
}

#[test]
fn advice_for_other_outcomes_runs_only_once_the_right_values_are_filled_in() {
    let keys = "columns = { learner = 'user', concept = 'content', correct = 'score' }";
    for (right, wrong, placeholder, value) in [
        ("pass", "fail", "<right values>", "'pass'"),
        ("1", "-1", "<right values>", "1"),
        ("1", "2", "<right values>", "1"),
        ("0,75", "0,25", "<lowest right score>", "0.5"),
    ] {
        let line = |u, s| format!("{u};{s};{}", if s < 7 { right } else { wrong });
        let project = project(&table("user;content;score", line), keys);
        let rows = Rows::as_filled_in(project, keys, placeholder, value);
        assert_eq!((rows.counts()[0], rows.right()), (200, 140), "{right}");
    }
}

#[test]
fn a_review_log_is_one_learners() {
    for time in ["170000{}0000", "2024-05-02T10:00:00.{}+00:00"] {
        let line = |u, s: usize| {
            format!("{s},{},{}", s % 4 + 1, time.replace("{}", &format!("{u:02}{s}")))
        };
        let keys = "columns = { concept = 'card_id', correct = 'review_rating' }";
        let project = project(&table("card_id,review_rating,review_time", line), keys);
        project.cb("run e.toml").refused(&["`learner`", "data.query", "mappings/review_log.yaml"]);
        project.cb("run e.toml").refused(&["in place of `data.columns`", "data.tables.questions"]);
        configure(&project, &format!("{keys}\n{}", mapping("review_log")));
        project.cb("run e.toml").refused(&["`card_id`", "override those of `data.mapping`"]);
        configure(&project, &mapping("review_log"));
        project.cb("run e.toml").refused(&["split = \"time\""]);
        configure(&project, &format!("split = 'time'\n{}", mapping("review_log")));
        let rows = Rows::read(project);
        assert_eq!((rows.counts(), rows.right()), ([200, 1, 10], 140));
    }
}

#[test]
fn ednet_has_a_file_for_each_learner_and_a_table_of_questions() {
    let project = Project::new();
    for learner in 0..20 {
        let line =
            |s: usize| format!("{},q{},{}\n", 1000 * s, s % 3, ["a", "b", ""][s % 2 + s / 10 * 2]);
        let lines = String::from_iter((0..=10).map(line));
        project.write(
            &format!("data/u{learner}.csv"),
            format!("timestamp,question_id,user_answer\n{lines}"),
        );
    }
    project.write("questions.csv", "question_id,correct_answer,tags\nq0,a,1;2\nq1,b,2;1\nq2,a,3\n");
    configure(&project, &mapping("ednet"));
    project.cb("run e.toml").refused(&["questions", "data.tables"]);
    configure(&project, &format!("tables.questions = 'questions.csv'\n{}", mapping("ednet")));
    let rows = Rows::read(project);
    assert_eq!((rows.counts(), rows.right()), ([200, 20, 2], 120));
}

#[test]
fn a_wide_matrix_has_a_column_for_each_question() {
    let questions = Vec::from_iter((1..=10).map(|number| format!("Q{number}")));
    let line = |u| format!("{u:03},{},0,1,1,0,1,0,1,1,0\n", if u == 7 { "NA" } else { "1" });
    let text = format!("student,{}\n{}", questions.join(","), String::from_iter((0..20).map(line)));
    let project = project(&text, "columns.learner = 'student'");
    project.cb("run e.toml").refused(&["data.query", "mappings/wide_matrix.yaml"]);
    configure(&project, &format!("columns.learner = 'student'\n{}", mapping("wide_matrix")));
    let rows = Rows::read(project);
    assert_eq!((rows.counts(), &rows.column("concept")[..10]), ([199, 20, 10], &questions[..]));
    assert_eq!(rows.column("learner")[0], "000");
}

#[test]
fn a_wide_matrix_may_have_an_index_and_any_name_for_its_ids() {
    for (header, start) in [(",student", "{},s{}"), ("", "s{}"), ("position", "s{}")] {
        let line = |u: usize| format!("{},{},1\n", start.replace("{}", &u.to_string()), u % 2);
        let text = format!("{header},Q1,Q2\n{}", String::from_iter((0..20).map(line)));
        let rows = Rows::read(project(&text, &mapping("wide_matrix")));
        assert_eq!((rows.counts(), &*rows.column("learner")[0]), ([40, 20, 2], "s0"), "{header}");
    }
}

#[test]
fn a_wide_matrix_may_lack_ids_and_have_thousands_of_questions() {
    let header = Vec::from_iter((0..5000).map(|number| format!("q{number}"))).join(",");
    let line =
        |u: usize| Vec::from_iter((0..5000).map(|q| ["0", "1"][(u + q * q) % 3 % 2])).join(",");
    let text = format!("{header},total\n{}", String::from_iter((0..10).map(|u| line(u) + ",7\n")));
    let project = project(&text, &mapping("wide_matrix"));
    project.cb("run e.toml").refused(&["column `total`", "data.columns.ignore"]);
    configure(&project, &format!("columns.ignore = 'total'\n{}", mapping("wide_matrix")));
    assert_eq!(Rows::read(project).counts(), [50_000, 10, 5000]);
}

#[test]
fn moodles_attempts_follow_their_dates_and_each_file_is_a_quiz() {
    let attempts = |dates: [&str; 2]| {
        let line =
            |u: usize| format!("Lee,Kim{u},{},1.00\nLee,Kim{u},{},0.00\n", dates[0], dates[1]);
        format!(
            "Surname,First name,Started on,Q. 1 /1.00\n{}",
            String::from_iter((0..10).map(line))
        )
    };
    let project = Project::new();
    project.write("data/a.csv", attempts(["10 March 2024  1:00 PM", "10 March 2024  9:00 AM"]));
    project.write("data/b.csv", attempts(["9 March 2024  9:00 AM", "2 March 2024  9:00 AM"]));
    configure(&project, &mapping("moodle"));
    let rows = Rows::read(project);
    let by_position = |name| {
        let cells = rows.column("position").into_iter().zip(rows.column(name));
        Vec::from_iter(BTreeSet::from_iter(cells).into_iter().map(|(_, cell)| cell))
    };
    assert_eq!(by_position("concept"), ["b: Q. 1", "b: Q. 1", "a: Q. 1", "a: Q. 1"]);
    assert_eq!(by_position("correct"), ["0", "1", "0", "1"]);

    rows.project.write("data/b.csv", attempts(["9 mars 2024", "2 mars 2024"]));
    rows.project.cb("run e.toml").refused(&["several attempts", "mars"]);
}

#[test]
fn transactions_without_an_attempt_number_keep_first_attempts_and_clear_dates() {
    let header = "Anon Student Id\tTime\tProblem Name\tStep Name\tOutcome\tKC (Default)";
    let line = |u, s: usize| {
        let outcome = ["INCORRECT", "CORRECT"][s % 2];
        format!("s{u}\t3/1/2014 9:0{s}\tP{}\tstep\t{outcome}\tk", s / 2)
    };
    let project = project(&table(header, line), &mapping("datashop_transactions"));
    project.cb("run e.toml").refused(&["ambiguous", "data.columns.day_first"]);
    configure(
        &project,
        &format!("columns.day_first = false\n{}", mapping("datashop_transactions")),
    );
    let rows = Rows::read(project);
    assert_eq!((rows.counts(), rows.right()), ([100, 20, 1], 0));
}

#[test]
fn moodles_ungraded_answers_are_counted() {
    let line = |u: usize| {
        format!("Lee,Kim{u},1.00,{}\n", ["Requires grading", "-", "0.00", "1.00"][u % 4])
    };
    let text = format!(
        "Surname,First name,Q. 1 /1.00,Q. 2 /1.00\n{}",
        String::from_iter((0..20).map(line))
    );
    let rows = Rows::read(project(&text, &mapping("moodle")));
    assert_eq!(rows.counts()[0], 30);
    assert_contains(&rows.messages, &["5 answers are left out", "Requires grading"]);
}

#[test]
fn moodles_grades_have_dashes_and_a_row_of_averages() {
    let line = |u: usize| {
        format!("Lee,Kim{u},2.00,{},{},1.00\n", ["-", "1.00"][u % 2], ["2.00", "1.00"][u % 2])
    };
    let header = "\u{feff}Surname,First name,Grade/4.00,Q. 1 /1.00,Q. 2 /2.00,Q. 3 /1.00";
    let text = format!(
        "{header}\n{}Overall average,,2.00,1.00,1.50,1.00\n",
        String::from_iter((0..20).map(line))
    );
    let project =
        project(&text, "columns = { learner = 'Surname', concept = ['Q. 1 /1.00', 'Q. 2 /2.00'] }");
    project.cb("run e.toml").refused(&["data.query", "mappings/moodle.yaml"]);
    configure(&project, &mapping("moodle"));
    let rows = Rows::read(project);
    assert_eq!((rows.counts(), rows.right()), ([50, 20, 3], 40));
}

#[test]
fn json_with_a_line_for_each_learner_is_read_directly() {
    let pairs = "[[4, 1], [3, 0], [\"b\", true]]\n".repeat(20);
    let rows = Rows::read(project(&pairs, "format = 'sequences'"));
    assert_eq!((rows.counts(), rows.right()), ([60, 20, 3], 40));

    let line =
        |u| format!("{{\"student\": \"s{u}\", \"tasks\": [4, 3, 4], \"results\": [1, 0, 1]}}\n");
    let text = String::from_iter((0..20).map(line));
    let keys = "columns = { learner = 'student', concept = 'tasks', correct = 'results' }";
    let rows = Rows::read(project(&text, keys));
    assert_eq!((rows.counts(), rows.right()), ([60, 20, 2], 40));
    let uneven = project(&text.replacen("4, 3, 4", "4, 3", 1), keys);
    uneven
        .cb("run e.toml")
        .refused(&["line 1, column `tasks`: found 2 values where `results` has 3"]);
}
