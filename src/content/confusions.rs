//! The wrong options that are picked most.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::dataset::{Descriptions, Split, Texts, Vocabulary};

const MAX_CONFUSIONS: usize = 10;

#[derive(Serialize, Deserialize)]
pub struct Confusion {
    /// What was mistaken for what.
    pub description: String,
    pub picks: usize,
    /// How often that option was shown beside that key.
    pub shown: usize,
}

struct Tally {
    picks: usize,
    shown: usize,
    /// A row that has the pair, and the distractor's place in it.
    example: (usize, usize),
}

pub fn most_common(
    split: &Split,
    names: &Vocabulary,
    descriptions: &Descriptions,
) -> Vec<Confusion> {
    let mut pairs = FxHashMap::default();
    for row in 0..split.rows() {
        let (question, pick) = (split.question(row), split.answer(row).pick);
        for (index, option) in question.distractors() {
            // Other options belong to one question, and so does their key.
            let right = match split.layout.options_are_concepts {
                true if Some(option) == split.known.nota => continue,
                true => question.concept.0,
                false => question.options[question.key].0,
            };
            let new = Tally { picks: 0, shown: 0, example: (row, index) };
            let tally = pairs.entry((right, option.0)).or_insert(new);
            tally.picks += usize::from(pick == Some(index));
            tally.shown += 1;
        }
    }
    let mut pairs = Vec::from_iter(pairs.into_iter().filter(|(_, tally)| tally.picks > 0));
    pairs.sort_unstable_by_key(|(pair, tally)| (Reverse(tally.picks), *pair));
    let confusion = |(_, Tally { picks, shown, example })| Confusion {
        description: describe(example, split, names, descriptions),
        picks,
        shown,
    };
    pairs.into_iter().take(MAX_CONFUSIONS).map(confusion).collect()
}

fn describe(
    (row, picked): (usize, usize),
    split: &Split,
    names: &Vocabulary,
    descriptions: &Descriptions,
) -> String {
    let shown = |names: &Texts, id: &str| names.get(id).map_or(id, String::as_str).to_owned();
    let (question, display) = (split.question(row), &descriptions.names);
    let options = Vec::from_iter(names.options_of(&question));
    let concept = shown(&display.concepts, names.concepts.get(question.concept.0 as usize));
    if split.layout.options_are_concepts {
        return format!("{concept} taken for {}", shown(&display.concepts, options[picked]));
    }
    let item = question.item.map(|item| shown(&display.items, names.items.get(item.0 as usize)));
    let (asked, key) = (item.unwrap_or(concept), options[question.key]);
    format!("on {asked}, {} picked where the key is {key}", options[picked])
}
