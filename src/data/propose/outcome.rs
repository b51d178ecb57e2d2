//! Finds whether each answer was right, and which option was picked.

use std::collections::BTreeMap;
use std::iter::zip;

use super::draft::Draft;
use super::roles::{ANSWER, CORRECT, FULL_MARKS, KEY, OPTIONS};
use super::sample::Column;
use crate::data::io::Cell;

/// More different answers than this are free text, unless a column lists the options.
const MAX_OPTIONS: usize = 26;
const RIGHT: [&str; 5] = ["correct", "right", "pass", "passed", "success"];
const WRONG: [&str; 8] =
    ["incorrect", "wrong", "fail", "failed", "failure", "hint", "partial", "partially correct"];
/// A column with one of these in its name marks something other than a right answer.
const OTHER_MARKS: [&str; 9] =
    ["not", "error", "wrong", "incorrect", "fail", "miss", "hint", "flag", "skip"];

pub fn add<'a>(
    draft: &mut Draft<'a>,
    learner: Option<&Column>,
    concept: Option<&Column>,
    item: Option<&Column>,
) {
    // A total belongs to the learner, and a true-or-false key to the question.
    let may_be_outcome = |column: &Column| {
        let is_other = |word: &String| OTHER_MARKS.iter().any(|mark| word.starts_with(mark));
        !column.words.iter().any(is_other)
            && !learner.into_iter().chain(item.or(concept)).any(|owner| column.belongs_to(owner))
    };
    let full_marks = draft.find(&FULL_MARKS);
    let is_readable = |column: &Column| column.range().is_some() || is_mostly_marks(column);
    let mut named = CORRECT.matches(&draft.free).filter(|column| may_be_outcome(column));
    let correct =
        named.find(|it| is_readable(it) && full_marks.is_none_or(|max| max.name != it.name));
    correct.inspect(|column| draft.mark_read(column));
    if add_picks(draft, correct, concept) {
        return;
    }

    let has_named = draft.find(&CORRECT).is_some();
    let unnamed = || draft.only(|it| !has_named && is_mostly_marks(it) && may_be_outcome(it));
    let Some(column) = correct.or_else(unnamed) else {
        return draft
            .leave_open(&CORRECT, "which column has 1 for a right answer, and 0 for a wrong one?");
    };
    draft.skip_gaps(column);
    let is_partial =
        column.range().is_some_and(|(low, high)| low >= 0.0 && high <= 1.0) && !column.is_flags();
    if column.range().is_some() && (is_partial || full_marks.is_some() || !is_mostly_marks(column))
    {
        add_scores(draft, column, full_marks, item);
    } else if column.values().any(is_word) {
        // Any other value stays, for the reader to name.
        let (name, [right, wrong]) = (column.sql(), [&RIGHT[..], &WRONG].map(|it| it.join("', '")));
        let expression = format!(
            "case when lower({name}) in ('{right}') then '1' when lower({name}) in ('{wrong}') then '0' else {name} end"
        );
        draft.mark_read(column);
        draft.compute(&CORRECT, &expression, &format!("from the words in {:?}", column.name));
    } else if correct.is_some() {
        draft.set(&CORRECT, column);
    } else {
        draft.guess(&CORRECT, column);
    }
}

fn is_word(text: &str) -> bool {
    RIGHT.iter().chain(&WRONG).any(|word| text.eq_ignore_ascii_case(word))
}

fn is_mostly_marks(column: &Column) -> bool {
    column.is_mostly(|text| is_word(text) || Cell::text(text).flag().is_ok())
}

/// Returns whether the picks and their keys say which answers were right.
fn add_picks(draft: &mut Draft, correct: Option<&Column>, concept: Option<&Column>) -> bool {
    let (key, options) = (draft.find(&KEY), draft.find(&OPTIONS));
    let is_not_key = |column: &&Column| key.is_none_or(|key| key.name != column.name);
    let Some(answer) = ANSWER.matches(&draft.free).find(is_not_key) else { return false };
    let is_closed = options.is_some() || answer.distinct().len() <= MAX_OPTIONS;
    let has_key = match (key, concept) {
        (Some(key), _) => correct.is_none_or(|correct| agree(answer, key, correct)),
        (None, Some(concept)) => {
            answer.range().is_none() && answer.distinct().is_subset(&concept.distinct())
        }
        (None, None) => false,
    };
    let upper = |column: &Column| format!("upper({}::varchar)", column.sql());
    if is_closed && has_key {
        let ignores_case = key.is_some() && options.is_none() && answer.has_case_variants();
        for (role, column) in [(ANSWER, Some(answer)), (KEY, key), (OPTIONS, options)] {
            let Some(column) = column else { continue };
            draft.skip_gaps(column);
            if ignores_case {
                draft.mark_read(column);
                draft.compute(
                    &role,
                    &upper(column),
                    &format!("{}, in any letter case", role.meaning),
                );
            } else {
                draft.set(&role, column);
            }
        }
        return true;
    }
    let (None, Some(key)) = (correct, key) else { return false };
    [answer, key].into_iter().for_each(|column| draft.mark_read(column));
    let expression = format!("coalesce({} = {}, false)", upper(answer), upper(key));
    draft.compute(
        &CORRECT,
        &expression,
        "CHECK: an answer is right only if it is the key, in any letter case",
    );
    true
}

/// Whether the answers that equal their key are just those that are marked as right.
fn agree(answer: &Column, key: &Column, correct: &Column) -> bool {
    zip(zip(&answer.cells, &key.cells), &correct.cells).all(|((answer, key), correct)| {
        let flag = correct.as_deref().and_then(|text| Cell::text(text).flag().ok());
        let is_key = answer.as_ref().zip(key.as_ref()).map(|(a, b)| a.eq_ignore_ascii_case(b));
        flag.zip(is_key).is_none_or(|(flag, is_key)| flag == is_key)
    })
}

/// Only full marks count as right.
fn add_scores(
    draft: &mut Draft,
    scores: &Column,
    full_marks: Option<&Column>,
    item: Option<&Column>,
) {
    let number = |column: &Column| format!("replace({}::varchar, ',', '.')::double", column.sql());
    let (name, highest) = (&scores.name, scores.range().map_or(0.0, |(_, high)| high));
    let (threshold, meaning) = match (full_marks, item) {
        (Some(column), _) => {
            draft.mark_read(column);
            (number(column), format!("the {:?}", column.name))
        }
        // A rare highest value may be a typo, or the code for a missing one.
        _ if 50 * scores.numbers().flatten().filter(|&it| it == highest).count()
            < scores.cells.len() =>
        {
            let question = format!(
                "few rows have the highest {name:?}, {highest}. To say which scores are right, set \
                 this to \"is_right\", and query to: select *, {} >= LOWEST as is_right from answers",
                scores.sql()
            );
            return draft.leave_open(&CORRECT, &question);
        }
        (None, Some(item)) if has_different_maxima(scores, item) => (
            format!("max({}) over (partition by {})", number(scores), item.sql()),
            "the highest on that question".into(),
        ),
        _ => (highest.to_string(), highest.to_string()),
    };
    let comment = format!("CHECK: an answer is right only if its {name:?} is {meaning}");
    draft.compute(&CORRECT, &format!("{} >= {threshold}", number(scores)), &comment);
}

/// Whether a fifth of the items that many answered never get the highest score.
fn has_different_maxima(scores: &Column, item: &Column) -> bool {
    const MANY: usize = 20;
    let mut items = BTreeMap::<_, (usize, f64)>::new();
    for (item, score) in zip(&item.cells, scores.numbers()) {
        let (count, highest) = items.entry(item).or_default();
        (*count, *highest) = (*count + 1, highest.max(score.unwrap_or(0.0)));
    }
    let maxima = Vec::from_iter(items.values().filter(|(count, _)| *count >= MANY).map(|it| it.1));
    let highest = maxima.iter().copied().fold(0.0, f64::max);
    5 * maxima.iter().filter(|&&own| 0.0 < own && own < highest).count() > maxima.len()
}
