//! Input embeddings that several sequence models use.

use tch::{Tensor, nn};

use super::batch::SequenceBatch;
use crate::dataset::Sizes;
use crate::nn::layers::{Embedding, IndexedSequence};

/// Embeds a (concept, answer) pair as a vector for the pair plus a vector for the answer. An
/// unseen concept gets only the latter, and a set gets the mean over its members.
pub struct InteractionEmbedding {
    pairs: Embedding,
    answers: Embedding,
}

impl InteractionEmbedding {
    pub fn new(path: nn::Path, concepts: usize, width: i64, init_std: f64) -> Self {
        Self {
            pairs: Embedding::new(&path / "pairs", 2 * concepts, width, init_std),
            answers: Embedding::new(&path / "answers", 2, width, init_std),
        }
    }

    pub fn forward(&self, batch: &SequenceBatch) -> IndexedSequence {
        batch.members().mean_indexed(|concept| {
            IndexedSequence::distinct(&(concept * 2_i64 + batch.correct())).map(|pair| {
                let correct = pair.remainder(2);
                self.pairs.get(&(pair - &correct * 2_i64).clamp_min(0))
                    + self.answers.get(&(correct + 1))
            })
        })
    }
}

/// Rasch embeddings: the concept's embedding plus the item's difficulty times a per-concept vector.
pub struct RaschEmbedding {
    difficulties: Embedding,
    directions: Embedding,
}

impl RaschEmbedding {
    /// `None` unless some items repeat.
    pub fn new(path: nn::Path, sizes: Sizes, width: i64) -> Option<Self> {
        (sizes.items > 0).then(|| Self {
            difficulties: Embedding::new(&path / "difficulties", sizes.items, 1, 0.0),
            directions: Embedding::new(&path / "directions", sizes.concepts, width, 1.0),
        })
    }

    /// [batch, time, 1]
    pub fn difficulty(&self, batch: &SequenceBatch) -> Tensor {
        self.difficulties.get(&batch.item())
    }

    /// [batch, time, width]
    pub fn shift(&self, batch: &SequenceBatch) -> Tensor {
        self.difficulty(batch) * batch.members().embed(&self.directions)
    }
}
