//! Best-LR (Gervet et al., 2020): When is Deep Learning the Best Approach to Knowledge Tracing?

use anyhow::Result;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::Positive;
use crate::dataset::{ConceptId, ItemId, Question};
use crate::features::{OutcomeCounts, log_count};
use crate::models::api::{Fit, FitMethod, Model, Needs, Predictor, Saved};
use crate::models::parameters::Parameters;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::sparse::{self, HistoryEncoder, SparseRow};

register!("best_lr" => BestLr);

/// A logistic regression on the item, its concepts, and the learner's successes and failures.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct BestLr {
    /// The penalty on the squared weights of concepts and items: scikit-learn's `1 / C`.
    l2: Positive,
}

impl Default for BestLr {
    fn default() -> Self {
        Self { l2: Positive(2.0) }
    }
}

#[derive(Default)]
struct PastCounts {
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

impl Model for BestLr {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::default().log("model.l2", 0.03..=100.0)
    }

    fn needs(&self) -> Needs {
        Needs { members: true, candidates: true, items: true, ..FitMethod::Solver.into() }
    }

    fn memory(&self, rows: usize, _inputs: usize) -> usize {
        sparse::memory::<PastCounts>(rows)
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        sparse::fit::<PastCounts>(fit, self.l2.0)
    }

    fn load(&self, saved: &Saved) -> Result<Box<dyn Predictor + '_>> {
        sparse::load::<PastCounts>(saved)
    }

    fn parameters(&self, saved: &Saved) -> Result<Parameters> {
        sparse::parameters::<PastCounts>(saved)
    }
}
