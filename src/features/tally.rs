//! Running summaries of a stream of outcomes.

use std::ops::{Add, Sub};

use bytemuck::{Pod, Zeroable};

/// How often something was tried, and how often it came true.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct OutcomeCounts {
    pub seen: u32,
    pub hits: u32,
}

impl OutcomeCounts {
    pub fn observe(&mut self, hit: bool) {
        self.seen += 1;
        self.hits += u32::from(hit);
    }

    pub fn misses(self) -> u32 {
        self.seen - self.hits
    }

    /// The hit rate, as if there had been `weight` more tries at the rate `prior`.
    pub fn rate(self, prior: f32, weight: f32) -> f32 {
        (self.hits as f32 + prior * weight) / (self.seen as f32 + weight)
    }
}

impl Add for OutcomeCounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { seen: self.seen + other.seen, hits: self.hits + other.hits }
    }
}

impl Sub for OutcomeCounts {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { seen: self.seen - other.seen, hits: self.hits - other.hits }
    }
}

/// Moving averages that forget fast, moderately and slowly. All start at 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trend(pub [f32; 3]);

impl Trend {
    const RATES: [f32; 3] = [0.3, 0.1, 0.03];

    pub fn observe(&mut self, value: f32) {
        self.0.iter_mut().zip(Self::RATES).for_each(|(mean, rate)| *mean += rate * (value - *mean));
    }
}

/// A tally that also remembers the latest outcomes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trace {
    pub tally: OutcomeCounts,
    /// Of +1 for right and -1 for wrong.
    pub trend: Trend,
    /// The last outcomes, the latest in the lowest bit.
    bits: u32,
}

impl Trace {
    pub fn observe(&mut self, correct: bool) {
        self.tally.observe(correct);
        self.trend.observe(sign(correct));
        self.bits = self.bits << 1 | u32::from(correct);
    }

    /// The outcome `steps` ago: +1, -1, or 0 if there was none.
    pub fn back(&self, steps: u32) -> f32 {
        if steps > self.tally.seen { 0.0 } else { sign(self.bits >> (steps - 1) & 1 == 1) }
    }

    /// The length of the latest run of equal outcomes, up to 32, with their sign.
    pub fn streak(&self) -> f32 {
        let length = self.bits.trailing_ones().max(self.bits.trailing_zeros());
        self.back(1) * length.min(self.tally.seen) as f32
    }

    /// A number for the last three outcomes, or for all if there were fewer.
    pub fn pattern(&self) -> u32 {
        let marker = 1 << self.tally.seen.min(3);
        marker | (self.bits & (marker - 1))
    }
}

fn sign(correct: bool) -> f32 {
    if correct { 1.0 } else { -1.0 }
}

pub fn log_count(count: u32) -> f32 {
    (count as f32).ln_1p()
}

pub fn logit(probability: f32) -> f32 {
    let probability = probability.clamp(1e-4, 1.0 - 1e-4);
    (probability / (1.0 - probability)).ln()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trace_recalls_the_latest_outcomes() {
        let mut trace = Trace::default();
        assert_eq!((trace.streak(), trace.back(1), trace.pattern()), (0.0, 0.0, 0b1));
        trace.observe(false);
        assert_eq!((trace.streak(), trace.back(2), trace.pattern()), (-1.0, 0.0, 0b10));
        [true, true].into_iter().for_each(|correct| trace.observe(correct));
        assert_eq!((trace.streak(), trace.back(3), trace.pattern()), (2.0, -1.0, 0b1011));
    }
}
