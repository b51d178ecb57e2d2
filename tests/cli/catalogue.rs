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

#[test]
#[ignore = "needs ../shared/data"]
fn the_data_folder_serves_every_download_with_its_published_test_rows() {
    let (server, data) = (empty_server(), repo_path("../shared/data"));
    let sets = [
        ("assist2009", 52_000),
        ("assist2015", 138_458),
        ("assist2017", 204_110),
        ("statics", 36_412),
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
    assert_eq!(listed.matches("(at hand)").count(), 5);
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
