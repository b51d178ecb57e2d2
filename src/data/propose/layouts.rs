//! Recognises the layouts that a shipped mapping reads.

use std::path::Path;

use super::proposal::Proposal;
use super::roles::LEARNER;
use super::sample::{Column, Sample};
use crate::data::io::Cell;

/// The mapping, what it reads, and the columns that tell it. The first that fits is taken.
const LAYOUTS: [(&str, &str, &[&str]); 7] = [
    (
        "datashop_steps",
        "a DataShop student-step export",
        &[
            "Anon Student Id",
            "First Attempt",
            "First Transaction Time",
            "Problem Name",
            "Step Name",
        ],
    ),
    (
        "datashop_transactions",
        "a DataShop transaction export",
        &["Anon Student Id", "Outcome", "Time"],
    ),
    (
        "kdd_cup",
        "a KDD Cup 2010 file",
        &["Anon Student Id", "Correct First Attempt", "First Transaction Time"],
    ),
    (
        "assistments",
        "an ASSISTments log",
        &["order_id", "user_id", "problem_id", "skill_id", "correct"],
    ),
    (
        "eedi",
        "Eedi's answer table",
        &["UserId", "QuestionId", "CorrectAnswer", "AnswerValue", "IsCorrect"],
    ),
    ("review_log", "a log of flashcard reviews", &["card_id", "review_time", "review_rating"]),
    ("ednet", "EdNet's KT1", &["timestamp", "solving_id", "question_id", "user_answer"]),
];
const MOODLE_HEADINGS: [&str; 4] = ["First name", "Email address", "State", "Started on"];

pub fn headings() -> String {
    let of_layouts = LAYOUTS.iter().flat_map(|(.., headings)| headings.iter().copied());
    Vec::from_iter(of_layouts.chain(MOODLE_HEADINGS)).join(", ")
}

pub fn recognise(sample: &Sample, path: &Path) -> Option<Proposal> {
    let is_mark = |column: &Column| column.name.starts_with("Q.") && column.name.contains('/');
    if sample.has("First name") && sample.columns.iter().any(is_mark) {
        return Some(Proposal::with_mapping("a Moodle quiz's grades", "moodle"));
    }
    let found = LAYOUTS.iter().find(|(.., headings)| headings.iter().all(|name| sample.has(name)));
    let Some(&(mapping, layout, _)) = found else { return wide_matrix(sample) };
    let mut proposal = Proposal::with_mapping(layout, mapping);
    if mapping == "ednet" {
        proposal.leave_open(
            "tables.questions",
            format!("the questions.csv that goes with {}", path.display()),
        );
    }
    Some(proposal)
}

/// Mostly columns of right and wrong, and no learner on two rows.
fn wide_matrix(sample: &Sample) -> Option<Proposal> {
    const MIN_QUESTIONS: usize = 3;
    let has_marks = |column: &&Column| {
        column.is_mostly(|text| Cell::text(text).flag().is_ok()) || column.values().next().is_none()
    };
    // Among Q1, Q2 and so on, `Passed` is no question.
    let is_numbered =
        |column: &&Column| column.name.contains(|letter: char| letter.is_ascii_digit());
    let marked = || sample.columns.iter().filter(has_marks);
    let are_numbered = 4 * marked().filter(is_numbered).count() >= 3 * marked().count();
    let (questions, mut others): (Vec<_>, Vec<_>) = sample
        .columns
        .iter()
        .partition(|column| has_marks(column) && (is_numbered(column) || !are_numbered));
    let is_unique = |column: &Column| column.distinct().len() == column.cells.len();
    let named = LEARNER.matches(&others).next();
    if questions.len() < MIN_QUESTIONS.max(others.len()) || named.is_some_and(|it| !is_unique(it)) {
        return None;
    }
    let layout = "a matrix with a row for each learner and a column for each question";
    let mut proposal = Proposal::with_mapping(layout, "wide_matrix");
    others.retain(|column| !column.name.is_empty());
    let ids = named.or_else(|| others.iter().copied().find(|column| is_unique(column)));
    if let Some(ids) = ids {
        proposal.set("columns.learner", &*ids.name, "who answered");
        others.retain(|column| column.name != ids.name);
    }
    if !others.is_empty() {
        let names = Vec::from_iter(others.iter().map(|column| &*column.name));
        proposal.set("columns.ignore", names, "these seem to be no questions");
    }
    Some(proposal)
}
