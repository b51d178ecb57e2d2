//! FSRS-6, the scheduler of open-spaced-repetition, through its makers' crate.
//!
//! A right answer is the rating Good, and a wrong one Again. FSRS predicts recall after one or more
//! days, so a first answer and one on the same day get the training accuracy of such answers on
//! the concept.

use std::array;
use std::iter::zip;

use anyhow::Result;
use cb_runtime::features::{OutcomeCounts, SMOOTHING};
use cb_runtime::kinds::ByConcept;
use fsrs::{ComputeParametersInput, FSRS, FSRSError, FSRSItem, FSRSReview, MemoryState};
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::dataset::{Prediction, Question, Split};
use crate::json;
use crate::models::api::{Fit, FitMethod, Model, Needs, Predictor, Saved, predictor};
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;

register!("fsrs" => Fsrs);

const FILE: &str = "fsrs.json";
const SECONDS_PER_DAY: f64 = 86_400.0;
/// The crate trains on no longer history of a card.
const MAX_REVIEWS: usize = 64;

/// The spaced-repetition model of Anki: a stability and a difficulty for each card.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Fsrs {
    /// What is remembered: the `item` or the `concept`. Unless set, it is the item if a tenth of the
    /// training answers return to an item on a later day.
    card: Option<Card>,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Card {
    Item,
    Concept,
}

impl Card {
    fn of(self, question: &Question) -> Option<u32> {
        match self {
            Self::Item => question.item.map(|item| item.0),
            Self::Concept => Some(question.concept.0),
        }
    }
}

/// The last answer to a card.
#[derive(Clone, Copy)]
struct Review {
    /// Days end at midnight in UTC.
    day: f64,
    correct: bool,
}

/// What precedes an answer to a card.
#[derive(Clone, Copy)]
enum Occasion {
    First,
    SameDay { was_correct: bool },
    AfterDays(u32),
}

fn day(question: &Question) -> f64 {
    (question.time.unwrap_or_default() / SECONDS_PER_DAY).floor()
}

impl Occasion {
    fn of(question: &Question, last: Option<Review>) -> Self {
        match last.map(|last| ((day(question) - last.day) as u32, last.correct)) {
            None => Self::First,
            Some((0, was_correct)) => Self::SameDay { was_correct },
            Some((days, _)) => Self::AfterDays(days),
        }
    }

    fn days(self) -> u32 {
        if let Self::AfterDays(days) = self { days } else { 0 }
    }

    fn index(self) -> usize {
        match self {
            Self::First => 0,
            Self::SameDay { was_correct } => 1 + usize::from(was_correct),
            Self::AfterDays(_) => 3,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Fitted {
    card: Card,
    parameters: Vec<f32>,
    /// By [`Occasion::index`].
    accuracies: ByConcept<[f32; 4]>,
}

/// Each concept's outcomes on each occasion, and the card's history up to each of `rows` that FSRS predicts.
fn reviews(split: &Split, card: Card, rows: &[usize]) -> (Vec<[OutcomeCounts; 4]>, Vec<FSRSItem>) {
    let (mut counts, mut examples) =
        (vec![[OutcomeCounts::default(); 4]; split.known.concepts], Vec::new());
    for history in split.histories() {
        let mut cards = FxHashMap::<u32, (Option<Review>, Vec<FSRSReview>)>::default();
        for (row, (question, answer)) in zip(history.rows.clone(), history.iter()) {
            let Some(card) = card.of(&question) else { continue };
            let ((last, reviews), correct) = (cards.entry(card).or_default(), answer.correct);
            let occasion =
                Occasion::of(&question, last.replace(Review { day: day(&question), correct }));
            counts[question.concept.0 as usize][occasion.index()].observe(correct);
            reviews
                .push(FSRSReview { rating: if correct { 3 } else { 1 }, delta_t: occasion.days() });
            if occasion.days() > 0
                && reviews.len() <= MAX_REVIEWS
                && rows.binary_search(&row).is_ok()
            {
                examples.push(FSRSItem { reviews: reviews.clone() });
            }
        }
    }
    (counts, examples)
}

fn total(concepts: &[[OutcomeCounts; 4]]) -> [OutcomeCounts; 4] {
    let add = |sum: [_; 4], own: &[_; 4]| array::from_fn(|index| sum[index] + own[index]);
    concepts.iter().fold([OutcomeCounts::default(); 4], add)
}

impl Fitted {
    fn predict(&self, split: &Split) -> Result<Vec<f32>> {
        let (model, mut p_correct) = (FSRS::new(&self.parameters)?, Vec::new());
        let decay = *self.parameters.last().expect("the crate has checked their number");
        for history in split.histories() {
            let mut cards = FxHashMap::<u32, (Review, MemoryState)>::default();
            for (question, answer) in history.steps() {
                let card = self.card.of(&question);
                let (last, memory) = card.and_then(|card| cards.get(&card).copied()).unzip();
                let occasion = Occasion::of(&question, last);
                p_correct.push(match (occasion, memory) {
                    (Occasion::AfterDays(days), Some(memory)) => {
                        fsrs::current_retrievability(memory, days as f32, decay)
                    }
                    _ => self.accuracies.get(question.concept)[occasion.index()],
                });
                if let (Some(card), Some(answer)) = (card, answer) {
                    // The retention sets only the next interval, which is not used.
                    let next = model.next_states(memory, 0.9, occasion.days())?;
                    let memory = if answer.correct { next.good.memory } else { next.again.memory };
                    cards.insert(
                        card,
                        (Review { day: day(&question), correct: answer.correct }, memory),
                    );
                }
            }
        }
        Ok(p_correct)
    }
}

impl Model for Fsrs {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::default().choices("model.card", ["item", "concept"])
    }

    fn needs(&self) -> Needs {
        Needs { time: true, candidates: true, ..FitMethod::Solver.into() }
    }

    fn memory(&self, rows: usize, _inputs: usize) -> usize {
        rows * 8 * MAX_REVIEWS
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let split = &fit.train().split;
        let card = self.card.unwrap_or_else(|| {
            let [.., returns] = total(&reviews(split, Card::Item, &[]).0);
            if returns.seen as usize * 10 >= split.rows() { Card::Item } else { Card::Concept }
        });
        let (counts, train_set) = reviews(split, card, &fit.sample(fit.train()));
        let input = ComputeParametersInput { train_set, ..Default::default() };
        let parameters = match fsrs::compute_parameters(input) {
            Err(FSRSError::NotEnoughData) => fsrs::DEFAULT_PARAMETERS.to_vec(),
            fitted => fitted?,
        };
        fit.record.borrow_mut().add_parameters(parameters.len() + 3 * counts.len());
        let unseen = total(&counts).map(|counts| counts.smoothed_rate(0.5, 2.0));
        let smoothed = |counts: &[OutcomeCounts; 4]| {
            array::from_fn(|index| counts[index].smoothed_rate(unseen[index], SMOOTHING))
        };
        let accuracies = ByConcept { known: counts.iter().map(smoothed).collect(), unseen };
        json::write(&fit.folder.join(FILE), &Fitted { card, parameters, accuracies })
    }

    fn load(&self, saved: &Saved) -> Result<Box<dyn Predictor + '_>> {
        let fitted: Fitted = json::read(&saved.folder.join(FILE))?;
        Ok(predictor(move |data| fitted.predict(&data.split).map(Prediction::binary)))
    }
}
