//! Caching: what reruns, damaged artifacts, concurrent processes and failed jobs.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

use crate::support::*;

const KINDS: [&str; 5] = ["always_correct", "concept_mean", "forest", "xgboost", "dkt"];

/// The cached files with this name.
fn cached(project: &Project, name: &str) -> Vec<PathBuf> {
    let artifacts = project.path("cache/v1/artifacts").read_dir().unwrap();
    artifacts
        .map(|entry| entry.unwrap().path().join("files").join(name))
        .filter(|file| file.exists())
        .collect()
}

#[test]
fn a_change_reruns_exactly_what_depends_on_it() {
    let project = Project::with_quiz(&KINDS);
    let first = project.run("");
    assert_eq!(first.ran("fit").len(), KINDS.len());
    assert_eq!(first.json["steps"]["cached"], 0);

    let again = project.run("--jobs 1");
    assert_eq!(again.json["steps"]["ran"], 0);
    assert_eq!(again.json["runs"], first.json["runs"]);

    project.write("moved/answers.txt", project.read("quiz.csv"));
    assert_eq!(project.run("--set data.path=moved/answers.txt").json["steps"]["ran"], 0);
    project.edit("e.toml", "name = \"dkt\"", "name = \"renamed\"");
    assert_eq!(project.run("--set train.lr=6.0e-3").json["steps"]["ran"], 0);

    // Only a network reads `train.lr`, and only scoring reads `eval`.
    let faster = project.run("--set train.lr=0.01");
    assert_eq!(faster.ran("fit"), ["renamed"]);
    assert_eq!(
        faster.json["steps"]["ran"], 9,
        "a fit, two predictions, audits and scores, an analysis and the comparison"
    );
    let skipping = project.run("--set eval.skip_first=1");
    let scoring = ["score", "analyse", "compare"].map(|kind| skipping.ran(kind).len());
    assert_eq!(scoring, [2 * KINDS.len(), KINDS.len(), 1]);
    assert_eq!(skipping.json["steps"]["ran"], scoring.iter().sum::<usize>());

    flip_first_answer(&project, "u4");
    let test_edit = project.run("");
    assert!(test_edit.ran("fit").is_empty());
    assert!(test_edit.ran("audit").iter().all(|subject| subject.ends_with(", test")));
    assert_eq!(test_edit.ran("features"), ["test rows"]);

    flip_first_answer(&project, "u3");
    assert_eq!(project.run("").ran("fit"), ["renamed", "xgboost"]);

    flip_first_answer(&project, "u0");
    assert_eq!(project.run("").ran("fit"), ["concept_mean", "forest", "renamed", "xgboost"]);
}

#[test]
fn a_new_concept_in_the_test_rows_retrains_nothing() {
    let project = Project::with_quiz(&["concept_mean", "logistic"]);
    project.run("");
    project.write("quiz.csv", project.read("quiz.csv") + "a,0,a0,a0|a1|b1|b2,a1,test\n");
    let report = project.run("");
    assert!(report.ran("fit").is_empty());
    assert_eq!(report.predictions("logistic")[0].learner, "a");
}

#[test]
fn a_damaged_artifact_or_index_is_rebuilt() {
    let project = Project::with_quiz(&["concept_mean", "dkt"]);
    let expected = project.run("").predictions("dkt");
    let weights = &cached(&project, "weights.safetensors")[0];
    let intact = fs::read(weights).unwrap();
    let mut altered = intact.clone();
    *altered.last_mut().unwrap() ^= 1;

    for damage in [None, Some(&intact[..100]), Some(&altered[..])] {
        damage.map_or_else(|| fs::remove_file(weights), |bytes| fs::write(weights, bytes)).unwrap();
        let report = project.run("");
        assert_eq!((report.ran("fit"), &report.json["steps"]["ran"]), (vec!["dkt"], &1.into()));
        assert_eq!(report.predictions("dkt"), expected);
    }

    project.write("cache/v1/index/conf", "not a database");
    assert_eq!(project.run("").json["steps"]["ran"], 0);
}

#[test]
fn the_number_of_jobs_changes_no_prediction() {
    let kinds = ["random", "logistic", "forest", "xgboost", "mlp", "dkt"];
    let projects = [1, 2].map(|_| Project::with_quiz(&kinds));
    let [one, two] = [0, 1].map(|index| projects[index].run(&format!("--jobs {}", index + 1)));
    for kind in kinds {
        assert_eq!(one.predictions(kind), two.predictions(kind), "{kind}");
    }
}

#[test]
fn a_lone_fit_gives_the_same_bits_on_the_cores_that_are_idle() {
    for (kind, shard_size) in [("tracer", 30), ("akt", 30), ("dkt", 30), ("mlp", 100)] {
        let predictions = |jobs| {
            let project = Project::with_quiz(&[kind]);
            project
                .run(&format!("--jobs {jobs} --set train.shard_size={shard_size}"))
                .predictions(kind)
        };
        assert_eq!(predictions(1), predictions(3), "{kind}");
    }
}

#[test]
fn two_processes_share_a_cache_and_split_the_work() {
    let kinds = ["concept_mean", "xgboost", "dkt"];
    let steps = Project::with_quiz(&kinds).run("").json["steps"]["ran"].as_u64().unwrap();
    let project = Project::with_quiz(&kinds);
    let start = |out| {
        let mut command = project.command(&format!("run e.toml --out {out}"));
        (out, command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
    };
    let [a, b] = ["a", "b"].map(start).map(|(out, child)| {
        project.report(out, Outcome::from(child.wait_with_output().unwrap()).expect(0))
    });
    assert_eq!(
        a.json["steps"]["ran"].as_u64().unwrap() + b.json["steps"]["ran"].as_u64().unwrap(),
        steps
    );
    assert_eq!(a.predictions("dkt"), b.predictions("dkt"));
}

#[test]
fn a_failed_job_fails_its_own_run_only_and_leaves_a_log() {
    let project = Project::with_quiz(&["concept_mean", "mlp", "dkt"]);
    project.edit("e.toml", "kind = \"mlp\"", "kind = \"mlp\"\nset.train.lr = 1e30");
    // The LSTM's weights would take terabytes.
    project.edit("e.toml", "kind = \"dkt\"", "kind = \"dkt\"\nset.model.width = 400000");
    let report = project.run_with_status("", 2);
    assert_eq!(
        ["concept_mean", "mlp", "dkt"].map(|run| &report.run(run)["status"]),
        ["ok", "failed", "failed"]
    );
    assert_eq!(report.json["steps"]["failed"], 2);
    let reason = |run| report.run(run)["reason"].as_str().unwrap();
    assert_contains(reason("dkt"), &["model.width = 400000"]);
    let log = reason("mlp").rsplit_once("(log: ").unwrap().1.trim_end_matches(')');
    assert_contains(&fs::read_to_string(log).unwrap(), &["diverged"]);
}

#[test]
fn fail_fast_starts_nothing_after_a_failure() {
    let project = Project::with_quiz(&["mlp"]);
    let report = project
        .run_with_status("--jobs 1 --fail-fast --set train.lr=1e30 --set seeds=[0,1,2,3]", 1);
    assert_eq!(report.json["steps"]["failed"], 1);
    assert_eq!(report.run("mlp")["status"], "failed");
}
