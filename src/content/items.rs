//! Each item's difficulty and discrimination, and whether its key or a distractor looks faulty.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::additive_factors::AdditiveFactors;
use super::answers::Answers;
use super::discoveries::discoveries;
use super::options::{OptionSummary, OptionTally, PointBiserial, Response};
use crate::dataset::Descriptions;

/// With more items than this, those that were answered only once are left out.
const MANY_ITEMS: usize = 100_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ItemFlag {
    /// Strong learners pick this option, and not the key.
    WrongKey(String),
    /// Weak learners are right more often than strong ones.
    NegativeDiscrimination,
}

impl ItemFlag {
    pub fn name(&self) -> &'static str {
        match self {
            Self::WrongKey(_) => "wrong_key",
            Self::NegativeDiscrimination => "negative_discrimination",
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct ItemSummary {
    pub id: String,
    pub name: Option<String>,
    /// That of its first row.
    pub concept: String,
    pub answers: usize,
    pub learners: usize,
    pub accuracy: f64,
    /// The logit of a wrong first answer from a learner of average ability.
    pub difficulty: f64,
    /// The correlation of a right first answer with the learner's ability on other items.
    pub discrimination: Option<f64>,
    pub flag: Option<ItemFlag>,
    pub options: Vec<OptionSummary>,
}

impl ItemSummary {
    pub fn key(&self) -> Option<&OptionSummary> {
        self.options.iter().find(|option| option.is_key)
    }

    pub fn suggested_key(&self) -> Option<&OptionSummary> {
        let Some(ItemFlag::WrongKey(name)) = &self.flag else { return None };
        self.options.iter().find(|option| option.name == *name)
    }
}

/// What an item's flags are decided from.
struct Tallies {
    correct: PointBiserial,
    options: Vec<OptionTally>,
}

pub fn summarise(
    answers: &Answers,
    model: &AdditiveFactors,
    descriptions: &Descriptions,
    lists_options: bool,
) -> Vec<ItemSummary> {
    let usual =
        if lists_options { vec![true; answers.split.layout.width] } else { usual_options(answers) };
    let min_answers = if answers.names.items.len() > MANY_ITEMS { 2 } else { 1 };
    let answered = answers.by_item.par_iter().filter(|rows| rows.len() >= min_answers);
    let (mut items, tallies): (Vec<_>, Vec<_>) =
        answered.map(|rows| summarise_one(rows, answers, model, descriptions, &usual)).unzip();
    add_flags(&mut items, &tallies);
    items
}

/// For each place in the list of options, whether it is the key or a pick in this item's rows.
fn used_options(rows: &[u32], answers: &Answers) -> Vec<bool> {
    let (columns, mut used) = (&answers.split.columns, vec![false; answers.split.layout.width]);
    for &row in rows {
        let indices = [&columns.key, &columns.label].map(|column| column.get(row as usize));
        indices.into_iter().flatten().for_each(|&index| used[usize::from(index)] = true);
    }
    used
}

/// Where no column lists the options, those that most items use are taken to be on every item.
fn usual_options(answers: &Answers) -> Vec<bool> {
    let (mut uses, mut items) = (vec![0; answers.split.layout.width], 0);
    for rows in answers.by_item.iter().filter(|rows| !rows.is_empty()) {
        let used = used_options(rows, answers);
        uses.iter_mut().zip(used).for_each(|(count, is_used)| *count += usize::from(is_used));
        items += 1;
    }
    uses.into_iter().map(|count| 2 * count > items).collect()
}

fn summarise_one(
    rows: &[u32],
    answers: &Answers,
    model: &AdditiveFactors,
    descriptions: &Descriptions,
    usual: &[bool],
) -> (ItemSummary, Tallies) {
    let by_learner = rows.chunk_by(|&a, &b| answers.learner(a) == answers.learner(b));
    let mut responses = Vec::from_iter(by_learner.map(|own| Response {
        row: own[0],
        ability: model.ability_without(own.iter().copied()),
        is_strong: false,
    }));
    let learners = responses.len();
    responses.sort_by(|a, b| b.ability.total_cmp(&a.ability));
    responses[..learners / 3].iter_mut().for_each(|response| response.is_strong = true);

    let mut correct = PointBiserial::default();
    responses.iter().for_each(|it| correct.add(answers.is_correct(it.row), it.ability));
    let used = used_options(rows, answers);
    let options = OptionTally::of_item(&responses, answers, |index| usual[index] || used[index]);
    let easiness = responses.iter().map(|response| model.average_logit(response.row)).sum::<f64>();

    let question = answers.split.question(rows[0] as usize);
    let concept = answers.names.concepts.get(question.concept.0 as usize);
    let (id, names) = match question.item {
        Some(item) => (answers.names.items.get(item.0 as usize), &descriptions.names.items),
        None => (concept, &descriptions.names.concepts),
    };
    let summary = ItemSummary {
        id: id.into(),
        name: names.get(id).cloned(),
        concept: concept.into(),
        answers: rows.len(),
        learners,
        accuracy: answers.accuracy(rows.iter().copied()),
        difficulty: -easiness / learners as f64,
        discrimination: correct.correlation(),
        flag: None,
        options: options.iter().map(OptionTally::summary).collect(),
    };
    (summary, Tallies { correct, options })
}

fn add_flags(items: &mut [ItemSummary], tallies: &[Tallies]) {
    let reversed = tallies.iter().enumerate();
    let reversed = reversed.filter_map(|(item, it)| Some((item, 1.0 - it.correct.p_value()?)));
    for item in discoveries(reversed) {
        items[item].flag = Some(ItemFlag::NegativeDiscrimination);
    }

    let options = || {
        tallies.iter().enumerate().flat_map(|(item, tallies)| {
            tallies.options.iter().enumerate().map(move |(index, option)| (item, index, option))
        })
    };
    // Few distractors are more popular than their key, and most wrong keys are among those. As a
    // family of their own, they need less evidence. A later flag replaces an earlier one.
    for is_popular in [false, true] {
        let family = options().filter(|(.., option)| option.outdraws_key() == is_popular);
        let tests = family.filter_map(|it| Some((it, it.2.as_distractor.p_value()?)));
        let found = Vec::from_iter(discoveries(tests).filter(|it| it.2.looks_like_key()));
        for (item, _, option) in found.into_iter().rev() {
            items[item].flag = Some(ItemFlag::WrongKey(option.name.clone()));
        }
    }

    let tests = options().filter_map(|it| Some((it, it.2.p_value_of_rarity()?)));
    for (item, index, _) in discoveries(tests).filter(|(.., option)| option.is_rare()) {
        // Under a wrong key, the real one takes most of the wrong answers.
        items[item].options[index].is_rarely_picked = items[item].suggested_key().is_none();
    }
}
