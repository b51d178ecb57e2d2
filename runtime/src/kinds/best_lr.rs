//! Best-LR's inputs: a learner's successes and failures, overall, by concept and by item.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::sparse::{HistoryEncoder, SparseRow};
use crate::features::{OutcomeCounts, log_count};
use crate::question::{ConceptId, ItemId, Question};

#[derive(Default, Serialize, Deserialize)]
pub struct PastCounts {
    overall: OutcomeCounts,
    concepts: FxHashMap<ConceptId, OutcomeCounts>,
    items: FxHashMap<ItemId, OutcomeCounts>,
}

fn log_counts(counts: Option<&OutcomeCounts>) -> [f32; 2] {
    counts.map_or([0.0; 2], |counts| [counts.hits, counts.misses()].map(log_count))
}

impl HistoryEncoder for PastCounts {
    const GLOBAL_INPUTS: &[&str] = &["successes", "failures", "item_successes", "item_failures"];
    const CONCEPT_INPUTS: &[&str] = &["weight", "successes", "failures"];

    fn encode(&self, question: &Question, row: &mut SparseRow) {
        let on_item = question.item.and_then(|item| self.items.get(&item));
        row.global([Some(&self.overall), on_item].into_iter().flat_map(log_counts));
        for &member in question.members {
            let [successes, failures] = log_counts(self.concepts.get(&member));
            row.concept(member, &[1.0, successes, failures]);
        }
        row.item(question.item);
    }

    fn observe(&mut self, question: &Question, correct: bool) {
        self.overall.observe(correct);
        for &member in question.members {
            self.concepts.entry(member).or_default().observe(correct);
        }
        if let Some(item) = question.item {
            self.items.entry(item).or_default().observe(correct);
        }
    }
}
