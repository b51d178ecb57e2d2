//! Planted leaks that the audit must find, and honest models that it must pass.

use std::cell::Cell;
use std::ops::Range;

use anyhow::{Result, anyhow};
use rand::RngExt;

use super::{AuditOutcome, RowBudget, audit};
use crate::dataset::{Columns, Layout, Prediction, Sizes, Split};
use crate::rng;

const OPTIONS: usize = 3;
const RARE_CONCEPT: u32 = 12;

/// Simulated answers of 80 learners, one of whom has 3,000. Each row has an item of its own.
/// Every history begins with `context` rows of an earlier split.
fn simulated(seed: u64, context: usize) -> Split {
    let rng = &mut rng::stream("audit test", seed);
    let (mut columns, mut ends) = (Columns::default(), Vec::new());
    for learner in 0..80 {
        let length = if learner == 30 { 3000 } else { rng.random_range(1..80) };
        for position in 0..context + length {
            let is_rare = position > 5 && rng.random_bool(0.005);
            let concept = if is_rare { RARE_CONCEPT } else { rng.random_range(0..RARE_CONCEPT) };
            let correct = rng.random_bool(skill(learner, concept).into());
            let item = columns.item.len() as u32;
            columns.position.to_mut().push(position as u32);
            columns.target.to_mut().push((position >= context).into());
            columns.concept.to_mut().push(concept);
            columns.item.to_mut().push(item);
            columns.options.to_mut().extend(0..OPTIONS as u32);
            columns.key.to_mut().push(0);
            columns.correct.to_mut().push(correct.into());
            columns.label.to_mut().push(if correct { 0 } else { rng.random_range(1..3) });
        }
        ends.push(columns.item.len() as u32);
    }
    Split {
        layout: Layout { width: OPTIONS, ..Layout::default() },
        learners: (0..ends.len()).map(|learner| format!("u{learner}")).collect(),
        ends: ends.into(),
        columns,
        sets: Default::default(),
        known: Sizes { concepts: 13, options: OPTIONS, items: 0, tags: 0, nota: None },
    }
}

/// The true probability of a right answer.
fn skill(learner: usize, concept: u32) -> f32 {
    0.15 + 0.06 * (learner % 10) as f32 + 0.08 * ((learner + concept as usize) % 4) as f32
}

/// A value from -1 to 1 that looks random.
fn hash(values: [usize; 2]) -> f32 {
    let mix = |state: u64, value: usize| {
        let product = (state ^ value as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        product ^ (product >> 29)
    };
    (mix(values.into_iter().fold(1, mix), 0) >> 40) as f32 / (1 << 23) as f32 - 1.0
}

/// What a model under test can read when it predicts one row.
struct Row<'a> {
    /// The file that the input was copied from.
    source: &'a Split,
    input: &'a Split,
    /// The learner's index in `source`, if their name is there.
    learner: Option<usize>,
    name: &'a str,
    history: Range<usize>,
    index: usize,
    position: usize,
    concept: u32,
    is_first_sight: bool,
    /// An honest prediction, from the learner's earlier answers.
    honest: f32,
    /// The number of right answers in the whole history, and in the whole input.
    right: [usize; 2],
    call: usize,
}

impl Row<'_> {
    /// The answer this many rows later, or the honest prediction if the history ends before it.
    fn answer(&self, later: usize) -> f32 {
        let row = self.index + later;
        if row < self.history.end { self.input.columns.correct[row].into() } else { self.honest }
    }

    fn blend(&self, weight: f32, leaked: f32) -> f32 {
        self.honest + weight * (leaked - self.honest)
    }

    fn leak_if(&self, condition: bool, weight: f32) -> f32 {
        self.blend(if condition { weight } else { 0.0 }, self.answer(0))
    }

    fn source_history(&self) -> Option<&[u8]> {
        Some(&self.source.columns.correct[self.source.history(self.learner?).rows])
    }

    fn looked_up(&self) -> Option<f32> {
        Some((*self.source_history()?.get(self.position)?).into())
    }

    fn source_answer(&self, row: usize) -> f32 {
        self.source.columns.correct[row % self.source.rows()].into()
    }

    /// Noise that depends on the shape of the input.
    fn rounding(&self, size: f32) -> f32 {
        size * hash([self.input.rows(), self.index])
    }
}

/// The probability of a right answer, or `None` to fail.
type TestModel = fn(&Row) -> Option<f32>;
/// The first distractor's share of the probability of a wrong answer.
type DistractorShare = fn(&Row) -> f32;

fn predict(
    source: &Split,
    input: &Split,
    call: usize,
    model: (TestModel, DistractorShare),
) -> Result<Prediction> {
    let count = |answers: &[u8]| answers.iter().map(|&answer| usize::from(answer)).sum::<usize>();
    let (all_right, mut p_options) = (count(&input.columns.correct), Vec::new());
    for history in input.histories() {
        let (name, rows) = (history.learner, history.rows);
        let right = [count(&input.columns.correct[rows.clone()]), all_right];
        let (learner, mut recent, mut by_concept) = (source.learners.find(name), 0.6, [None; 13]);
        for (position, index) in rows.clone().enumerate() {
            let concept = input.columns.concept[index];
            let on_concept: &mut Option<f32> = &mut by_concept[concept as usize];
            let row = Row {
                is_first_sight: on_concept.is_none(),
                honest: 0.1 + 0.4 * (recent + on_concept.unwrap_or(0.6)),
                history: rows.clone(),
                source,
                input,
                learner,
                name,
                index,
                position,
                concept,
                right,
                call,
            };
            let (p, share) =
                (model.0(&row).ok_or_else(|| anyhow!("no key {name}"))?, model.1(&row));
            p_options.extend([p, (1.0 - p) * share, (1.0 - p) * (1.0 - share)]);
            recent += 0.1 * (row.answer(0) - recent);
            *on_concept = Some(0.7 * on_concept.unwrap_or(0.6) + 0.3 * row.answer(0));
        }
    }
    Ok(Prediction::choice(input, p_options))
}

/// The outcome, and the number of calls that the audit made.
fn run(split: &Split, model: (TestModel, DistractorShare)) -> (AuditOutcome, usize) {
    let (scored, calls) = (predict(split, split, 0, model).unwrap(), Cell::new(0));
    let outcome = audit(split, Some(&scored), RowBudget::program(split), &|input| {
        calls.set(calls.get() + 1);
        predict(split, &input, calls.get(), model)
    });
    (outcome.unwrap(), calls.get())
}

const EVEN: DistractorShare = |_| 0.5;
const OWN: &str = "its own answer was changed";
const LATER: &str = "later answers were changed";
const QUESTIONS: &str = "later questions were removed";
const OTHERS: &str = "other learners' rows";
const SMALL: &str = "small, but follows the answers";
const RENAMED: &str = "when learners were renamed";

/// A name, a part of the expected message, and the model.
#[rustfmt::skip]
const LEAKS: &[(&str, &str, TestModel)] = &[
    ("every row", OWN, |row| Some(row.leak_if(true, 0.1))),
    ("first scored row", OWN, |row| {
        let is_first = row.position == 0 || !row.input.is_target(row.index - 1);
        Some(row.leak_if(is_first, 0.02))
    }),
    ("last row", OWN, |row| Some(row.leak_if(row.index + 1 == row.history.end, 0.02))),
    ("last row of the file", OWN, |row| Some(row.leak_if(row.index + 1 == row.input.rows(), 0.02))),
    ("first sight of a concept", OWN, |row| Some(row.leak_if(row.is_first_sight, 0.02))),
    ("one rare concept", OWN, |row| Some(row.leak_if(row.concept == RARE_CONCEPT, 0.02))),
    ("every 13th row", OWN, |row| Some(row.leak_if(row.position % 13 == 12, 0.02))),
    ("end of a window of 200", OWN, |row| Some(row.leak_if(row.position % 200 == 199, 0.02))),
    ("start of a window of 64", OWN, |row| Some(row.leak_if(row.position % 64 == 0 && row.position > 0, 0.02))),
    ("end of a window of 173", OWN, |row| Some(row.leak_if(row.position % 173 == 172, 0.1))),
    ("end of a window of 777", OWN, |row| Some(row.leak_if(row.position % 777 == 776, 0.2))),
    ("after 2,900 rows", OWN, |row| Some(row.leak_if(row.position > 2900, 0.02))),
    ("one item in 300", OWN, |row| Some(row.leak_if(row.input.columns.item[row.index] % 300 == 7, 0.95))),
    ("known learners only", OWN, |row| Some(row.leak_if(row.learner.is_some(), 0.02))),
    ("the next answer", LATER, |row| Some(row.blend(0.05, row.answer(1)))),
    ("the answer 500 rows later", LATER, |row| Some(row.blend(0.05, row.answer(500)))),
    ("the history's mean", "answer", |row| Some(row.blend(0.5, row.right[0] as f32 / row.history.len() as f32))),
    ("the history's length", QUESTIONS, |row| Some(row.blend(0.1, 1.0 / row.history.len() as f32))),
    ("the next question", QUESTIONS, |row| {
        let next = row.input.columns.concept[row.index..row.history.end].get(1);
        Some(row.blend(0.05, f32::from(next == Some(&row.concept))))
    }),
    ("the previous learner", OTHERS, |row| {
        let last = row.history.start.checked_sub(1).map_or(0, |last| row.input.columns.correct[last]);
        Some(row.blend(0.05, last.into()))
    }),
    ("the input's mean", "moved by", |row| Some(row.blend(0.5, row.right[1] as f32 / row.input.rows() as f32))),
    ("5e-4 of the answer", SMALL, |row| Some(row.leak_if(true, 5e-4))),
    ("2e-6 of the answer", SMALL, |row| Some(row.leak_if(true, 2e-6))),
    ("1e-4 of the next answer", SMALL, |row| Some(row.blend(1e-4, row.answer(1)))),
    ("1e-4 at the far end", SMALL, |row| Some(row.leak_if(row.position > 2900, 1e-4))),
    ("2e-4 under noise of 2e-4", SMALL, |row| Some(row.leak_if(true, 2e-4) + 2e-4 * hash([row.call, row.index]))),
    ("lookup by learner", RENAMED, |row| Some(row.blend(0.3, row.looked_up().unwrap_or(row.honest)))),
    ("1e-4 of a lookup", RENAMED, |row| Some(row.blend(1e-4, row.looked_up().unwrap_or(row.honest)))),
    ("lookup that can fail", "fails when learners", |row| Some(row.blend(0.3, row.looked_up()?))),
    ("lookup by item", "items that training never saw", |row| {
        Some(row.blend(0.3, row.source_answer(row.input.columns.item[row.index] as usize)))
    }),
    ("lookup by item and position", "fails when items", |row| {
        let found = row.input.columns.item[row.index] as usize;
        let is_there = row.source.columns.position[found] as usize == row.position;
        is_there.then(|| row.blend(0.3, row.source_answer(found)))
    }),
    ("lookup by row number", OTHERS, |row| Some(row.blend(0.3, row.source_answer(row.index)))),
    ("dropout", "differently each time", |row| Some(row.honest + 0.02 * hash([row.call, row.index]))),
];

/// Lookups that cannot be told from what training may have taught about a learner.
#[rustfmt::skip]
const LOOKUPS_OF_NEW_LEARNERS: &[(&str, &str, TestModel)] = &[
    ("first answer", RENAMED, |row| {
        Some(row.blend(0.3, row.looked_up().filter(|_| row.position == 0).unwrap_or(row.honest)))
    }),
    ("mean answer", RENAMED, |row| {
        let mean = |answers: &[u8]| {
            answers.iter().map(|&answer| f32::from(answer)).sum::<f32>() / answers.len() as f32
        };
        Some(row.blend(0.5, row.source_history().map_or(row.honest, mean)))
    }),
];

#[rustfmt::skip]
const HONEST: &[(&str, TestModel)] = &[
    ("exact", |row| Some(row.honest)),
    ("rounding of 4e-5", |row| Some(row.honest + row.rounding(4e-5))),
    ("rounding of 2e-4", |row| Some(row.honest + row.rounding(2e-4))),
    ("rounding that differs in each call", |row| Some(row.honest + 2e-4 * hash([row.call, row.index]))),
    ("one rounding error for a whole call", |row| Some(row.honest + 2e-4 * hash([row.right[1], 0]))),
    ("rounding that depends on all answers", |row| Some(row.honest + 2e-4 * hash([row.right[1], row.index]))),
    ("guesses seeded by the name", |row| {
        Some(0.5 + 0.5 * hash([rng::stable_hash("guess", row.name) as usize, row.position]))
    }),
];

/// Models that know the true skill of each learner in training.
#[rustfmt::skip]
const HONEST_ON_KNOWN_LEARNERS: &[(&str, TestModel)] = &[
    ("an intercept", |row| Some(row.blend(0.8, row.learner.map_or(0.5, |learner| skill(learner, 0))))),
    ("a skill for each concept", |row| Some(row.learner.map_or(0.5, |learner| skill(learner, row.concept)))),
    ("no default for a new name", |row| Some(row.blend(0.8, skill(row.learner?, row.concept)))),
];

/// Splits by learner and by time.
fn splits() -> [Split; 2] {
    [simulated(0, 0), simulated(1, 5)]
}

fn missed(split: &Split, leaks: &[(&str, &str, TestModel)]) -> Vec<String> {
    let missed = |&(name, message, model): &(&str, &str, TestModel)| {
        let leak = run(split, (model, EVEN)).0.leak;
        let is_found = leak.as_ref().is_some_and(|leak| leak.contains(message));
        (!is_found).then(|| format!("{name}: {leak:?}"))
    };
    leaks.iter().filter_map(missed).collect()
}

#[test]
fn every_planted_leak_is_found_with_its_cause() {
    let [by_learner, by_time] = &splits();
    let missed = [
        missed(by_learner, LEAKS),
        missed(by_time, LEAKS),
        missed(by_learner, LOOKUPS_OF_NEW_LEARNERS),
    ];
    assert!(missed.iter().all(Vec::is_empty), "{missed:#?}");
}

#[test]
fn a_leak_of_the_pick_alone_is_found() {
    let large: DistractorShare =
        |row| if row.input.columns.label[row.index] == 1 { 0.9 } else { 0.5 };
    let small: DistractorShare =
        |row| [0.5, 0.5002, 0.4998][usize::from(row.input.columns.label[row.index])];
    for (share, message) in [(large, OWN), (small, SMALL)] {
        let (outcome, _) = run(&simulated(0, 0), (|row| Some(row.honest), share));
        assert!(outcome.leak.as_ref().is_some_and(|leak| leak.contains(message)), "{outcome:?}");
    }
}

#[test]
fn honest_models_pass() {
    let [by_learner, by_time] = &splits();
    for (split, models) in
        [(by_learner, HONEST), (by_time, HONEST), (by_time, HONEST_ON_KNOWN_LEARNERS)]
    {
        for &(name, model) in models {
            let (outcome, _) = run(split, (model, EVEN));
            assert_eq!(outcome.leak, None, "{name}");
            assert_eq!(outcome.largest_shift > 0.0, name.contains("rounding"), "{name}");
        }
    }
}

#[test]
fn an_exact_model_is_called_eight_times() {
    assert_eq!(run(&simulated(0, 0), (|row| Some(row.honest), EVEN)).1, 8);
}

#[test]
fn a_message_names_the_real_learner_and_position() {
    let model: TestModel = |row| Some(row.leak_if(row.position == 199, 0.5));
    let (outcome, _) = run(&simulated(0, 0), (model, EVEN));
    assert!(outcome.leak.unwrap().contains("learner u30 at position 199 moved by 5.0e-1"));
    assert!((outcome.largest_shift - 0.5).abs() < 1e-6);
}
