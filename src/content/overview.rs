//! The few figures that `cb data describe` prints.

use rustc_hash::FxHashMap;

use super::confusions::{self, Confusion};
use crate::dataset::{Descriptions, Split, Vocabulary};

/// The first attempt number of each bucket of the learning curve.
const ATTEMPT_BUCKETS: [usize; 8] = [1, 2, 3, 4, 5, 6, 11, 21];

/// The number of times that an event happened, out of the times that it could have.
#[derive(Clone, Copy, Default)]
pub struct Rate {
    pub hits: usize,
    pub out_of: usize,
}

impl Rate {
    fn observe(&mut self, hit: bool) {
        self.hits += usize::from(hit);
        self.out_of += 1;
    }

    pub fn value(self) -> f64 {
        self.hits as f64 / self.out_of as f64
    }
}

pub struct Overview {
    pub concepts: usize,
    pub items: usize,
    pub accuracy: Rate,
    /// History lengths: minimum, median, 90th percentile and maximum.
    pub lengths: [usize; 4],
    /// Accuracy on a learner's first, second, ... attempt at a concept.
    pub learning_curve: Vec<(String, Rate)>,
    pub confusions: Vec<Confusion>,
}

impl Overview {
    pub fn new(split: &Split, names: &Vocabulary, descriptions: &Descriptions) -> Self {
        let (mut accuracy, mut curve) = (Rate::default(), [Rate::default(); ATTEMPT_BUCKETS.len()]);
        let mut is_asked = vec![false; split.known.concepts];
        for history in split.histories() {
            let mut attempts: FxHashMap<_, usize> = FxHashMap::default();
            for (question, answer) in history.iter() {
                let attempt = attempts.entry(question.concept).or_default();
                *attempt += 1;
                curve[ATTEMPT_BUCKETS.partition_point(|first| first <= attempt) - 1]
                    .observe(answer.correct);
                accuracy.observe(answer.correct);
                is_asked[question.concept.0 as usize] = true;
            }
        }

        let mut lengths: Vec<usize> = split.histories().map(|history| history.rows.len()).collect();
        lengths.sort_unstable();
        let label = |bucket: usize| match (ATTEMPT_BUCKETS[bucket], ATTEMPT_BUCKETS.get(bucket + 1))
        {
            (first, None) => format!("{first}+"),
            (first, Some(&next)) if next == first + 1 => first.to_string(),
            (first, Some(next)) => format!("{first}-{}", next - 1),
        };
        Self {
            concepts: is_asked.into_iter().filter(|&asked| asked).count(),
            items: split.known.items,
            accuracy,
            lengths: [0, 50, 90, 100].map(|percent| lengths[(lengths.len() - 1) * percent / 100]),
            learning_curve: (0..ATTEMPT_BUCKETS.len())
                .map(label)
                .zip(curve)
                .filter(|(_, rate)| rate.out_of > 0)
                .collect(),
            confusions: confusions::most_common(split, names, descriptions),
        }
    }
}
