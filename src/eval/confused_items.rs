//! The items that learners get wrong most.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::dataset::{ItemId, Split, Vocabulary};

/// An error rate is shrunk towards the overall one by this many answers, so that few answers rank low.
const SMOOTHING: f64 = 10.0;

/// The answers to one item.
#[derive(Serialize, Deserialize)]
pub struct ConfusedItem {
    pub item: String,
    pub concept: String,
    pub answers: usize,
    pub wrong: usize,
    /// The wrong option that was picked most, and how often.
    pub mistaken_for: Option<(String, usize)>,
}

#[derive(Serialize, Deserialize)]
pub struct ConfusedImage {
    #[serde(flatten)]
    pub answers: ConfusedItem,
    /// A thumbnail, in Base64.
    pub jpeg: String,
}

/// The items with wrong answers among the target rows, the most often wrong first.
pub fn confused_items(split: &Split, names: &Vocabulary) -> impl Iterator<Item = ConfusedItem> {
    let mut rows =
        Vec::from_iter(split.targets().filter_map(|row| Some((split.question(row).item?, row))));
    rows.sort_unstable();
    let is_wrong = |&(_, row): &(ItemId, usize)| !split.answer(row).correct;
    let overall = rows.iter().filter(|row| is_wrong(row)).count() as f64 / rows.len() as f64;
    let error_rate = |wrong: usize, answers: usize| {
        (wrong as f64 + SMOOTHING * overall) / (answers as f64 + SMOOTHING)
    };
    let mut items = Vec::from_iter(rows.chunk_by(|a, b| a.0 == b.0).filter_map(|rows| {
        let wrong = Vec::from_iter(rows.iter().copied().filter(is_wrong));
        (!wrong.is_empty()).then(|| (error_rate(wrong.len(), rows.len()), rows.len(), wrong))
    }));
    items.sort_by(|a, b| b.0.total_cmp(&a.0));
    items.into_iter().map(|(_, answers, wrong)| {
        let mut picks = BTreeMap::<&str, usize>::new();
        for &(_, row) in &wrong {
            let pick = split
                .answer(row)
                .pick
                .and_then(|pick| names.options_of(&split.question(row)).nth(pick));
            pick.into_iter().for_each(|pick| *picks.entry(pick).or_default() += 1);
        }
        let ((item, row), most_picked) =
            (wrong[0], picks.into_iter().min_by_key(|&(_, count)| Reverse(count)));
        ConfusedItem {
            item: names.items.get(item.0 as usize).into(),
            concept: names.concepts.get(split.columns.concept[row] as usize).into(),
            answers,
            wrong: wrong.len(),
            mistaken_for: most_picked.map(|(name, count)| (name.into(), count)),
        }
    })
}
