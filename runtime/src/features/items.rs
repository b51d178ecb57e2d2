//! Features of the `items` context: the learner's attempts at the item, and the training learners'
//! accuracy on it in the same circumstances.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::feature::FeatureGroup::Items;
use super::learner_state::LearnerState;
use super::outcomes::{MovingAverages, OutcomeHistory, log_count, logit, sigmoid};
use super::sink::{Sink, put};
use super::target_encoding::{AttemptContext, StatKey, TargetEncoder};
use crate::question::{ConceptId, ItemId, Question};

/// The weight of the prior in an item's smoothed rates, as a number of answers.
const SMOOTHING: f32 = 5.0;

/// The training learners' statistics for one attempt at an item, as logits.
pub struct ItemStatistics {
    first_attempt: f32,
    /// The recent accuracy of those who attempted it, which shows whom the item is given to.
    before: f32,
    /// In each of the attempt's contexts.
    in_context: [f32; 2],
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct ItemState {
    outcomes: OutcomeHistory,
    last_position: Option<u32>,
    /// The residual of the first attempt.
    first_residual: f32,
}

/// Moving averages of residuals: outcomes minus the training learners' accuracy in their place.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct ResidualTrend {
    last: f32,
    averages: MovingAverages,
    sum: f32,
    count: f32,
}

impl ResidualTrend {
    fn observe(&mut self, residual: f32) {
        self.averages.observe(residual);
        (self.last, self.sum, self.count) = (residual, self.sum + residual, self.count + 1.0);
    }

    fn emit(&self, prefix: &str, sink: &mut impl Sink) {
        let [fast, medium, _] = self.averages.0;
        put!(sink, Items;
            "{prefix}_residual_last" = self.last,
            "{prefix}_residual_fast" = fast,
            "{prefix}_residual_medium" = medium,
            "{prefix}_residual_mean" = self.sum / (self.count + SMOOTHING),
        );
    }
}

/// One learner's attempts at items.
#[derive(Default, Serialize, Deserialize)]
pub struct ItemHistory {
    items: FxHashMap<ItemId, ItemState>,
    overall: ResidualTrend,
    concepts: FxHashMap<ConceptId, ResidualTrend>,
}

impl ItemHistory {
    fn state(&self, question: &Question) -> ItemState {
        question.item.and_then(|item| self.items.get(&item)).copied().unwrap_or_default()
    }

    pub fn statistics(
        &self,
        question: &Question,
        learner: &LearnerState,
        encoder: &TargetEncoder,
    ) -> ItemStatistics {
        let on_item = |key: &dyn Fn(ItemId) -> StatKey, prior: f32, weight: f32| {
            let counts = question.item.map(|item| encoder.counts(key(item))).unwrap_or_default();
            logit(counts.smoothed_rate(sigmoid(prior), weight))
        };
        let on_all_items = |context| {
            let counts = encoder.counts(StatKey::InContext(None, context));
            logit(counts.smoothed_rate(encoder.accuracy, SMOOTHING))
        };
        let on_concept = logit(
            question.mean_over_members(|member| encoder.concept_accuracy(member).into()) as f32,
        );
        let first = AttemptContext::FIRST_ATTEMPT;
        let first_prior = on_concept + on_all_items(first) - logit(encoder.accuracy)
            + encoder.easiness.of_item(question).unwrap_or(0.0);
        let first_attempt =
            on_item(&|item| StatKey::InContext(Some(item), first), first_prior, SMOOTHING);
        let in_context = |context| {
            let prior = first_attempt + on_all_items(context) - on_all_items(first);
            on_item(&|item| StatKey::InContext(Some(item), context), prior, 2.0 * SMOOTHING)
        };
        ItemStatistics {
            first_attempt,
            before: on_item(&StatKey::BeforeItem, on_concept, 8.0 * SMOOTHING),
            in_context: AttemptContext::all(&self.state(question).outcomes, &learner.overall)
                .map(in_context),
        }
    }

    pub fn emit(&self, question: &Question, statistics: &ItemStatistics, sink: &mut impl Sink) {
        let ItemState { outcomes, last_position, first_residual } = self.state(question);
        let gap = last_position.map_or(0, |last| question.since(last));
        put!(sink, Items;
            "user_item_back_1" = outcomes.lagged(1),
            "user_item_back_2" = outcomes.lagged(2),
            "user_item_streak" = outcomes.streak(),
            "user_item_gap" = log_count(gap),
            "user_item_first_residual" = first_residual,
            "item_first_sight_accuracy" = statistics.first_attempt,
            "item_learners_accuracy" = statistics.before,
            "others_after_item_pattern" = statistics.in_context[0],
            "others_after_last_answer" = statistics.in_context[1],
        );
        self.overall.emit("user", sink);
        sink.put_mean(question.members, |member, sink| {
            self.concepts.get(member).copied().unwrap_or_default().emit("user_concept", sink);
        });
    }

    pub fn observe(&mut self, question: &Question, statistics: &ItemStatistics, correct: bool) {
        let residual = f32::from(correct) - sigmoid(statistics.in_context[0]);
        self.overall.observe(residual);
        for &member in question.members {
            self.concepts.entry(member).or_default().observe(residual);
        }
        if let Some(item) = question.item {
            let first = ItemState { first_residual: residual, ..ItemState::default() };
            let state = self.items.entry(item).or_insert(first);
            state.outcomes.observe(correct);
            state.last_position = Some(question.position);
        }
    }
}
