//! Input embeddings that several sequence models use.

use std::f64::consts::LN_2;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor, nn};

use super::batch::SequenceBatch;
use super::items::ItemEmbedding;
use crate::dataset::{Sizes, Split};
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

/// The bin of each value, from 0 to `bins - 1`. Each bin is twice as wide as the one before, and a
/// missing or negative value is in the first.
pub fn log2_bins(values: &Tensor, bins: i64) -> Tensor {
    // The offset keeps a power of two from being rounded into the bin below.
    let log2 = values.nan_to_num(0.0, None, None).relu().log1p() / LN_2 + 1e-4;
    log2.clamp(0, bins - 1).to_kind(Kind::Int64)
}

/// Embeds how long each answer took, which is the first `after` column, and the pause before it.
pub struct TimeEmbeddings([Embedding; 2]);

impl TimeEmbeddings {
    const BINS: usize = 24;

    pub fn new(path: &nn::Path, width: i64) -> Self {
        Self(
            ["answer_times", "intervals"]
                .map(|name| Embedding::new(path / name, Self::BINS, width, 0.0)),
        )
    }

    /// The columns of `split` that they read.
    pub fn columns(split: &Split) -> Vec<&str> {
        let time = (!split.columns.time.is_empty()).then_some("time");
        time.into_iter().chain(split.layout.after.first().map(String::as_str)).collect()
    }

    /// Both, in the shape of `like`. One whose column the data lacks is zero.
    pub fn forward(&self, batch: &SequenceBatch, like: &Tensor) -> [Tensor; 2] {
        let embed = |columns: Option<Tensor>, embedding: &Embedding| match columns {
            Some(all) => embedding.get(&(log2_bins(&all.select(-1, 0), Self::BINS as i64) + 1)),
            None => like.zeros_like(),
        };
        [embed(batch.after(), &self.0[0]), embed(batch.time(), &self.0[1])]
    }
}

/// What an item's difficulty is in a Rasch embedding.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Difficulty {
    /// One number.
    Scalar,
    /// A number for each dimension, with which attention can find earlier attempts at the item.
    Vector,
}

/// Rasch embeddings: the concept's embedding plus the item's difficulty times a per-concept vector.
pub struct RaschEmbedding {
    pub difficulties: ItemEmbedding,
    directions: Embedding,
}

impl RaschEmbedding {
    /// `None` unless some items repeat. `l2` is the penalty on the difficulties.
    pub fn new(path: nn::Path, sizes: Sizes, width: i64, l2: f64) -> Option<Self> {
        Self::with_difficulty(Difficulty::Scalar, path, sizes, width, l2)
    }

    pub fn with_difficulty(
        difficulty: Difficulty,
        path: nn::Path,
        sizes: Sizes,
        width: i64,
        l2: f64,
    ) -> Option<Self> {
        let values = match difficulty {
            Difficulty::Scalar => 1,
            Difficulty::Vector => width,
        };
        (sizes.items > 0).then(|| Self {
            difficulties: ItemEmbedding::new(&path / "difficulties", sizes.items, values, l2),
            directions: Embedding::new(&path / "directions", sizes.concepts, width, 1.0),
        })
    }

    /// [batch, time, width]
    pub fn shift(&self, batch: &SequenceBatch) -> Tensor {
        self.difficulties.forward(batch) * batch.members().embed(&self.directions)
    }
}
