//! A user's files are never overwritten, and no result is cached under content that it did not read.

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use crate::support::*;

#[test]
fn an_output_that_would_replace_an_input_is_refused() {
    let answers = quiz(10, 4, true);
    for (data, out) in [
        ("results.csv", "."),
        ("out/results.csv", "link"),
        ("out/predictions/elo/old.csv", "out"),
        ("out/models/elo/fold-0-seed-0/answers.csv", "out/../out"),
    ] {
        let project = Project::with_quiz(&["elo"]);
        project.write("out/keep", "");
        symlink("out", project.path("link")).unwrap();
        project.write(data, &answers);
        let outcome = project.cb(&format!("run e.toml --set data.path={data} --out {out}"));
        outcome.refused(&["--out", "would overwrite the input", data]);
        assert_eq!(project.read(data), answers);
    }
}

#[test]
fn an_input_beside_the_outputs_is_allowed() {
    let project = Project::with_quiz(&["elo"]);
    project.cb("run e.toml --out .").expect(0);
    project.cb("run e.toml --out .").expect(0);
}

#[test]
fn predict_and_report_keep_their_inputs() {
    let project = Project::with_quiz(&["elo"]);
    project.run("");
    let model = "out/models/elo/fold-0-seed-0";
    project.write("new/part.csv", project.read("quiz.csv"));
    for output in ["new/part.csv", &format!("{model}/model.json"), &format!("{model}/reading.json")]
    {
        let before = project.read(output);
        let outcome = project.cb(&format!("predict --model {model} --input new --output {output}"));
        outcome.refused(&["--output would overwrite the input", output]);
        assert_eq!(project.read(output), before);
    }
    for _ in 0..2 {
        project
            .cb(&format!("predict --model {model} --input new --output {model}/p.csv"))
            .expect(0);
    }

    project.write("out/notes.md", "{{ title }}");
    project.cb("report out --template out/notes.md").refused(&["would overwrite", "out/notes.md"]);
}

#[test]
fn a_data_file_replaced_before_its_step_runs_is_not_cached_under_the_old_content() {
    let project = Project::with_quiz(&["concept_mean"]);
    let (old, new) = (project.read("quiz.csv"), quiz(30, 7, false));
    let expected = project.run("").reproducible_parts();

    // With every key locked, the command hashes the file and then waits.
    project.cache_entries("artifacts").iter().for_each(|entry| fs::remove_dir_all(entry).unwrap());
    let locks = project.cache_entries("locks").into_iter().map(|path| File::open(path).unwrap());
    let locks = Vec::from_iter(locks.inspect(|lock| lock.lock().unwrap()));
    let mut child = project.start("");
    let open_files = format!("/proc/{}/fd", child.id());
    eventually("the command waits for a lock", || {
        let mut files = fs::read_dir(&open_files).unwrap().flatten();
        files.any(|file| {
            fs::read_link(file.path()).is_ok_and(|path| path.to_string_lossy().contains("/locks/"))
        })
    });
    project.write("quiz.csv", &new);
    drop(locks);
    assert_eq!(child.wait().unwrap().code(), Some(1));
    assert_contains(&project.read("stderr.txt"), &["quiz.csv changed during this run"]);

    project.write("quiz.csv", old);
    assert_eq!(project.run("").reproducible_parts(), expected);
}

#[test]
fn a_file_that_is_changed_and_restored_while_its_step_runs_fails_the_step() {
    let project = Project::with_quiz(&[]);
    project.write("weights.txt", "old");
    let fit = "['sh', '-c', 'sleep 0.1; printf new > weights.txt; printf old > weights.txt']";
    let model =
        format!("kind = 'command', fit = {fit}, predict = ['true'], files = ['weights.txt']");
    project.write("e.toml", format!("{QUIZ}\n[[run]]\nset.model = {{ {model} }}"));
    let report = project.run_with_status("", 1);
    assert_contains(&report.outcome.stderr, &["weights.txt changed during this run"]);
}
