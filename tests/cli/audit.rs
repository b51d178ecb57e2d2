//! The audit of real programs. `src/eval/audit/tests.rs` has the full table of planted leaks.

use crate::support::*;

/// A running mean, with the flaw that its argument names.
const PROGRAM: &str = r#"
import csv, os, random, sys
import pyarrow.parquet as pq

flaw = sys.argv[1]
source = {(row["who"], int(row["step"])): row for row in csv.DictReader(open("quiz.csv"))}
test_learners = {who for (who, _), row in source.items() if row["part"] == "test"}
rows = pq.ParquetFile(os.environ["CB_INPUT"]).read().to_pylist()
counts, seen = {}, set()
with open(os.environ["CB_OUTPUT"], "w") as out:
    print("learner,position,p_correct", file=out)
    for row in rows:
        learner, position = row["learner"], row["position"]
        right, total = counts.get(learner, (1, 2))
        counts[learner] = (right + row["correct"], total + 1)
        p = right / total
        if {
            "first_sight": (learner, row["concept"]) not in seen and position > 0,
            "window_end": position % 11 == 10,
            "test_only": learner in test_learners,
        }.get(flaw):
            p = (right + row["correct"]) / (total + 1)
        seen.add((learner, row["concept"]))
        if flaw == "lookup" and (found := source.get((learner, position))):
            p = (p + (found["picked"] == found["bird"])) / 2
        if flaw == "tiny":
            p += 1e-4 * row["correct"]
        if flaw == "rounding":
            p += random.Random(f"{len(rows)} {position}").uniform(-2e-4, 2e-4)
        print(learner, position, p, sep=",", file=out)
"#;

#[test]
#[ignore = "needs Python with pyarrow"]
fn programs_that_leak_are_told_from_one_that_rounds() {
    let leaks = [
        ("first_sight", "its own answer was changed"),
        ("window_end", "at position 10 moved by"),
        ("test_only", "its own answer was changed"),
        ("lookup", "when learners were renamed"),
        ("tiny", "small, but follows the answers"),
    ];
    let run = |flaw: &str| {
        format!(
            "[[run]]\nname = '{flaw}'\n\
             set.model = {{ kind = 'command', predict = ['python3', 'mean.py', '{flaw}'] }}\n"
        )
    };
    let project = Project::with_quiz(&[]);
    project.write("mean.py", PROGRAM);
    let runs = leaks.map(|(flaw, _)| run(flaw)).concat() + &run("rounding");
    project.write("e.toml", format!("{QUIZ}{runs}"));

    let report = project.run_with_status("", 1);
    for (flaw, message) in leaks {
        let run = report.run(flaw);
        assert_eq!(run["audit"], "leaks", "{flaw}");
        assert_contains(run["reason"].as_str().unwrap(), &["for learner u", message, "look for"]);
    }
    let honest = report.run("rounding");
    assert_eq!(honest["audit"], "causal");
    assert!((1e-5..=4e-4).contains(&honest["audit_shift"].as_f64().unwrap()));
}

#[test]
fn final_models_are_audited_on_test_rows_and_trials_are_not() {
    let project = Project::with_quiz(&["random", "dkt"]);
    let sweep = "sweep.params.'train.lr' = [0.001, 0.01]\n";
    project.write("e.toml", project.read("e.toml") + sweep);
    let report = project.run("");
    assert_eq!(
        report.ran("audit"),
        ["dkt #1, val", "dkt #2, val", "dkt, test", "random, test", "random, val"]
    );
    assert!(report.runs().iter().all(|run| run["audit"] == "causal"));
    assert_eq!(report.run("random")["audit_shift"], 0.0);
    assert!(report.run("dkt")["audit_shift"].as_f64().unwrap() < 1e-5);
}
