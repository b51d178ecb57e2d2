//! Joining outputs back to the source: `row` in predictions, `cb data export`, and training on fewer
//! learners with the same held-out rows.

use std::collections::BTreeSet;

use crate::support::*;

/// Newest first, with a row that has no concept, and a question listed once for each of two skills.
fn answers() -> Vec<String> {
    let line = |learner: usize, (step, item, skill): (usize, &str, &str)| {
        format!("u{learner},{step},{item},{skill},{}", (learner + step) % 2)
    };
    let steps = [(4, "=q4", "b"), (3, "q3", ""), (2, "q2", "a"), (2, "q2", "b"), (1, "007", "a")];
    steps.iter().flat_map(|&step| (0..20).map(move |learner| line(learner, step))).collect()
}

fn project() -> Project {
    let project = Project::new();
    project.write("a.csv", format!("who,step,item,skill,right\n{}\n", answers().join("\n")));
    let columns = "learner = 'who', order = 'step', item = 'item', concept = 'skill', correct = 'right', without_concept = 'drop'";
    let data = format!("format = 'table'\npath = 'a.csv'\ncolumns = {{ {columns} }}");
    project.write("e.toml", format!("[set.data]\n{data}\n{}", runs(&["concept_mean"])));
    project
}

#[test]
fn a_prediction_names_its_concept_item_and_source_row() {
    let (project, source) = (project(), answers());
    project.run("");
    let file = project.path("out/predictions/concept-mean/fold-0-seed-0.parquet");
    let [learners, concepts, items, rows] =
        ["learner", "concept", "item", "row"].map(|name| read_column(&file, name));
    assert_eq!(concepts, ["a", "a|b", "b"].repeat(3));
    assert_eq!(items, ["007", "q2", "=q4"].repeat(3));
    for (index, row) in rows.iter().enumerate() {
        let cells: Vec<&str> = source[row.parse::<usize>().unwrap()].split(',').collect();
        assert_eq!(
            [cells[0], cells[2], cells[3]],
            [&learners[index], &items[index], &concepts[index][..1]]
        );
    }
}

#[test]
fn predicting_a_file_numbers_its_rows_and_keeps_formulas_as_text() {
    let project = project();
    project.run("");
    project.write("new.csv", "who,step,item,skill,right\n-x1,2,=q4,b,1\n-x1,1,q2,@SUM(1),0\n");
    project.cb("predict --model out/models --input new.csv --output p.csv").expect(0);
    let text = project.read("p.csv");
    let lines: Vec<&str> = text.lines().collect();
    assert_eq!(lines[0], "learner,position,p_correct,correct,concept,item,row");
    assert!(lines[1].starts_with("-x1,0,") && lines[1].ends_with(",'@SUM(1),q2,1"), "{text}");
    assert!(lines[2].ends_with(",b,'=q4,0"), "{text}");
}

#[test]
fn moving_rows_in_the_file_renumbers_predictions_and_refits_nothing() {
    let project = project();
    let file = project.path("out/predictions/concept-mean/fold-0-seed-0.parquet");
    let rows = || read_column(&file, "row").into_iter().map(|row| row.parse::<u32>().unwrap());
    project.run("");
    let moved: Vec<u32> = rows().map(|row| row + 1).collect();
    project.edit("a.csv", "right\n", "right\nu0,9,q9,,1\n");
    assert!(project.run("").ran("fit").is_empty());
    assert_eq!(Vec::from_iter(rows()), moved);
}

#[test]
fn exported_splits_are_what_a_command_model_gets() {
    let project = project();
    project.cb("data export e.toml --out splits").expect(0);
    let model = "kind = 'command', fit = ['sh', '-c', 'cp $CB_TRAIN $CB_VAL .; false'], predict = ['false']";
    project.edit(
        "e.toml",
        "set.model.kind = \"concept_mean\"",
        &format!("set.model = {{ {model} }}"),
    );
    project.run_with_status("", 1);
    for name in ["train.parquet", "val.parquet"] {
        let bytes = |path: &str| std::fs::read(project.path(path)).unwrap();
        assert_eq!(bytes(&format!("splits/{name}")), bytes(name));
    }
    assert_eq!(read_column(&project.path("splits/test.parquet"), "learner").len(), 9);

    project.cb("data export e.toml --out folds --set data.fold=[0,1]").expect(0);
    assert!(project.path("folds/fold-1/val.parquet").exists());
}

#[test]
fn samples_of_training_learners_are_nested_and_leave_held_out_rows_alone() {
    for split in ["learner", "time"] {
        let project = project();
        let export = |learners: &str| {
            let flags = format!("--set data.split={split} --set data.train_learners={learners}");
            project.cb(&format!("data export e.toml --out splits {flags}")).expect(0);
            let file = |name: &str| project.path(format!("splits/{name}.parquet"));
            let held_out = ["val", "test"].map(|name| std::fs::read(file(name)).unwrap());
            (BTreeSet::from_iter(read_column(&file("train"), "learner")), held_out)
        };
        let [few, more, all] = ["3", "8", "all"].map(export);
        assert_eq!([few.0.len(), more.0.len()], [3, 8]);
        assert!(few.0.is_subset(&more.0) && more.0.is_subset(&all.0));
        assert!(few.1 == all.1 && more.1 == all.1);
    }
}

#[test]
fn asking_for_more_training_learners_than_there_are_is_a_warning() {
    let warnings = project().run("--set data.train_learners=100").warnings();
    assert_contains(&warnings, &["data.train_learners is 100, but there are only 14"]);
}
