//! Finds the columns of the concept and of the item.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::iter::zip;

use super::draft::Draft;
use super::roles::{ANSWER, CONCEPT, ITEM, KEY, OPTIONS, QUIZ};
use super::sample::Column;
use crate::dataset::StringTable;

/// Returns the two.
pub fn add<'a>(draft: &mut Draft<'a>) -> (Option<&'a Column>, Option<&'a Column>) {
    let item = draft.take(&ITEM);
    let varied = CONCEPT.matches(&draft.free).find(|column| column.distinct().len() > 1);
    let named = varied.or_else(|| draft.find(&CONCEPT).filter(|_| item.is_none()));
    let concept = named.or_else(|| among_options(draft));
    if concept.is_none() && item.is_none() {
        return by_values(draft);
    }
    concept.inspect(|concept| draft.mark_read(concept));

    let quiz = draft.find(&QUIZ);
    let part =
        item.and_then(|item| quiz.into_iter().chain(concept).find(|it| restarts_in(item, it)));
    let qualified = part.zip(item).map(|(part, item)| {
        draft.mark_read(part);
        let comment =
            format!("CHECK: the questions seem to be numbered anew in each {:?}", part.name);
        (format!("concat_ws(' / ', {}, {})", part.sql(), item.sql()), comment)
    });
    match (concept.or(part), item) {
        (Some(concept), _) => set_concept(draft, concept, named.is_some()),
        (None, Some(item)) => {
            draft.set_with(
                &CONCEPT,
                item,
                "no column seems to have the skill, so each question is its own",
            );
        }
        (None, None) => {}
    }
    if concept.or(part).or(item).is_some_and(Column::has_gaps) {
        draft.proposal.set(
            "columns.without_concept",
            "keep",
            "rows without one share a concept; or \"drop\"",
        );
    }
    match (qualified, item) {
        (Some((expression, comment)), _) => draft.compute(&ITEM, &expression, &comment),
        (None, Some(item)) => draft.set(&ITEM, item),
        (None, None) => {}
    }
    (concept, item)
}

fn set_concept(draft: &mut Draft, concept: &Column, is_named: bool) {
    if concept.has_case_variants() {
        draft.compute(
            &CONCEPT,
            &format!("lower({})", concept.sql()),
            "CHECK: letter case is ignored",
        );
    } else if is_named {
        draft.set(&CONCEPT, concept);
    } else {
        draft.guess(&CONCEPT, concept);
    }
    let names = concept.distinct();
    // One name may have a comma, but then its parts are no names themselves.
    let joins_names = |&separator: &&str| {
        let is_part = |part: &str| separator != "," || names.contains(part.trim());
        names.iter().any(|name| name.contains(separator) && name.split(separator).all(is_part))
    };
    if let Some(separator) = ["~~", ";", ","].into_iter().find(joins_names) {
        draft.proposal.set(
            "columns.separator",
            separator,
            "CHECK: this seems to join several skills",
        );
    }
}

/// Where the options are concepts, the column that has the right one.
fn among_options<'a>(draft: &Draft<'a>) -> Option<&'a Column> {
    let answer = draft
        .find(&ANSWER)
        .filter(|_| draft.find(&KEY).is_none() && draft.find(&OPTIONS).is_some())?;
    draft.only(|column| {
        column.name != answer.name && answer.distinct().is_subset(&column.distinct())
    })
}

/// Whether the first question's name is in each of several parts, as `1` is in every quiz.
fn restarts_in(item: &Column, part: &Column) -> bool {
    let first = item.values().min_by(|a, b| StringTable::order(*a, *b));
    let rows = zip(&item.cells, &part.cells).filter(|(item, _)| item.as_deref() == first);
    let parts = BTreeSet::from_iter(rows.filter_map(|(_, part)| part.as_deref()));
    parts.len() > 1 && parts == part.distinct()
}

/// A lone label is the concept. Of two, the item is the one that determines the other.
fn by_values<'a>(draft: &mut Draft<'a>) -> (Option<&'a Column>, Option<&'a Column>) {
    let mut labels = Vec::from_iter(draft.free.iter().copied().filter(|column| column.is_label()));
    labels.sort_by_key(|column| Reverse(column.distinct().len()));
    let (concept, item) = match labels[..] {
        // Until the learner is known, any of them could be that.
        _ if !draft.proposal.is_complete() => (None, None),
        [only] => (Some(only), None),
        [finer, coarser] if finer.determines(coarser) => (Some(coarser), Some(finer)),
        _ => (None, None),
    };
    match concept {
        Some(concept) => set_concept(draft, concept, false),
        None => draft.leave_open(&CONCEPT, "which column has the skill, or else the question?"),
    }
    item.inspect(|item| draft.guess(&ITEM, item));
    (concept, item)
}
