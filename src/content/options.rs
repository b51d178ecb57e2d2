//! Who picks each option of an item.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::answers::Answers;
use super::discoveries::upper_tail;

/// A correlation needs this many learners.
const MIN_LEARNERS: usize = 10;
/// A distractor attracts almost no one if it is picked less often than this when it is shown,
const RARE_SHARE: f64 = 0.02;
/// and gets less than this part of an equal share of the wrong answers.
const RARE_PART_OF_EQUAL: f64 = 0.2;

/// A learner's first answer to an item.
pub struct Response {
    pub row: u32,
    /// From their answers to other items.
    pub ability: f64,
    /// Whether they are in the strongest third of those who answered it.
    pub is_strong: bool,
}

/// The correlation between doing something and ability.
#[derive(Clone, Copy, Default)]
pub struct PointBiserial {
    /// The number of learners who did not do it and who did, and the sums of their abilities.
    counts: [usize; 2],
    sums: [f64; 2],
    squares: f64,
}

impl PointBiserial {
    pub fn add(&mut self, did: bool, ability: f64) {
        self.counts[usize::from(did)] += 1;
        self.sums[usize::from(did)] += ability;
        self.squares += ability * ability;
    }

    fn learners(&self) -> usize {
        self.counts[0] + self.counts[1]
    }

    fn mean(&self, did: bool) -> f64 {
        self.sums[usize::from(did)] / self.counts[usize::from(did)] as f64
    }

    /// `None` with too few learners, or if they are all alike.
    pub fn correlation(&self) -> Option<f64> {
        let learners = self.learners() as f64;
        let variance = self.squares / learners - ((self.sums[0] + self.sums[1]) / learners).powi(2);
        let balance = (self.counts[0] as f64 * self.counts[1] as f64).sqrt() / learners;
        let correlation = (self.mean(true) - self.mean(false)) * balance / variance.sqrt();
        (self.learners() >= MIN_LEARNERS && variance > 1e-12 && correlation.is_finite())
            .then(|| correlation.clamp(-1.0, 1.0))
    }

    /// The p-value of a positive correlation.
    pub fn p_value(&self) -> Option<f64> {
        let (r, learners) = (self.correlation()?, self.learners());
        Some(upper_tail(r * ((learners - 2) as f64 / (1.0 - r * r)).sqrt(), learners))
    }
}

/// One option of one item, over the learners' first answers.
#[derive(Default)]
pub struct OptionTally {
    pub name: String,
    times_key: usize,
    picked: PointBiserial,
    strong: Share,
    /// Over the answers in which it was a distractor: picking it, and picking the key.
    pub as_distractor: PointBiserial,
    key: PointBiserial,
    /// How many more of the strong learners picked it there than picked the key.
    strong_lead: isize,
    /// Its picks, if the distractors had shared the wrong answers equally.
    equal_share: f64,
}

#[derive(Default)]
struct Share {
    picks: usize,
    shown: usize,
}

#[derive(Serialize, Deserialize)]
pub struct OptionSummary {
    pub name: String,
    /// Whether it is the key in most of the answers.
    pub is_key: bool,
    pub shown: usize,
    pub picks: usize,
    /// Its share of the strong learners' picks.
    pub strong_share: Option<f64>,
    pub discrimination: Option<f64>,
    pub is_rarely_picked: bool,
}

impl OptionTally {
    /// The tally of each option that `is_offered`, by its place in the list.
    pub fn of_item(
        responses: &[Response],
        answers: &Answers,
        is_offered: impl Fn(usize) -> bool,
    ) -> Vec<Self> {
        let mut tallies = BTreeMap::<_, Self>::new();
        for &Response { row, ability, is_strong } in responses {
            let question = answers.split.question(row as usize);
            let answer = answers.split.answer(row as usize);
            let options = question.options.iter().zip(answers.names.options_of(&question));
            let offered = Vec::from_iter(options.enumerate().filter(|(at, _)| is_offered(*at)));
            for &(index, (id, name)) in &offered {
                let new = || Self { name: name.into(), ..Self::default() };
                let (tally, is_picked) =
                    (tallies.entry(id.0).or_insert_with(new), answer.pick == Some(index));
                tally.picked.add(is_picked, ability);
                tally.strong.shown += usize::from(is_strong);
                tally.strong.picks += usize::from(is_strong && is_picked);
                if index == question.key {
                    tally.times_key += 1;
                    continue;
                }
                tally.as_distractor.add(is_picked, ability);
                tally.key.add(answer.correct, ability);
                if is_strong {
                    tally.strong_lead += isize::from(is_picked) - isize::from(answer.correct);
                }
                tally.equal_share += f64::from(!answer.correct) / (offered.len() - 1) as f64;
            }
        }
        tallies.into_values().collect()
    }

    pub fn outdraws_key(&self) -> bool {
        self.as_distractor.counts[1] > self.key.counts[1]
    }

    /// Whether the strong learners prefer it to the key, and those who pick the key are weaker.
    pub fn looks_like_key(&self) -> bool {
        let is_key_stronger = self.key.mean(true) >= self.as_distractor.mean(true);
        self.strong_lead > 0 && !is_key_stronger
    }

    pub fn is_rare(&self) -> bool {
        let (picks, shown) = (self.as_distractor.counts[1] as f64, self.as_distractor.learners());
        picks < RARE_SHARE * shown as f64 && picks < RARE_PART_OF_EQUAL * self.equal_share
    }

    /// The chance of so few picks, if the distractors shared the wrong answers equally.
    pub fn p_value_of_rarity(&self) -> Option<f64> {
        let (wrong, picks) = (self.key.counts[0], self.as_distractor.counts[1]);
        let share = Some(self.equal_share / wrong as f64).filter(|&share| share < 1.0)?;
        let mut log_term = wrong as f64 * (1.0 - share).ln();
        let mut tail = log_term.exp();
        for count in 1..=picks {
            log_term += ((wrong + 1 - count) as f64 / count as f64 * share / (1.0 - share)).ln();
            tail += log_term.exp();
        }
        Some(tail)
    }

    pub fn summary(&self) -> OptionSummary {
        let Share { picks, shown } = self.strong;
        OptionSummary {
            name: self.name.clone(),
            is_key: 2 * self.times_key > self.picked.learners(),
            shown: self.picked.learners(),
            picks: self.picked.counts[1],
            strong_share: (shown > 0).then(|| picks as f64 / shown as f64),
            discrimination: self.picked.correlation(),
            is_rarely_picked: false,
        }
    }
}
