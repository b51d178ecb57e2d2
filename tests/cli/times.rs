//! The order of a learner's answers, and the dates that give it.

use rand::RngExt;

use crate::support::*;
use crate::tables::{exported, first_history, lines, table};

/// Each learner answers at these three times, and only the first answer listed is right.
fn answered_at(columns: &str, [a, b, c]: [&str; 3]) -> Project {
    let text = lines("l,c,r,n,t", |l| format!("{l},a,1,1,{a}\n{l},b,0,2,{b}\n{l},c,0,3,{c}\n"));
    table(&format!("correct = 'r', {columns}"), &text)
}

#[test]
fn time_orders_the_rows_unless_order_is_mapped() {
    let project =
        answered_at("time = 't'", ["2024-05-02", "2024-05-02", "2024-05-01 08:00:00 UTC"]);
    assert_eq!(first_history(&project.run("")), [false, true, false]);
    let ordered = project.run("--set data.columns.order=n");
    assert_eq!(first_history(&ordered), [true, false, false]);
    assert_contains(&ordered.notes(), &["20 rows have an earlier `time`"]);
}

#[test]
fn a_column_shows_whether_its_dates_start_with_the_day_or_the_month() {
    for dates in [
        ["2/1/2024 9:05", "1/2/2024 9:05", "1/13/2024 9:05"],
        ["1/13/24 1:05 PM", "1/13/24 9:05 AM", "1/13/24 12:05 AM"],
        ["01.02.2024", "02.01.2024", "13.01.2024"],
    ] {
        for columns in ["time = 't'", "order = 't'"] {
            assert_eq!(first_history(&answered_at(columns, dates).run("")), [false, false, true]);
        }
    }
    for (dates, problem) in [
        (["2/1/2024", "1/2/2024", "1/3/2024"], "ambiguous"),
        (["21/03/13", "21/03/14", "21/04/01"], "ambiguous"),
        (["1/13/2024", "13/1/2024", "1/3/2024"], "the other way round"),
    ] {
        answered_at("time = 't'", dates).cb("run e.toml").refused(&["column `t`", problem]);
    }
}

#[test]
fn long_integers_order_exactly() {
    let orders = ["10000000000000000003", "10000000000000000002", "10000000000000000001"];
    assert_eq!(first_history(&answered_at("order = 't'", orders).run("")), [false, false, true]);
}

#[test]
fn no_model_learns_from_the_time_of_an_answer_how_long_it_took() {
    let mut rng = rng(2);
    let mut text = String::from("l,c,r,shown,answered,took\n");
    for learner in 0..40 {
        let mut shown = 0;
        for _ in 0..50 {
            let right = rng.random_bool(0.6);
            let answered = shown + rng.random_range(if right { 2..20 } else { 5..40 });
            text += &format!(
                "{learner},a,{},{shown},{answered},{}\n",
                u8::from(right),
                1000 * (answered - shown)
            );
            shown = answered + rng.random_range(1..10);
        }
    }
    let project = table("correct = 'r', time = 'answered'", &text);
    assert_eq!(project.run("").leaks(), ["answer_time repaired"]);
    assert_eq!(project.run("--set data.columns.trusted=answered").leaks(), ["answer_time kept"]);
    assert!(project.run("--set data.columns.time=shown").leaks().is_empty());

    let times =
        |columns: &str| exported(&table(&format!("correct = 'r', {columns}"), &text), "time");
    assert_eq!(times("answered = 'answered', duration = 'took'"), times("time = 'shown'"));
    assert_eq!(times("time = 'answered', duration = 'took'"), times("time = 'shown'"));
    assert_eq!(times("time = 'shown', answered = 'answered'"), times("time = 'shown'"));
    let (alone, answered) =
        (times("answered = 'answered'"), times("time = 'answered', trusted = 'answered'"));
    assert_eq!(alone[1..50], answered[..49]);
    assert_eq!(times("time = 'answered'"), alone);
}

#[test]
fn numbers_are_read_in_the_one_unit_that_gives_plausible_dates() {
    let expected = ["1711843200", "1711929600", "1712016000"];
    for times in [
        ["2024-03-31", "1711929600", "1712016000"],
        ["1711843200000", "1711929600000", "2024-04-02"],
        ["1711843200000000", "1711929600000000", "1712016000000000"],
        ["1711843200000000000", "1711929600000000000", "1712016000000000000"],
        ["45382", "45383", "45384.000001"],
        ["20240331", "20240401", "20240402"],
        ["20240331000000", "20240401000000", "20240402000000"],
    ] {
        assert_eq!(exported(&answered_at("time = 't'", times), "time")[..3], expected, "{times:?}");
    }
    assert_eq!(
        exported(&answered_at("time = 't'", ["0", "20", "50"]), "time")[..3],
        ["0", "20", "50"]
    );
    for times in [
        ["0", "20000", "50000"],
        ["0", "0.25", "0.5"],
        ["1711843200", "1711843210", "1712016000000"],
    ] {
        answered_at("time = 't'", times).cb("run e.toml").refused(&["`t`", "data.time_unit"]);
    }
    let project = answered_at("time = 't'", ["0", "20000", "50000"]);
    project.edit("e.toml", "format", "time_unit = 'ms', format");
    assert_eq!(exported(&project, "time")[..3], ["0", "20", "50"]);
}

#[test]
fn a_saved_model_reads_times_and_dates_in_any_form_as_in_training() {
    let project = answered_at("time = 't', item = 'n'", ["13.01.2024", "14.01.2024", "15.01.2024"]);
    project.run("--set model.kind=das3h");
    let predict = |answered: &str, asked: &str| {
        project.write("in.csv", format!("l,c,r,n,t\n0,a,1,1,{answered}\n"));
        project.write("next.csv", format!("l,c,n,t\n0,a,1,{asked}\n"));
        let files = "--input in.csv --candidates next.csv --output p.parquet";
        project.cb(&format!("predict --model out/models {files}")).expect(0);
        read_predictions(&project.path("p.parquet"))[0].p_correct
    };
    let expected = predict("2024-02-01", "2024-02-03");
    assert_eq!(predict("01.02.2024", "03.02.2024"), expected);
    assert_eq!(predict("1706745600000", "1706918400"), expected);
}
