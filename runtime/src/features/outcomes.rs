//! Running summaries of a stream of outcomes.

use std::array;
use std::ops::{Add, Sub};
use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use crate::math;

/// The number of binary trials (`seen`) and of successes (`hits`).
///
/// Its arithmetic saturates, like that of every count in a state, which may come from anyone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct OutcomeCounts {
    pub seen: u32,
    pub hits: u32,
}

impl OutcomeCounts {
    pub fn observe(&mut self, hit: bool) {
        *self = *self + Self { seen: 1, hits: hit.into() };
    }

    pub fn misses(self) -> u32 {
        self.seen.saturating_sub(self.hits)
    }

    /// The hit rate, smoothed with `weight` pseudo-observations at the rate `prior`.
    pub fn smoothed_rate(self, prior: f32, weight: f32) -> f32 {
        (self.hits as f32 + prior * weight) / (self.seen as f32 + weight)
    }
}

impl Add for OutcomeCounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            seen: self.seen.saturating_add(other.seen),
            hits: self.hits.saturating_add(other.hits),
        }
    }
}

impl Sub for OutcomeCounts {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { seen: self.seen - other.seen, hits: self.hits - other.hits }
    }
}

/// Exponential moving averages with fast, medium and slow decay. All start at 0.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct MovingAverages(pub [f32; 3]);

impl MovingAverages {
    const RATES: [f32; 3] = [0.3, 0.1, 0.03];

    pub fn observe(&mut self, value: f32) {
        self.0.iter_mut().zip(Self::RATES).for_each(|(mean, rate)| *mean += rate * (value - *mean));
    }
}

/// Outcome counts, with moving averages and the last 32 outcomes.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct OutcomeHistory {
    pub counts: OutcomeCounts,
    /// Averages of +1 for a correct answer and -1 for an incorrect one.
    pub trend: MovingAverages,
    /// The last outcomes, the latest in the lowest bit.
    bits: u32,
}

impl OutcomeHistory {
    pub fn observe(&mut self, correct: bool) {
        self.counts.observe(correct);
        self.trend.observe(sign(correct));
        self.bits = self.bits << 1 | u32::from(correct);
    }

    /// The outcome `steps` ago: +1, -1, or 0 if there was none.
    pub fn lagged(&self, steps: u32) -> f32 {
        if steps > self.counts.seen { 0.0 } else { sign(self.bits >> (steps - 1) & 1 == 1) }
    }

    /// The length of the latest run of equal outcomes, up to 32, with their sign.
    pub fn streak(&self) -> f32 {
        let length = self.bits.trailing_ones().max(self.bits.trailing_zeros());
        self.lagged(1) * length.min(self.counts.seen) as f32
    }

    /// The counts of the last eight outcomes.
    pub fn recent(&self) -> OutcomeCounts {
        OutcomeCounts { seen: self.counts.seen.min(8), hits: (self.bits as u8).count_ones() }
    }

    /// The last three outcomes (or all, if there are fewer) as bits, below a leading 1 bit.
    pub fn pattern(&self) -> u32 {
        let marker = 1 << self.counts.seen.min(3);
        marker | (self.bits & (marker - 1))
    }
}

fn sign(correct: bool) -> f32 {
    if correct { 1.0 } else { -1.0 }
}

pub fn log_count(count: u32) -> f32 {
    static SMALL: LazyLock<[f32; 1024]> =
        LazyLock::new(|| array::from_fn(|count| math::ln_1p(count as f32)));
    SMALL.get(count as usize).copied().unwrap_or_else(|| math::ln_1p(count as f32))
}

pub fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + math::exp(-logit))
}

pub fn logit(probability: f32) -> f32 {
    let probability = probability.clamp(1e-4, 1.0 - 1e-4);
    math::ln(probability / (1.0 - probability))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn history_reports_streak_lagged_outcome_and_pattern() {
        let mut outcomes = OutcomeHistory::default();
        assert_eq!((outcomes.streak(), outcomes.lagged(1), outcomes.pattern()), (0.0, 0.0, 0b1));
        outcomes.observe(false);
        assert_eq!((outcomes.streak(), outcomes.lagged(2), outcomes.pattern()), (-1.0, 0.0, 0b10));
        [true, true].into_iter().for_each(|correct| outcomes.observe(correct));
        assert_eq!(
            (outcomes.streak(), outcomes.lagged(3), outcomes.pattern()),
            (2.0, -1.0, 0b1011)
        );
    }
}
