//! A recurrent state for each concept and for each item.

use tch::{Tensor, nn};

use crate::models::support::sequence::SequenceBatch;
use crate::nn::kernels::linked_scan;
use crate::nn::layers::linear;

/// Each answer moves its concept's state and its item's towards a candidate, by a gate. Neither
/// depends on the state itself, so both are computed for all steps at once.
pub struct KeyedStates {
    /// The gate and the candidate of the concept's state, then those of the item's.
    updates: nn::Linear,
    has_items: bool,
}

impl KeyedStates {
    /// Each state has `width` units.
    pub fn new(path: nn::Path, inputs: i64, width: i64, has_items: bool) -> Self {
        Self { updates: linear(path, inputs, 2 * width * (1 + i64::from(has_items))), has_items }
    }

    pub fn outputs(&self) -> i64 {
        self.updates.ws.size()[0] / 2
    }

    /// The states before each step, given each step's input after its answer.
    pub fn forward(&self, inputs: &Tensor, batch: &SequenceBatch) -> Vec<Tensor> {
        let mut links = vec![batch.previous(|question| Some(question.concept))];
        links.extend(self.has_items.then(|| batch.previous(|question| question.item)));
        let updates = inputs.apply(&self.updates).chunk(2 * links.len() as i64, -1);
        let state = |(update, previous): (&[Tensor], Vec<Option<usize>>)| {
            linked_scan(&update[0].sigmoid(), &update[1], &previous)
        };
        updates.chunks(2).zip(links).map(state).collect()
    }
}
