//! Planted leaks and their sound look-alikes, in simulated and in real answers.

use std::collections::HashMap;
use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::Result;
use rand::RngExt;
use rand_distr::StandardNormal;
use serde_json::{Value, json};

use super::answers::{Answers, SourceFiles};
use super::leaks::LeakKind::{
    self, AfterAnswer, AnswerTime, CategoryAfterAnswer, ComputedFromAnswers, DuplicateRows,
    LaterAnswers, RepeatedItem, SameMoment,
};
use super::options::PrepareOptions;
use crate::data::formats::Format;
use crate::data::io::{Cell, ColumnSpec, read_rows};
use crate::data::options::{Inferable, TimeUnit};
use crate::data::raw::Interner;
use crate::rng::{Rng, named_stream, stream};

#[derive(Clone, Copy)]
struct Row {
    learner: u32,
    concept: u32,
    item: u32,
    time: f64,
    right: bool,
    /// Known for simulated rows only.
    difficulty: f64,
    ability: f64,
}

type Key = fn(&Row) -> (u32, u32);
const ITEM: Key = |row| (0, row.item);
const CONCEPT: Key = |row| (0, row.concept);
const LEARNER: Key = |row| (row.learner, 0);
const PAIR: Key = |row| (row.learner, row.concept);

fn normal(rng: &mut Rng) -> f64 {
    rng.sample(StandardNormal)
}

fn simulate([learners, length, items]: [u32; 3], seed: u64) -> Vec<Row> {
    let (rng, mut rows) = (&mut stream("planted", seed), Vec::new());
    let difficulties = Vec::from_iter((0..items).map(|_| normal(rng)));
    for learner in 0..learners {
        let (ability, mut time) = (normal(rng), 1.7e9);
        let mut skills = [(); 8].map(|()| 0.5 * normal(rng));
        for _ in 0..length {
            let item = rng.random_range(0..items);
            let (concept, difficulty) = (item % 8, difficulties[item as usize]);
            let logit = ability + skills[concept as usize] - difficulty;
            let right = rng.random_bool(1.0 / (1.0 + (-logit).exp()));
            rows.push(Row { learner, concept, item, time, right, difficulty, ability });
            skills[concept as usize] += 0.1;
            time += rng.random_range(10.0..200.0_f64).round();
        }
    }
    rows
}

fn real(name: &str) -> Vec<Row> {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data").join(name);
    let specs = ["learner", "concept", "item", "time", "correct"].map(ColumnSpec::required);
    let (mut names, mut rows) = (Interner::default(), Vec::new());
    read_rows(&*file, &specs, |row| {
        let [learner, concept, item] = [0, 1, 2].map(|at| names.id(&row.cell(at).name().unwrap()));
        let (time, right) = (row.read(3, Cell::timestamp)?, row.read(4, Cell::flag)?);
        rows.push(Row { learner, concept, item, time, right, difficulty: 0.0, ability: 0.0 });
        Ok(())
    })
    .unwrap();
    rows.sort_by(|a, b| a.learner.cmp(&b.learner).then(a.time.total_cmp(&b.time)));
    rows.dedup_by_key(|row| (row.learner, row.time));
    rows.truncate(30_000);
    rows
}

/// The kinds of leak that are found in the rows, with `column` as their `x`.
fn leaks(rows: &[Row], column: &[String], columns: Value) -> Result<Vec<LeakKind>> {
    let mut text = String::from("learner,concept,item,time,correct,x\n");
    for (at, Row { learner, concept, item, time, right, .. }) in rows.iter().enumerate() {
        let x = column.get(at).map_or("", String::as_str);
        writeln!(text, "{learner},{concept},{item},{time},{right},{x}")?;
    }
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, text)?;
    let mut mapping = json!({ "learner": "learner", "concept": "concept", "correct": "correct" });
    mapping.as_object_mut().unwrap().extend(columns.as_object().unwrap().clone());
    let options = PrepareOptions {
        side: Default::default(),
        cutoffs: None,
        format: Format::Table,
        columns: serde_json::from_value(mapping)?,
        settings: Inferable { time_unit: Some(TimeUnit::S), ..Inferable::default() },
        multi_concept: Default::default(),
        split: Default::default(),
        fold: None,
        folds: None,
        max_learners: Default::default(),
        train_learners: Default::default(),
        draw: 0,
        rotate: false,
        refit: None,
        test_only: false,
        finds_leaks: true,
    };
    let source = SourceFiles { files: vec![(None, file.path())], ..SourceFiles::default() };
    Ok(Answers::read(&source, &options)?.leaks.iter().map(|leak| leak.kind).collect())
}

/// For each row, `of` its group's answers and its own place among them.
fn in_group<T: ToString>(rows: &[Row], key: Key, of: impl Fn(&[bool], usize) -> T) -> Vec<String> {
    let mut groups: HashMap<_, Vec<bool>> = HashMap::new();
    let places = Vec::from_iter(rows.iter().map(|row| {
        let group = groups.entry(key(row)).or_default();
        group.push(row.right);
        group.len() - 1
    }));
    rows.iter().zip(places).map(|(row, at)| of(&groups[&key(row)], at).to_string()).collect()
}

fn each<T: ToString>(rows: &[Row], of: impl Fn(&Row, &mut Rng) -> T) -> Vec<String> {
    let rng = &mut stream("column", 0);
    rows.iter().map(|row| of(row, rng).to_string()).collect()
}

fn total(answers: &[bool]) -> f64 {
    answers.iter().filter(|&&right| right).count() as f64
}

fn mean(answers: &[bool]) -> f64 {
    if answers.is_empty() { 0.5 } else { total(answers) / answers.len() as f64 }
}

fn streak(answers: &[bool]) -> usize {
    answers.iter().rev().take_while(|&&right| right).count()
}

fn last(answers: &[bool], count: usize) -> &[bool] {
    &answers[answers.len().saturating_sub(count)..]
}

fn response_time(row: &Row, rng: &mut Rng) -> f64 {
    (if row.right { 2.5 } else { 3.2 } + 0.6 * normal(rng)).exp().round()
}

type Plant = (&'static str, fn(&[Row]) -> Vec<String>, Option<LeakKind>);

const COMPUTED: Option<LeakKind> = Some(ComputedFromAnswers);
const AFTER: Option<LeakKind> = Some(AfterAnswer);

#[rustfmt::skip]
const COLUMNS: [Plant; 39] = [
    ("item's mean", |rows| in_group(rows, ITEM, |all, _| mean(all)), COMPUTED),
    ("item's errors, rounded", |rows| in_group(rows, ITEM, |all, _| format!("{:.1}", 1.0 - mean(all))), COMPUTED),
    ("item's smoothed logit", |rows| in_group(rows, ITEM, |all, _| ((total(all) + 1.0) / (all.len() as f64 - total(all) + 1.0)).ln()), COMPUTED),
    ("item's mean as a letter", |rows| in_group(rows, ITEM, |all, _| char::from(b'A' + (9.99 * mean(all)) as u8)), COMPUTED),
    ("item's mean of the other rows", |rows| in_group(rows, ITEM, |all, at| mean(&[&all[..at], &all[at + 1..]].concat())), COMPUTED),
    ("concept's mean", |rows| in_group(rows, CONCEPT, |all, _| format!("{:.3}", mean(all))), COMPUTED),
    ("learner's percentage", |rows| in_group(rows, LEARNER, |all, _| (100.0 * mean(all)).round()), COMPUTED),
    ("learner's total", |rows| in_group(rows, LEARNER, |all, _| total(all)), COMPUTED),
    ("learner's mean of the other rows", |rows| in_group(rows, LEARNER, |all, at| (total(all) - f64::from(all[at])) / (all.len() as f64 - 0.999)), COMPUTED),
    ("learner's mean on the concept", |rows| in_group(rows, PAIR, |all, _| mean(all).powi(3)), COMPUTED),
    ("right answers still to come", |rows| in_group(rows, LEARNER, |all, at| total(&all[at..])), COMPUTED),
    ("running total", |rows| in_group(rows, LEARNER, |all, at| total(&all[..=at])), AFTER),
    ("running mean", |rows| in_group(rows, LEARNER, |all, at| format!("{:.3}", mean(&all[..=at]))), AFTER),
    ("running total on the concept", |rows| in_group(rows, PAIR, |all, at| total(&all[..=at])), AFTER),
    ("points, with some for trying", |rows| in_group(rows, LEARNER, |all, at| 9.0 * total(&all[..=at]) + at as f64), AFTER),
    ("streak", |rows| in_group(rows, LEARNER, |all, at| streak(&all[..=at])), AFTER),
    ("rolling mean", |rows| in_group(rows, LEARNER, |all, at| mean(last(&all[..=at], 5))), AFTER),
    ("mastery after the answer", |rows| in_group(rows, PAIR, |all, at| all[..=at].iter().fold(0.5, |old, &right| 0.8 * old + 0.2 * f64::from(right))), AFTER),
    ("attempts", |rows| each(rows, |row, rng| if row.right { 1 } else { rng.random_range(1..5) }), AFTER),
    ("hints", |rows| each(rows, |row, rng| u8::from(!row.right && rng.random_bool(0.4))), AFTER),
    ("response time", |rows| each(rows, response_time), AFTER),
    ("a value only for wrong answers", |rows| each(rows, |row, rng| if row.right { String::new() } else { normal(rng).to_string() }), AFTER),
    ("the next button", |rows| each(rows, |row, rng| if row.right == rng.random_bool(0.9) { "next" } else { "retry" }), Some(CategoryAfterAnswer)),
    ("the next answer", |rows| in_group(rows, LEARNER, |all, at| u8::from(all.get(at + 1) == Some(&true))), Some(LaterAnswers)),
    ("centred window", |rows| in_group(rows, LEARNER, |all, at| total(last(&all[..all.len().min(at + 2)], 3))), Some(LaterAnswers)),
    ("author's difficulty", |rows| each(rows, |row, _| row.difficulty), None),
    ("author's level", |rows| each(rows, |row, _| ["easy", "hard"][usize::from(row.difficulty > 0.0)]), None),
    ("author's stars", |rows| each(rows, |row, _| row.difficulty.round()), None),
    ("last year's grade", |rows| each(rows, |row, _| (60.0 + 15.0 * row.ability).round()), None),
    ("total of earlier answers", |rows| in_group(rows, LEARNER, |all, at| total(&all[..at])), None),
    ("mean of earlier answers", |rows| in_group(rows, LEARNER, |all, at| mean(&all[..at])), None),
    ("earlier answers on the concept", |rows| in_group(rows, PAIR, |all, at| mean(&all[..at])), None),
    ("earlier streak", |rows| in_group(rows, LEARNER, |all, at| streak(&all[..at])), None),
    ("earlier rolling mean", |rows| in_group(rows, LEARNER, |all, at| mean(last(&all[..at], 5))), None),
    ("item's mean among the training learners", training_means, None),
    ("item's number of answers", |rows| in_group(rows, ITEM, |all, _| all.len()), None),
    ("opportunity", |rows| in_group(rows, PAIR, |_, at| at), None),
    ("item's name", |rows| each(rows, |row, _| format!("q{}", row.item)), None),
    ("device", |rows| each(rows, |_, rng| ["phone", "laptop"][rng.random_range(0..2)]), None),
];

fn training_means(rows: &[Row]) -> Vec<String> {
    let mut answers: HashMap<u32, Vec<bool>> = HashMap::new();
    for row in rows
        .iter()
        .filter(|row| named_stream("split", 0, &row.learner.to_string()).random_bool(0.7))
    {
        answers.entry(row.item).or_default().push(row.right);
    }
    each(rows, |row, _| mean(answers.get(&row.item).map_or(&[], Vec::as_slice)))
}

/// Puts `rows_of` each row in its place.
fn expand<I: IntoIterator<Item = Row>>(
    rows: &[Row],
    rows_of: impl Fn(Row, &mut Rng) -> I,
) -> Vec<Row> {
    let rng = &mut stream("rows", 0);
    rows.iter().flat_map(|&row| rows_of(row, rng)).collect()
}

/// Moves each time to the end of the answer, after a short pause.
fn at_answer(rows: &[Row], is_shown: bool) -> Vec<Row> {
    let (rng, mut clock) = (&mut stream("clock", 0), 1.7e9);
    let stamp = |&row: &Row| {
        let shown = clock + rng.random_range(1.0..5.0_f64).round();
        clock = shown + response_time(&row, rng);
        Row { time: if is_shown { shown } else { clock }, ..row }
    };
    rows.iter().map(stamp).collect()
}

type Reshape = (&'static str, fn(&[Row]) -> Vec<Row>, Option<LeakKind>);

#[rustfmt::skip]
const ROWS: [Reshape; 11] = [
    ("as it is", <[Row]>::to_vec, None),
    ("exported twice", |rows| rows.repeat(2), Some(DuplicateRows)),
    ("a few rows logged twice", |rows| expand(rows, |row, rng| vec![row; 1 + usize::from(rng.random_bool(0.01))]), Some(DuplicateRows)),
    ("sent again a second later", |rows| expand(rows, |row, _| [row, Row { time: row.time + 0.5, ..row }]), Some(RepeatedItem)),
    ("a bundle marked as a whole", |rows| expand(rows, |row, _| [row, Row { item: row.item + 50_000, ..row }]), Some(SameMoment)),
    ("time of the answer", |rows| at_answer(rows, false), Some(AnswerTime)),
    ("time of the question", |rows| at_answer(rows, true), None),
    ("retries", |rows| expand(rows, |row, rng| [row, Row { time: row.time + 0.5, right: rng.random_bool(0.3), ..row }].into_iter().take(2 - usize::from(row.right))), None),
    ("each question twice", |rows| expand(rows, |row, rng| [row, Row { time: row.time + 0.5, right: rng.random_bool(if row.right { 0.9 } else { 0.6 }), ..row }]), None),
    ("dates without times", |rows| expand(rows, |row, _| [Row { time: 86_400.0 * (row.time / 86_400.0).floor() + 1e9, ..row }]), None),
    ("steps of one moment", |rows| expand(rows, |row, rng| [row, Row { item: row.item + 50_000, right: rng.random(), ..row }]), None),
];

/// Each plant that is not found as expected.
fn misses(rows: &[Row]) -> Vec<String> {
    let columns = COLUMNS.map(|(name, plant, expected)| {
        (name, leaks(rows, &plant(rows), json!({ "item": "item", "extra": "x" })), expected)
    });
    let reshaped = ROWS.map(|(name, reshape, expected)| {
        (name, leaks(&reshape(rows), &[], json!({ "item": "item", "time": "time" })), expected)
    });
    let all = columns.into_iter().chain(reshaped);
    all.filter(|(_, found, expected)| found.as_deref().ok() != Some(expected.as_slice()))
        .map(|(name, found, _)| format!("{name}: {found:?}"))
        .collect()
}

#[test]
fn planted_leaks_are_found_in_simulated_answers_and_their_look_alikes_are_not() {
    let sizes = [[60, 30, 300], [150, 40, 80], [100, 20, 40]];
    let found = (0..).zip(sizes).map(|(seed, size)| (size, misses(&simulate(size, seed))));
    let found = Vec::from_iter(found.filter(|(_, misses)| !misses.is_empty()));
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
#[ignore = "needs ../shared/data"]
fn planted_leaks_are_found_in_real_answers_and_their_look_alikes_are_not() {
    let files = ["assist2017_times/answers.csv", "cloze/answers.csv", "dbe_kt22/answers.parquet"];
    let found = files.map(|file| (file, misses(&real(file))));
    assert!(found.iter().all(|(_, misses)| misses.is_empty()), "{found:#?}");
}

#[test]
fn a_difficulty_is_kept_without_items_and_a_mean_is_not() {
    for seed in 0..10 {
        let rows = simulate([80, 30, 200], seed);
        let found = |column: Vec<String>| leaks(&rows, &column, json!({ "extra": "x" })).unwrap();
        assert_eq!(found(each(&rows, |row, _| row.difficulty)), [], "seed {seed}");
        assert_eq!(found(in_group(&rows, ITEM, |all, _| mean(all))).len(), 1, "seed {seed}");
        assert_eq!(found(each(&rows, response_time)), [AfterAnswer], "seed {seed}");
    }
}

#[test]
fn a_perfect_predictor_is_not_taken_for_a_summary() {
    for seed in 0..40 {
        let rows = simulate([40, 50, [8, 24, 100, 800][seed % 4]], seed as u64);
        for column in
            [each(&rows, |row, _| row.difficulty), each(&rows, |row, _| row.ability.round())]
        {
            let found = leaks(&rows, &column, json!({ "item": "item", "extra": "x" })).unwrap();
            assert_eq!(found, [], "seed {seed}");
        }
    }
}

#[test]
fn a_summary_is_dropped_from_the_after_columns_too() {
    let rows = simulate([80, 20, 40], 0);
    let found = |column: Vec<String>| leaks(&rows, &column, json!({ "after": "x" })).unwrap();
    assert_eq!(found(in_group(&rows, LEARNER, |all, _| mean(all))), [ComputedFromAnswers]);
    assert_eq!(found(each(&rows, response_time)), []);
}
