//! Features of the `forgetting` context: how the learner's practice was spaced over time.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::feature::FeatureGroup::Forgetting;
use super::sink::{Sink, put};
use crate::question::{ConceptId, ItemId, Question};

/// The time constants of the decayed counts, in seconds.
const TIME_SCALES: [(&str, f64); 3] = [("minutes", 300.0), ("hour", 3600.0), ("week", 604_800.0)];

/// The practice of one concept, of one item, or of anything.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Practice {
    last_time: Option<f64>,
    /// `ln(1 + seconds)` between the last two answers, and the sum of those over all answers.
    last_spacing: f32,
    total_spacing: f32,
    answers: u32,
    /// For each time scale, the decayed counts of wrong and of right answers at `last_time`.
    decayed: [[f64; 2]; TIME_SCALES.len()],
}

impl Practice {
    fn elapsed(&self, now: f64) -> f64 {
        self.last_time.map_or(0.0, |last| (now - last).max(0.0))
    }

    fn decayed_at(&self, now: f64) -> [[f64; 2]; TIME_SCALES.len()] {
        std::array::from_fn(|scale| {
            let factor = (-self.elapsed(now) / TIME_SCALES[scale].1).exp();
            self.decayed[scale].map(|count| count * factor)
        })
    }

    fn observe(&mut self, now: f64, correct: bool) {
        self.decayed = self.decayed_at(now);
        self.decayed.iter_mut().for_each(|counts| counts[usize::from(correct)] += 1.0);
        self.last_spacing = self.elapsed(now).ln_1p() as f32;
        self.total_spacing += self.last_spacing;
        (self.last_time, self.answers) = (Some(now), self.answers.saturating_add(1));
    }

    fn emit(&self, prefix: &str, now: f64, sink: &mut impl Sink) {
        put!(sink, Forgetting;
            "{prefix}_last_spacing" = self.last_spacing,
            "{prefix}_mean_spacing" = self.total_spacing / (self.answers.max(2) - 1) as f32,
        );
        for ((scale, _), [wrong, right]) in TIME_SCALES.into_iter().zip(self.decayed_at(now)) {
            put!(sink, Forgetting;
                "{prefix}_right_in_{scale}" = right.ln_1p() as f32,
                "{prefix}_wrong_in_{scale}" = wrong.ln_1p() as f32,
            );
        }
    }
}

/// One learner's practice. It has no features where the data has no times.
#[derive(Default, Serialize, Deserialize)]
pub struct PracticeHistory {
    overall: Practice,
    concepts: FxHashMap<ConceptId, Practice>,
    items: FxHashMap<ItemId, Practice>,
}

impl PracticeHistory {
    pub fn emit(&self, question: &Question, has_items: bool, sink: &mut impl Sink) {
        let Some(now) = question.time else { return };
        self.overall.emit("user", now, sink);
        sink.put_mean(question.members, |member, sink| {
            self.concepts.get(member).copied().unwrap_or_default().emit("user_concept", now, sink);
        });
        if has_items {
            let on_item = question.item.and_then(|item| self.items.get(&item));
            let on_item = on_item.copied().unwrap_or_default();
            put!(sink, Forgetting; "user_item_pause" = on_item.elapsed(now).ln_1p() as f32);
            on_item.emit("user_item", now, sink);
        }
    }

    pub fn observe(&mut self, question: &Question, correct: bool) {
        let Some(now) = question.time else { return };
        self.overall.observe(now, correct);
        for &member in question.members {
            self.concepts.entry(member).or_default().observe(now, correct);
        }
        if let Some(item) = question.item {
            self.items.entry(item).or_default().observe(now, correct);
        }
    }
}
