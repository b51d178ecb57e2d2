//! The additive factors model (Cen, Koedinger and Junker, 2006), with an intercept for each item.
//!
//! A row's logit is its learner's ability, its item's easiness, and for each of its concepts an
//! intercept and a slope in the earlier attempts. It is fitted by coordinate descent.

use std::iter::{Sum, zip};
use std::ops::Sub;

use super::answers::{Answers, Attempt, MAX_ATTEMPTS};

const PASSES: usize = 20;
const INTERCEPT_VARIANCE: f64 = 9.0;
const SLOPE_VARIANCE: f64 = 0.04;

pub fn sigmoid(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
}

/// What some rows say about one weight: the quadratic approximation of their likelihood.
#[derive(Clone, Copy, Default)]
struct Evidence {
    information: f64,
    /// The information, times the weight that the rows alone would give.
    score: f64,
}

impl Evidence {
    /// Under a normal prior around zero.
    fn estimate(self, variance: f64) -> f64 {
        self.score * self.uncertainty(variance)
    }

    fn uncertainty(self, variance: f64) -> f64 {
        variance / (1.0 + variance * self.information)
    }
}

impl Sub for Evidence {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { information: self.information - other.information, score: self.score - other.score }
    }
}

impl Sum for Evidence {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            information: sum.information + part.information,
            score: sum.score + part.score,
        })
    }
}

/// Each row's logit under the weights so far.
struct Logits<'a> {
    values: Vec<f32>,
    answers: &'a Answers<'a>,
}

impl Logits<'_> {
    /// `inputs` has each row that the weight is part of, and what it is multiplied by there.
    fn evidence(&self, weight: f64, inputs: impl Iterator<Item = (u32, f64)>) -> Evidence {
        let of_row = |(row, input): (u32, f64)| {
            let p = sigmoid(self.values[row as usize].into());
            let information = p * (1.0 - p) * input * input;
            let residual = f64::from(self.answers.is_correct(row)) - p;
            Evidence { information, score: residual * input + information * weight }
        };
        inputs.map(of_row).sum()
    }

    /// One Newton step, which moves no logit by more than 1.
    fn update(
        &mut self,
        weight: &mut f64,
        variance: f64,
        inputs: impl Iterator<Item = (u32, f64)> + Clone,
    ) -> Evidence {
        let evidence = self.evidence(*weight, inputs.clone());
        let limit = 1.0 / inputs.clone().map(|(_, input)| input.abs()).fold(1.0, f64::max);
        let step = (evidence.estimate(variance) - *weight).clamp(-limit, limit);
        inputs.for_each(|(row, input)| self.values[row as usize] += (step * input) as f32);
        *weight += step;
        evidence
    }
}

fn ones(rows: impl Iterator<Item = u32> + Clone) -> impl Iterator<Item = (u32, f64)> + Clone {
    rows.map(|row| (row, 1.0))
}

/// The intercepts of the learners or of the items. Their variance is estimated with them.
struct RandomEffects {
    weights: Vec<f64>,
    evidence: Vec<Evidence>,
    variance: f64,
}

impl RandomEffects {
    fn new(count: usize) -> Self {
        Self { weights: vec![0.0; count], evidence: Vec::new(), variance: 1.0 }
    }

    fn update(
        &mut self,
        logits: &mut Logits,
        groups: impl Iterator<Item = impl Iterator<Item = u32> + Clone>,
    ) {
        let update = |(weight, rows)| logits.update(weight, self.variance, ones(rows));
        self.evidence = zip(&mut self.weights, groups).map(update).collect();
        // MacKay's update, which reaches a variance near zero much sooner than EM's.
        let determined = |it: &Evidence| it.information * it.uncertainty(self.variance);
        let count = self.evidence.iter().map(determined).sum::<f64>();
        let squares = self.weights.iter().map(|weight| weight * weight).sum::<f64>();
        self.variance = (squares / count.max(1.0)).clamp(1e-4, INTERCEPT_VARIANCE);
    }

    /// One intercept, as it would be without some of its rows.
    fn without(&self, logits: &Logits, index: usize, rows: impl Iterator<Item = u32>) -> f64 {
        let left_out = logits.evidence(self.weights[index], rows.map(|row| (row, 1.0)));
        (self.evidence[index] - left_out).estimate(self.variance)
    }
}

#[derive(Clone, Copy)]
struct ConceptWeights {
    intercept: f64,
    slope: f64,
    /// The mean number of earlier attempts, at which the intercept applies.
    centre: f64,
}

impl ConceptWeights {
    fn input(&self, attempt: &Attempt) -> f64 {
        f64::from(attempt.earlier.min(MAX_ATTEMPTS as u32 - 1)) - self.centre
    }

    fn logit(&self, attempt: &Attempt) -> f64 {
        self.intercept + self.slope * self.input(attempt)
    }
}

pub struct AdditiveFactors<'a> {
    logits: Logits<'a>,
    learners: RandomEffects,
    items: RandomEffects,
    concepts: Vec<ConceptWeights>,
}

impl<'a> AdditiveFactors<'a> {
    pub fn fit(answers: &'a Answers) -> Self {
        let split = answers.split;
        let mut logits = Logits { values: vec![0.0; split.rows()], answers };
        let mut learners = RandomEffects::new(split.learners.len());
        let mut items = RandomEffects::new(answers.by_item.len());
        let start = |attempts: &Vec<Attempt>| {
            let zero = ConceptWeights { intercept: 0.0, slope: 0.0, centre: 0.0 };
            let sum = attempts.iter().map(|attempt| zero.input(attempt)).sum::<f64>();
            ConceptWeights { centre: sum / attempts.len().max(1) as f64, ..zero }
        };
        let mut concepts = Vec::from_iter(answers.by_concept.iter().map(start));
        let histories = || split.histories().map(|it| it.rows.start as u32..it.rows.end as u32);
        for _ in 0..PASSES {
            for (concept, attempts) in zip(&mut concepts, &answers.by_concept) {
                let rows = attempts.iter().map(|attempt| attempt.row);
                logits.update(&mut concept.intercept, INTERCEPT_VARIANCE, ones(rows));
                let before = *concept;
                let inputs = attempts.iter().map(|attempt| (attempt.row, before.input(attempt)));
                logits.update(&mut concept.slope, SLOPE_VARIANCE, inputs);
            }
            items.update(&mut logits, answers.by_item.iter().map(|rows| rows.iter().copied()));
            learners.update(&mut logits, histories());
        }
        // The learners' steps have moved the items' residuals.
        let evidence = |(&weight, rows): (&f64, &Vec<u32>)| {
            logits.evidence(weight, ones(rows.iter().copied()))
        };
        items.evidence = zip(&items.weights, &answers.by_item).map(evidence).collect();
        Self { logits, learners, items, concepts }
    }

    /// A learner's ability, from all their answers but these, of which there is at least one.
    pub fn ability_without(&self, rows: impl Iterator<Item = u32> + Clone) -> f64 {
        let first = rows.clone().next().expect("there is a row");
        self.learners.without(&self.logits, self.logits.answers.learner(first), rows)
    }

    /// A row's logit for a learner of average ability.
    pub fn average_logit(&self, row: u32) -> f64 {
        let learner = self.logits.answers.learner(row);
        f64::from(self.logits.values[row as usize]) - self.learners.weights[learner]
    }

    /// What the item and the other concepts add to an attempt's logit. The item's part comes from
    /// its other answers.
    pub fn offset(&self, concept: usize, attempt: &Attempt) -> f64 {
        let item = self.logits.answers.item(attempt.row);
        let own = self.concepts[concept].logit(attempt) + self.items.weights[item];
        let easiness = self.items.without(&self.logits, item, [attempt.row].into_iter());
        self.average_logit(attempt.row) - own + easiness
    }

    /// How much the items of a concept differ.
    pub fn item_variance(&self) -> f64 {
        self.items.variance
    }
}
