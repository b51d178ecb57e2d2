//! A sum of decision trees on the features.
//!
//! Branches on features cannot be predicted, so there are none. Every tree is walked for the same
//! number of steps, with a leaf leading to itself, and several trees are walked at once.

use serde::{Deserialize, Serialize};

use super::online::{Forecast, Input, OnlineModel};
use crate::features::sigmoid;

const TREES_AT_ONCE: usize = 8;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Node {
    /// Twice the input's index, plus one if a missing value goes right.
    input: u32,
    /// The lowest value that goes right.
    threshold: f32,
    /// The index of the left child. The right one follows it.
    left: u32,
}

impl Node {
    pub fn split(input: u32, threshold: f32, missing_goes_right: bool, left: u32) -> Self {
        // Many thresholds are the logarithm of a count, whose last bit differs between platforms.
        let is_of_count = threshold > 0.0 && threshold == threshold.exp_m1().round().ln_1p();
        let threshold = if is_of_count { threshold.next_down() } else { threshold };
        Self { input: 2 * input + u32::from(missing_goes_right), threshold, left }
    }

    /// `index` is its own.
    pub fn leaf(index: u32) -> Self {
        Self { input: 0, threshold: f32::NAN, left: index }
    }
}

/// What the leaves' values are added to.
#[derive(Serialize, Deserialize)]
pub enum Base {
    Probability(f32),
    Logit(f32),
    /// The input with this index, which is a logit.
    Input(usize),
}

#[derive(Serialize, Deserialize)]
pub struct Trees {
    pub base: Base,
    /// The index of each tree's first node.
    pub roots: Vec<u32>,
    pub nodes: Vec<Node>,
    /// Each node's value, if it is a leaf.
    pub values: Vec<f32>,
    /// The most splits on a path.
    pub depth: u16,
}

impl Trees {
    pub(super) fn p_correct(&self, features: &[f32]) -> f32 {
        let either_way = |&x: &f32| [x.max(f32::NEG_INFINITY), x.min(f32::INFINITY)];
        let inputs = Vec::from_iter(features.iter().map(either_way)).into_flattened();
        let descend = |at: &mut u32| {
            let Node { input, threshold, left } = self.nodes[*at as usize];
            let goes_right = inputs.get(input as usize).is_some_and(|&value| value >= threshold);
            *at = left.wrapping_add(goes_right.into());
        };
        let mut sum = match self.base {
            Base::Probability(value) | Base::Logit(value) => value,
            Base::Input(index) => features.get(index).copied().unwrap_or(f32::NAN),
        };
        for roots in self.roots.chunks(TREES_AT_ONCE) {
            let mut at = [roots[0]; TREES_AT_ONCE];
            at[..roots.len()].copy_from_slice(roots);
            (0..self.depth).for_each(|_| at.iter_mut().for_each(descend));
            at[..roots.len()].iter().for_each(|&leaf| sum += self.values[leaf as usize]);
        }
        if let Base::Probability(_) = self.base { sum.clamp(0.0, 1.0) } else { sigmoid(sum) }
    }
}

impl OnlineModel for Trees {
    type State = ();

    fn start(&self) {}

    fn predict(&self, (): &(), input: &Input) -> Forecast {
        Forecast::binary(self.p_correct(input.features))
    }

    fn is_valid(&self) -> bool {
        let exists = |index: u32| (index as usize) < self.nodes.len();
        let last_child = |node: &Node| node.left.saturating_add((!node.threshold.is_nan()).into());
        self.values.len() == self.nodes.len()
            && self.nodes.iter().map(last_child).chain(self.roots.iter().copied()).all(exists)
    }
}
