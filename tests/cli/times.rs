//! The order of a learner's answers, and the dates that give it.

use rand::RngExt;

use crate::support::*;
use crate::tables::{first_history, lines, table};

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
    assert_contains(&ordered.warnings(), &["20 rows have an earlier `time`"]);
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
fn times_of_answering_get_a_warning_and_times_of_showing_do_not() {
    let mut rng = rng(2);
    let mut text = String::from("l,c,r,shown,answered\n");
    for learner in 0..40 {
        let mut shown = 0;
        for _ in 0..50 {
            let right = rng.random_bool(0.6);
            let answered = shown + rng.random_range(if right { 2..20 } else { 5..40 });
            text += &format!("{learner},a,{},{shown},{answered}\n", u8::from(right));
            shown = answered + rng.random_range(1..10);
        }
    }
    let project = table("correct = 'r', time = 'answered'", &text);
    assert_contains(&project.run("").warnings(), &["when each question was answered"]);
    assert!(!project.run("--set data.columns.time=shown").warnings().contains("`time`"));
}
