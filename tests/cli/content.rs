//! `cb data report`, on simulated answers with planted faults.

use std::collections::BTreeSet;
use std::process::Command;

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::StandardNormal;
use rand_pcg::Pcg64;

use crate::support::*;

const LETTERS: [&str; 4] = ["A", "B", "C", "D"];

fn normal(rng: &mut Pcg64) -> f64 {
    rng.sample(StandardNormal)
}

fn sigmoid(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
}

/// Reports on a table whose columns have `cb`'s own names.
fn report(table: &str) -> (Project, Outcome) {
    let project = Project::new();
    let header = table.lines().next().unwrap().split(',');
    let columns = String::from_iter(header.map(|name| format!("columns.{name} = '{name}'\n")));
    project.write("t.csv", table);
    project.write(
        "e.toml",
        format!("[set.data]\nformat = 'table'\npath = 't.csv'\n{columns}{}", runs(&["elo"])),
    );
    let outcome = project.cb("data report e.toml --out content").expect(0);
    (project, outcome)
}

/// Each learner answers 40 items, and each item gets `answers`. The right option is always A. Every
/// 20th item has B as its key, and on the item after that nobody picks D. A fifth of the answers are
/// guesses, and one distractor is twice as tempting as the others.
fn exam(items: usize, answers: usize, seed: u64) -> String {
    let (mut rng, mut table) = (rng(seed), String::from("learner,concept,item,key,answer\n"));
    let bank = Vec::from_iter((0..items).map(|_| (rng.random_range(0.8..2.0), normal(&mut rng))));
    for sitting in 0..answers {
        let mut order = Vec::from_iter(0..items);
        order.shuffle(&mut rng);
        for (seat, paper) in order.chunks(40).enumerate() {
            let ability = normal(&mut rng);
            for &item in paper {
                let (slope, difficulty) = bank[item];
                let is_right = rng.random_bool(0.2 + 0.8 * sigmoid(slope * (ability - difficulty)));
                let wrong = [1, 2, 2, 3][rng.random_range(0..if item % 20 == 1 { 3 } else { 4 })];
                let (key, pick) = (
                    LETTERS[usize::from(item % 20 == 0)],
                    LETTERS[if is_right { 0 } else { wrong }],
                );
                table += &format!("u{sitting}-{seat},k{},{item},{key},{pick}\n", item % 7);
            }
        }
    }
    table
}

fn flagged(rows: &[Record]) -> BTreeSet<usize> {
    rows.iter()
        .filter(|row| !row["flag"].is_empty())
        .map(|row| row["item"].parse().unwrap())
        .collect()
}

#[test]
fn planted_keys_and_distractors_are_found_at_150_answers_an_item() {
    let (project, outcome) = report(&exam(1000, 150, 1));
    let (items, options) =
        (project.read_csv("content/items.csv"), project.read_csv("content/options.csv"));
    assert!(items.len() == 1000 && items.iter().all(|row| row["answers"] == "150"));
    let corrected = Vec::from_iter(items.iter().filter(|row| row["suggested_key"] == "A").cloned());
    let unused = Vec::from_iter(options.iter().filter(|row| row["option"] == "D").cloned());
    let keys = flagged(&corrected).iter().filter(|&item| item % 20 == 0).count();
    let distractors = flagged(&unused).iter().filter(|&item| item % 20 == 1).count();
    let sound =
        (&flagged(&items) | &flagged(&options)).iter().filter(|&item| item % 20 > 1).count();
    println!(
        "of 50 each, {keys} keys and {distractors} distractors are found; {sound} of 900 sound items are flagged"
    );
    assert!(keys >= 40 && distractors >= 40 && sound <= 18);
    assert_contains(&outcome.stdout, &["seem to have the wrong key", "(strong learners pick A)"]);
    assert_contains(&project.read("content/index.html"), &["A picked where the key is B"]);
}

#[test]
fn the_page_stays_short_with_10_000_items() {
    let (project, _) = report(&exam(10_000, 12, 2));
    assert_eq!(project.read_csv("content/items.csv").len(), 10_000);
    let page = project.read("content/index.html");
    assert!(page.len() < 300_000 && page.matches("<tr>").count() < 400);
    assert_contains(&page, &["100 of 10,000 items", "fewer than 50 learners"]);
}

/// Whether a learner stops practising a concept, given their ability and their answers so far.
type Dropout = fn(f64, &[bool], &mut Pcg64) -> bool;

const STAYS: Dropout = |_, _, _| false;
const STOPS_AT_MASTERY: Dropout = |_, answers, _| answers.ends_with(&[true; 3]);
const LEAVES_IF_WEAK: Dropout = |ability, _, rng| rng.random_bool(sigmoid(-2.0 - ability));

/// Every fourth concept is not learned.
fn true_rate(concept: usize) -> f64 {
    [0.0, 0.1, 0.2, 0.3][concept % 4]
}

/// 300 learners make up to 12 attempts at each of 40 concepts. `talent` is the deviation of their
/// ability on one concept from their overall one.
fn practice(dropout: Dropout, talent: f64) -> String {
    let (mut rng, mut table) = (rng(3), String::from("learner,concept,correct\n"));
    for learner in 0..300 {
        let ability = normal(&mut rng);
        for concept in 0..40 {
            let (start, mut answers) = (ability + talent * normal(&mut rng) - 0.5, Vec::new());
            while answers.len() < 12
                && (answers.is_empty() || !dropout(ability, &answers, &mut rng))
            {
                let correct =
                    rng.random_bool(sigmoid(start + true_rate(concept) * answers.len() as f64));
                table += &format!("u{learner},{concept},{}\n", u8::from(correct));
                answers.push(correct);
            }
        }
    }
    table
}

#[test]
fn learning_rates_and_their_flags_hold_whoever_drops_out() {
    for (name, dropout) in
        [("none", STAYS), ("at mastery", STOPS_AT_MASTERY), ("if weak", LEAVES_IF_WEAK)]
    {
        let rows = report(&practice(dropout, 0.6)).0.read_csv("content/concepts.csv");
        let truth = |row: &Record| true_rate(row["concept"].parse().unwrap());
        let covers = |row: &&Record| {
            (number(row, "learning_rate_low")..number(row, "learning_rate_high"))
                .contains(&truth(row))
        };
        let bias =
            rows.iter().map(|row| number(row, "learning_rate") - truth(row)).sum::<f64>() / 40.0;
        let (flat, rising): (Vec<_>, Vec<_>) =
            rows.iter().filter(|row| !row["flag"].is_empty()).partition(|row| truth(row) == 0.0);
        let (covered, found, wrong) =
            (rows.iter().filter(covers).count(), flat.len(), rising.len());
        println!(
            "dropout {name}: bias {bias:.4}, {covered} of 40 covered, {found} of 10 found, {wrong} of 30 flagged"
        );
        assert!(bias.abs() < 0.01 && covered >= 34 && found >= 8 && wrong == 0);
    }
}

#[test]
fn a_concept_known_from_the_start_is_over_practised_and_its_name_stays_text() {
    let mut rng = rng(4);
    let row = |at: usize| format!("u{},=<b>easy,{}\n", at / 12, u8::from(rng.random_bool(0.97)));
    let (project, outcome) =
        report(&(practice(STAYS, 0.0) + &String::from_iter((0..3600).map(row))));
    assert_contains(
        &outcome.stdout,
        &["1 concept is practised long after it is mastered: =<b>easy."],
    );
    assert_contains(&project.read("content/concepts.csv"), &["\n'=<b>easy,3600,"]);
    assert!(!project.read("content/index.html").contains("<b>"));
}

#[test]
fn items_that_get_harder_in_a_fixed_order_are_not_taken_for_a_lack_of_learning() {
    let (mut rng, mut table) = (rng(5), String::from("learner,concept,item,correct\n"));
    let easiness = Vec::from_iter((0..30 * 6).map(|_| normal(&mut rng)));
    for learner in 0..300 {
        let ability = normal(&mut rng);
        for (item, easiness) in easiness.iter().enumerate() {
            let correct = rng.random_bool(sigmoid(ability + easiness + 0.2 * (item % 6) as f64));
            table += &format!("u{learner},{},{item},{}\n", item / 6, u8::from(correct));
        }
    }
    let rows = report(&table).0.read_csv("content/concepts.csv");
    let covers = |row: &&Record| {
        (number(row, "learning_rate_low")..number(row, "learning_rate_high")).contains(&0.2)
    };
    assert!(rows.iter().filter(covers).count() >= 26);
    assert!(rows.iter().filter(|row| row["flag"] == "no_learning").count() <= 1);
}

#[test]
fn one_learner_gets_a_report_that_says_how_little_it_shows_and_results_are_not_replaced() {
    let (project, outcome) = report("learner,concept,correct\nann,add,1\nann,add,0\nann,carry,1\n");
    assert_contains(
        &outcome.stdout,
        &["3 answers from 1 learner,", "Too few learners repeat a concept"],
    );
    project.write("out/results.json", "{}");
    project.cb("data report e.toml --out out").refused(&["has an experiment's results"]);
}

#[test]
#[ignore = "needs scikit-learn"]
fn learning_rates_agree_with_scikit_learn_s_additive_factors_model() {
    let (project, _) = report(&practice(STAYS, 0.0));
    let mut python = Command::new("python3");
    python.arg(repo_path("tests/reference/additive_factors.py")).arg(project.path("t.csv"));
    let slopes = Outcome::from(python.output().unwrap()).expect(0).stdout;
    project.write("theirs.csv", format!("concept,slope\n{slopes}"));
    let (ours, theirs) = (project.read_csv("content/concepts.csv"), project.read_csv("theirs.csv"));
    assert_eq!([ours.len(), theirs.len()], [40; 2]);
    let differences = ours
        .iter()
        .zip(&theirs)
        .map(|(a, b)| (number(a, "learning_rate") - number(b, "slope")).abs());
    let largest = differences.fold(0.0, f64::max);
    println!("the rates differ by at most {largest:.4}");
    assert!(largest < 0.02);
}

#[test]
#[ignore = "needs ../shared/data"]
fn monarch_is_the_butterfly_that_is_not_learned() {
    let project = Project::new();
    let mut command = project.command("data report --out content");
    let output = command.arg(repo_path("experiments/butterflies.toml")).output().unwrap();
    assert_contains(
        &Outcome::from(output).expect(0).stdout,
        &["1 concept shows no learning: Monarch."],
    );
}
