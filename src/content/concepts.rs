//! Each concept's learning curve, and whether it shows no learning or too much practice.

use std::f64::consts::LN_2;
use std::iter::zip;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::additive_factors::AdditiveFactors;
use super::answers::{Answers, Attempt, MAX_ATTEMPTS};
use super::discoveries::{discoveries, interval_width, upper_tail};
use super::learning_curve::{LearningCurve, Practice};
use crate::dataset::Descriptions;

/// A rate needs this many learners with a second attempt.
const MIN_LEARNERS: usize = 5;
/// Practice that teaches something at least doubles the odds of a right answer.
const MEANINGFUL_GAIN: f64 = LN_2;
/// The logit of 90%.
const MASTERY: f64 = 2.197;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ConceptFlag {
    NoLearning,
    OverPractised,
}

impl ConceptFlag {
    pub fn name(self) -> &'static str {
        match self {
            Self::NoLearning => "no_learning",
            Self::OverPractised => "over_practised",
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct ConceptSummary {
    pub id: String,
    pub name: Option<String>,
    pub answers: usize,
    pub learners: usize,
    pub accuracy: f64,
    /// The change in the logit of a right answer with each attempt, and its 95% interval.
    pub rate: Option<(f64, [f64; 2])>,
    pub flag: Option<ConceptFlag>,
    /// One for each number of earlier attempts.
    pub curve: Vec<CurvePoint>,
}

#[derive(Serialize, Deserialize)]
pub struct CurvePoint {
    pub learners: usize,
    pub accuracy: f64,
    /// What the accuracy would be if every learner had got this far, on an average item.
    pub fitted: Option<f64>,
}

/// The p-values for each flag.
#[derive(Clone, Copy)]
struct Tests {
    short_of_gain: f64,
    mastered_early: f64,
    /// Whether the rate is too uncertain, or too small, to show any learning.
    looks_flat: bool,
    starts_mastered: bool,
}

pub fn summarise(
    answers: &Answers,
    model: &AdditiveFactors,
    descriptions: &Descriptions,
) -> Vec<ConceptSummary> {
    let asked = answers.by_concept.par_iter().enumerate().filter(|(_, rows)| !rows.is_empty());
    let (mut concepts, tests): (Vec<_>, Vec<_>) =
        asked.map(|(concept, _)| summarise_one(concept, answers, model, descriptions)).unzip();
    let tested = || tests.iter().enumerate().filter_map(|(index, &tests)| Some((index, tests?)));
    let short = discoveries(tested().map(|(index, it)| ((index, it), it.short_of_gain)));
    for (index, _) in short.filter(|(_, it)| it.looks_flat && !it.starts_mastered) {
        concepts[index].flag = Some(ConceptFlag::NoLearning);
    }
    for index in discoveries(tested().map(|(index, it)| (index, it.mastered_early))) {
        concepts[index].flag = Some(ConceptFlag::OverPractised);
    }
    concepts
}

fn summarise_one(
    concept: usize,
    answers: &Answers,
    model: &AdditiveFactors,
    descriptions: &Descriptions,
) -> (ConceptSummary, Option<Tests>) {
    let (attempts, id) = (&answers.by_concept[concept], answers.names.concepts.get(concept));
    let histories = Vec::from_iter(attempts.chunk_by(|_, next| next.earlier > 0));
    let point = |earlier: usize| {
        let rows = Vec::from_iter(histories.iter().filter_map(|it| Some(it.get(earlier)?.row)));
        let (learners, accuracy) = (rows.len(), answers.accuracy(rows.into_iter()));
        (learners > 0).then_some(CurvePoint { learners, accuracy, fitted: None })
    };
    let mut summary = ConceptSummary {
        id: id.into(),
        name: descriptions.names.concepts.get(id).cloned(),
        answers: attempts.len(),
        learners: histories.len(),
        accuracy: answers.accuracy(attempts.iter().map(|attempt| attempt.row)),
        rate: None,
        flag: None,
        curve: (0..MAX_ATTEMPTS).map_while(point).collect(),
    };
    let tests = add_rate(&mut summary, concept, &histories, answers, model);
    (summary, tests)
}

/// Fits the curve to each learner's first attempts, if there are enough.
fn add_rate(
    summary: &mut ConceptSummary,
    concept: usize,
    histories: &[&[Attempt]],
    answers: &Answers,
    model: &AdditiveFactors,
) -> Option<Tests> {
    let learners = Some(summary.curve.get(1)?.learners).filter(|&count| count >= MIN_LEARNERS)?;
    let early = || histories.iter().map(|history| &history[..history.len().min(MAX_ATTEMPTS)]);
    let ability = |history: &&[Attempt]| model.ability_without(history.iter().map(|it| it.row));
    let (abilities, ability_variance) = centred(histories.iter().map(ability).collect());
    let (offsets, offset_variance) =
        centred(early().flatten().map(|attempt| model.offset(concept, attempt)).collect());
    let mut odds = offsets.into_iter().map(f64::exp);
    let practice = |(history, ability): (&[Attempt], f64)| {
        let outcomes = history.iter().map(|attempt| answers.is_correct(attempt.row));
        let attempts = zip(outcomes, &mut odds).map(|(correct, odds)| (odds, correct));
        Practice { ability, attempts: attempts.collect() }
    };
    let curve = LearningCurve::fit(&Vec::from_iter(zip(early(), abilities).map(practice)))?;
    for (earlier, point) in summary.curve.iter_mut().enumerate() {
        point.fitted = Some(curve.accuracy(earlier, ability_variance, offset_variance));
    }

    let (rate, variance) = curve.rate();
    let confounding = order_confounding(&Vec::from_iter(early().flatten().copied()), answers);
    let error = (variance + confounding * model.item_variance()).sqrt();
    let margin = error * interval_width(learners);
    summary.rate = Some((rate, [rate - margin, rate + margin]));

    // The practice that a tenth of the learners get.
    let span = summary.curve.iter().rposition(|point| 10 * point.learners >= summary.learners)?;
    let least_rate = MEANINGFUL_GAIN / span.max(1) as f64;
    let mut earlier = Vec::from_iter(histories.iter().flat_map(|history| 0..history.len()));
    let middle = earlier.len() / 2;
    let median = *earlier.select_nth_unstable(middle).1;
    let (logit, logit_variance) = curve.logit(median.min(MAX_ATTEMPTS - 1));
    let mastered_early = upper_tail((logit - MASTERY) / logit_variance.sqrt(), learners);
    Some(Tests {
        short_of_gain: upper_tail((least_rate - rate) / error, learners),
        mastered_early: if median >= 2 { mastered_early } else { 1.0 },
        looks_flat: rate < margin.max(least_rate / 4.0),
        starts_mastered: curve.logit(0).0 > MASTERY,
    })
}

/// The values minus their mean, and their variance.
fn centred(mut values: Vec<f64>) -> (Vec<f64>, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    values.iter_mut().for_each(|value| *value -= mean);
    let variance = values.iter().map(|value| value * value).sum::<f64>() / count;
    (values, variance)
}

/// The variance that a slope gets from items of unit variance, beyond what a random order gives.
/// Where everyone meets the items in one order, easier later items look just like learning.
fn order_confounding(attempts: &[Attempt], answers: &Answers) -> f64 {
    let (numbers, variance) = centred(attempts.iter().map(|it| it.earlier.into()).collect());
    let mut by_item = FxHashMap::<usize, f64>::default();
    for (attempt, number) in zip(attempts, numbers) {
        *by_item.entry(answers.item(attempt.row)).or_default() += number;
    }
    let squares = variance * attempts.len() as f64;
    let excess = by_item.values().map(|sum| sum * sum).sum::<f64>() - squares;
    excess.max(0.0) / (squares * squares)
}
