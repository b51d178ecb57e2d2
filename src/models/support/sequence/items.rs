//! Which items get an embedding, and the penalty that keeps a network from memorising them.

use std::cmp::Reverse;
use std::iter;

use tch::{Device, Tensor, nn};

use super::batch::SequenceBatch;
use crate::dataset::Split;
use crate::nn::layers::Embedding;

/// The number of training rows of each item.
fn item_rows(train: &Split) -> Vec<u32> {
    let mut counts = vec![0; train.known.items];
    for item in train.targets().filter_map(|row| train.question(row).item) {
        counts[item.0 as usize] += 1;
    }
    counts
}

/// The ids of the items that have more than one training row, in order.
pub fn repeated_items(train: &Split) -> Vec<u32> {
    frequent_items(train, 2, usize::MAX)
}

/// The ids, in order, of the `limit` most frequent items that have `min_rows` training rows or more.
pub fn frequent_items(train: &Split, min_rows: u32, limit: usize) -> Vec<u32> {
    let counts = item_rows(train);
    let count = |item: &u32| counts[*item as usize];
    let mut items = Vec::from_iter((0..counts.len() as u32).filter(|item| count(item) >= min_rows));
    items.sort_by_key(|item| Reverse(count(item)));
    items.truncate(limit);
    items.sort_unstable();
    items
}

/// A vector for each embedded item, which starts at zero.
pub struct ItemEmbedding {
    items: Embedding,
    l2: f64,
}

impl ItemEmbedding {
    /// `l2` is the weight of its [`ItemPenalty`].
    pub fn new(path: nn::Path, items: usize, width: i64, l2: f64) -> Self {
        Self { items: Embedding::new(path, items, width, 0.0), l2 }
    }

    /// [batch, time, width]
    pub fn forward(&self, batch: &SequenceBatch) -> Tensor {
        self.items.get(&batch.item())
    }
}

/// The squared norm of each item's vector, counted once in an epoch: each of the item's answers
/// bears an equal share. So it holds back the vectors of rare items, and hardly those of common ones.
pub struct ItemPenalty {
    /// By [`SequenceBatch::item`].
    shares: Tensor,
}

impl ItemPenalty {
    pub fn new(train: &Split, embedded_items: &[u32], device: Device) -> Self {
        let counts = item_rows(train);
        let shares = embedded_items.iter().map(|&item| (counts[item as usize] as f32).recip());
        Self {
            shares: Tensor::from_slice(&Vec::from_iter(iter::once(0.0).chain(shares))).to(device),
        }
    }

    /// Adds the share of the batch's scored steps to `loss`.
    pub fn add_to<'a>(
        &self,
        loss: Tensor,
        embeddings: impl IntoIterator<Item = &'a ItemEmbedding>,
        batch: &SequenceBatch,
    ) -> Tensor {
        embeddings.into_iter().fold(loss, |loss, embedding| {
            let weights = self.shares.take(&batch.item()) * batch.scored() * embedding.l2;
            loss + (embedding.forward(batch).square() * weights.unsqueeze(-1)).sum(None)
        })
    }
}
