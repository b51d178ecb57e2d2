//! The catalogue: finding and downloading its files, and overriding its settings.

use std::fs;
use std::path::Path;

use crate::mock::{Reply, Server};
use crate::support::*;

/// Runs `cb` with a mock as the only server, and with `CB_DATA_DIR` if it is not empty.
fn cb(project: &Project, arguments: &str, server: &Server, data_dir: &str) -> Outcome {
    let mut command = project.command(arguments);
    command.env("CB_CATALOGUE_ENDPOINT", &server.url).env("CB_DATA_DIR", data_dir);
    command.output().unwrap().into()
}

fn project_with(data: &str) -> Project {
    let project = Project::new();
    project.write("e.toml", format!("[set.data]\n{data}\n{}", runs(&["concept_mean"])));
    project
}

fn empty_server() -> Server {
    Server::start(|_| Reply::new(404, ""))
}

/// Histories in the three-line format.
fn histories(learners: usize) -> String {
    "4\n1,2,1,2\n0,1,1,0\n".repeat(learners)
}

#[test]
fn every_entry_is_listed_with_its_source_terms_and_citation() {
    let listed = cb(&Project::new(), "data list", &empty_server(), "").expect(0).stdout;
    let files = fs::read_dir(repo_path("catalogue")).unwrap().map(|file| file.unwrap().path());
    for name in files.map(|file| file.file_stem().unwrap().to_string_lossy().into_owned()) {
        let entry = listed.split("\n\n").find(|entry| entry.starts_with(&format!("{name}: ")));
        assert_contains(entry.unwrap(), &["Source: https://", "Terms: ", "Cite: "]);
    }
    assert_contains(&listed, &["(3.3 MB to download)", "(bring your own "]);
    assert!(!listed.contains("at hand"), "{listed}");
}

#[test]
fn a_misspelled_name_gets_a_suggestion() {
    let outcome = project_with("dataset = 'asist2009'").cb("check e.toml");
    outcome.refused(&["e.toml:2", "not in the catalogue", "did you mean `assist2009`?"]);
}

#[test]
fn a_dry_run_downloads_nothing() {
    let (project, server) = (project_with("dataset = 'statics'"), empty_server());
    let outcome = cb(&project, "check e.toml", &server, "").expect(0);
    assert_contains(&outcome.stdout, &["to run, from its download step"]);
    assert!(server.take().is_empty());
}

#[test]
fn a_file_with_the_right_name_and_other_content_is_never_used() {
    let project = project_with("dataset = 'statics'");
    project.write("data/deep/statics_train1.csv", histories(9));
    let server = Server::start(|_| Reply::new(200, histories(200_000)));
    let outcome = cb(&project, "run e.toml", &server, "data").expect(1);
    assert_contains(
        &outcome.stderr,
        &["does not match its checksum", "data/deep/statics_train1.csv has that name but other"],
    );
    let route =
        "/arghosh/AKT/01b7e8d7d7c862cabc9467108e3e7f2555653a88/data/statics/statics_train1.csv";
    assert_eq!(server.take()[0].route, route);
}

#[test]
fn a_failed_download_points_to_the_data_folder() {
    let (project, server) = (project_with("dataset = 'statics'"), empty_server());
    let outcome = cb(&project, "run e.toml", &server, "").expect(1);
    assert_contains(&outcome.stderr, &["statics_train1.csv", "404", "set CB_DATA_DIR"]);
    cb(&project, "run e.toml", &server, "nowhere").refused(&["CB_DATA_DIR is nowhere"]);
}

#[test]
fn the_users_keys_override_the_entrys_from_any_layer() {
    let project = project_with("collapse_repeats = false\npath = 'own.txt'");
    project.write("own.txt", histories(20));
    let report = project.run("--set data.dataset=assist2009");
    assert_eq!(report.rows(), [56, 12, 12]);
    let config = &report.run("concept_mean")["config"];
    assert_eq!(config["data.format"], "sequences");
    assert_eq!(config["data.collapse_repeats"], false);
    for page in ["out/index.html", "out/table.md", "out/results.json"] {
        assert_contains(&project.read(page), &["Feng, Heffernan and Koedinger"]);
    }
}

#[test]
fn naming_other_data_drops_the_earlier_datas_keys() {
    let project = Project::with_quiz(&["concept_mean"]);
    let checked = project.cb("check e.toml --set data.dataset=statics").expect(0).stdout;
    assert!(checked.contains("statics_test1.csv") && !checked.contains("quiz.csv"), "{checked}");

    let project = project_with("dataset = 'statics'");
    let checked = project.cb("check e.toml --set data.format=simulated").expect(0).stdout;
    assert!(!checked.contains("statics"), "{checked}");
}

#[test]
fn a_set_that_the_user_brings_says_where_to_get_it() {
    let outcome = project_with("dataset = 'xes3g5m'").cb("check e.toml");
    outcome.refused(&["test_quelevel.csv", "https://github.com/ai4ed/XES3G5M", "set `data.path`"]);
}

#[test]
fn the_users_files_are_found_from_the_folder_or_the_main_file() {
    let project = project_with("dataset = 'xes3g5m'");
    let line =
        |learner: i32, fold: i32| format!("{fold},{learner},\"1,2,3\",\"5,6_7,5\",\"0,1,1\"\n");
    let header = "fold,uid,questions,concepts,responses\n".to_owned();
    let train = "xes/question_level/train_valid_sequences_quelevel.csv";
    project.write(train, (0..10).fold(header.clone(), |text, id| text + &line(id, id % 5)));
    let missing = project.cb("check e.toml --set data.path=xes");
    missing.refused(&["also needs question_level/test_quelevel.csv", "`data.test`"]);

    project.write("xes/question_level/test_quelevel.csv", header + &line(10, -1));
    for path in ["xes", "xes/question_level", train] {
        assert_eq!(project.run(&format!("--set data.path={path}")).rows(), [24, 6, 3]);
    }
}

/// A header, and then `line(learner, step)` for ten learners' four steps.
fn table(header: &str, line: impl Fn(usize, usize) -> String) -> String {
    (0..40).fold(format!("{header}\n"), |text, row| text + &line(row / 4, row % 4) + "\n")
}

/// The concepts, items and results of one test learner, who is 1 of 10 with 3 answers kept of 4.
fn read_recipe(name: &str, path: &str, files: &[(&str, String)]) -> [Vec<String>; 3] {
    let project = project_with(&format!("dataset = '{name}'\npath = '{path}'"));
    files.iter().for_each(|(name, text)| project.write(name, text));
    let report = project.run("");
    assert_eq!(report.rows(), [18, 6, 6], "{name}");
    let file = project.path("out/predictions/concept-mean/fold-0-seed-0.parquet");
    let results = report.predictions("concept_mean").into_iter().map(|row| row.correct.to_string());
    [read_column(&file, "concept"), read_column(&file, "item"), results.collect()]
        .map(|column| column[..3].to_vec())
}

#[test]
fn each_recipe_reads_an_imitation_of_its_layout() {
    let results = ["true", "false", "true"];
    let text =
        table("user_id,problem_id,skill_id,correct,start_time,ms_first_response", |user, step| {
            let (skill, score) = [("7", "1"), ("8", "0.5"), ("", "1"), ("7", "1.0")][step];
            format!("{user},{step},{skill},{score},2012-09-28 15:11:0{step},900")
        });
    let read = read_recipe("assist2012", "a.csv", &[("a.csv", text)]);
    assert_eq!(read, [["7", "8", "7"], ["0", "1", "3"], results]);

    let kdd = [
        ("algebra2005", "algebra_2005_2006", "Default"),
        ("bridge2006", "bridge_to_algebra_2006_2007", "SubSkills"),
    ];
    for (name, file, model) in kdd {
        let header = format!(
            "Anon Student Id\tProblem Name\tStep Name\tFirst Transaction Time\tCorrect First Attempt\tKC({model})"
        );
        let text = table(&header, |user, step| {
            let (skill, right) = [("a", 1), ("b~~a", 0), ("", 1), ("b", 1)][step];
            format!("s{user}\tP\tx={step}\t2005-09-09 12:24:0{step}.0\t{right}\t{skill}")
        });
        let files = [(&*format!("kdd/{file}_train.txt"), text), ("kdd/notes.txt", String::new())];
        let read = read_recipe(name, "kdd", &files);
        assert_eq!(read, [["a", "a|b", "b"], ["P / x=0", "P / x=1", "P / x=3"], results]);
    }

    let names = Vec::from_iter((0..10).map(|user| format!("EdNet/KT1/u{user}.csv")));
    let history = "timestamp,solving_id,question_id,user_answer,elapsed_time\n\
                   1565096190868,1,q1,a,9\n1565096290868,2,q2,a,9\n1565096390868,3,q2,,9\n1565096490868,4,q3,c,9\n";
    let mut files = Vec::from_iter(names.iter().map(|name| (name.as_str(), history.to_owned())));
    let questions = "question_id,correct_answer,tags\nq1,a,1;2\nq2,b,2\nq3,c,3\n";
    files.push(("EdNet/contents/questions.csv", questions.into()));
    for path in ["EdNet", "EdNet/KT1"] {
        let read = read_recipe("ednet", path, &files);
        assert_eq!(read, [["1|2", "2", "3"], ["q1", "q2", "q3"], results]);
    }
}

#[test]
fn eedis_metadata_is_that_of_the_task_whose_answers_are_given() {
    let answers =
        table("QuestionId,UserId,AnswerId,IsCorrect,CorrectAnswer,AnswerValue", |user, step| {
            format!("{step},{user},{},{},1,{}", 4 * user + step, (step + 1) % 2, 1 + step % 2)
        });
    // Newest first, and the last step has no subjects.
    let dates = table("AnswerId,DateAnswered", |user, step| {
        format!("{}.0,2019-10-08 10:0{}:00.000", 4 * user + step, 9 - step)
    });
    let subjects = "QuestionId,SubjectId\n0,\"[3, 71]\"\n1,[3]\n2,\"[3, 9]\"\n";
    let path = "data/train_data/train_task_1_2.csv";
    let files = [
        (path, answers),
        ("data/metadata/answer_metadata_task_1_2.csv", dates),
        ("data/metadata/question_metadata_task_1_2.csv", subjects.into()),
        ("data/metadata/subject_metadata.csv", "SubjectId,Level\n3,0\n9,3\n71,1\n".into()),
        ("data/metadata/question_metadata_task_3_4.csv", "QuestionId,SubjectId\n".into()),
    ];
    let read = read_recipe("eedi", path, &files);
    assert_eq!(read, [["9", "3", "71"], ["2", "1", "0"], ["true", "false", "true"]]);
}

#[test]
fn slepemapy_counts_an_empty_pick_as_wrong() {
    let header = "id;user;place_asked;place_answered;type;options;inserted;response_time";
    let text = table(header, |user, step| {
        let (picked, options) = [("5", "[]"), ("", "[]"), ("6", "[5, 6]"), ("5", "[5, 7]")][step];
        format!("0;{user};5;{picked};1;{options};2013-09-28 15:11:0{step};900")
    });
    let project = project_with("dataset = 'slepemapy'\npath = '.'");
    project.write("answer.csv", text);
    let results = project.run("").predictions("concept_mean").into_iter().map(|row| row.correct);
    assert_eq!(Vec::from_iter(results), [true, false, false, true].repeat(2));
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_butterflies_records_give_the_rows_of_the_reshaped_file() {
    let (project, data) = (project_with("dataset = 'butterflies'"), repo_path("../shared/data"));
    let outcome = cb(&project, "run e.toml --out out", &empty_server(), &data).expect(0);
    let report = project.report("out", outcome);
    assert_eq!(report.rows(), [4480, 960, 960]);
    let reshaped = fs::read_to_string(format!("{data}/butterflies/answers.csv")).unwrap();
    let lines = Vec::from_iter(reshaped.lines().skip(1));
    for row in report.predictions("concept_mean") {
        let line = lines[40 * row.learner.parse::<usize>().unwrap() + row.position as usize];
        let cells = Vec::from_iter(line.split(','));
        assert_eq!(row.correct, cells[3] == cells[5]);
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_data_folder_serves_every_download_with_its_published_test_rows() {
    let (server, data) = (empty_server(), repo_path("../shared/data"));
    let sets = [
        ("assist2009", 52_000),
        ("assist2015", 138_458),
        ("assist2017", 204_110),
        ("statics", 36_412),
        ("junyi", 283_052),
    ];
    for (name, test_rows) in sets {
        let project = project_with(&format!("dataset = '{name}'"));
        let run = |flags: &str| {
            let outcome = cb(&project, &format!("run e.toml --out out {flags}"), &server, &data);
            project.report("out", outcome.expect(0)).rows()
        };
        let (published, fold) = (run(""), run("--set data.fold=1"));
        assert_eq!([published[2], fold[2]], [test_rows; 2]);
        assert_eq!(published[0] + published[1], fold[0] + fold[1]);
        assert_ne!(published[1], fold[1]);
    }
    let listed = cb(&Project::new(), "data list", &server, &data).expect(0).stdout;
    assert_eq!(listed.matches("(at hand)").count(), 7);
    assert!(server.take().is_empty());
}

#[test]
#[ignore = "needs ../shared/data"]
fn a_broken_download_resumes_and_is_then_cached() {
    let server = Server::start(|request| {
        let name = Path::new(&request.route).file_name().unwrap().display();
        let bytes = fs::read(repo_path(&format!("../shared/data/statics/{name}"))).unwrap();
        match request.headers.get("range") {
            None => Reply { cut: Some(1000), ..Reply::new(200, bytes) },
            Some(range) => {
                assert_eq!(range, "bytes=1000-");
                Reply::new(206, &bytes[1000..])
            }
        }
    });
    let project = project_with("dataset = 'statics'");
    for requests in [6, 0] {
        let outcome = cb(&project, "run e.toml --out out", &server, "").expect(0);
        assert_eq!(project.report("out", outcome).rows()[2], 36_412);
        assert_eq!(server.take().len(), requests);
    }
}
