//! Uncertainty-aware Knowledge Tracing (Cheng et al., AAAI 2025).
//!
//! Every embedding and state is a Gaussian with a diagonal covariance. Attention scores a pair by
//! their Wasserstein distance and, as in the authors' code, decays as AKT's does.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor, nn};

use super::simplekt::sinusoids;
use crate::config::{Count, Fraction, Limit, NonNegative, Positive};
use crate::dataset::Sizes;
use crate::models::footprint::Footprint;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::sequence::{
    ItemEmbedding, RaschEmbedding, SequenceBatch, SequenceModel, SequenceNetwork,
};
use crate::nn::kernels::{self, AttentionOptions};
use crate::nn::layers::{
    self, Embedding, PredictionHead, TransformerBlock, TransformerConfig, choice_loss, dot,
};
use crate::nn::{Phase, Train, random};

register!("ukt" => Ukt);

/// The contrastive loss compares the states of at most this many first steps, and at least 5.
const CONTRAST_STEPS: (i64, i64) = (5, 16);
/// The chance that an answer that could be a slip or a lucky guess is flipped.
const FLIPPED_SHARE: f64 = 0.5;

/// Attention between Gaussian embeddings, whose variances stand for uncertainty.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Ukt {
    /// The size of the means, and of the variances.
    width: Count,
    /// The number of attention heads, which must divide `width`.
    heads: Count,
    /// The number of blocks.
    layers: Count,
    /// The fraction of each sublayer's output dropped in training.
    dropout: Fraction,
    /// The weight of the contrastive loss.
    contrastive_loss: NonNegative,
    /// The penalty on each item's squared difficulty, relative to the loss summed over all answers.
    item_l2: NonNegative,
    /// The window length, in answers. Later windows overlap by half, to give each answer context.
    history: Count,
}

impl Default for Ukt {
    fn default() -> Self {
        Self {
            width: Count(32),
            heads: Count(2),
            layers: Count(1),
            dropout: Fraction(0.1),
            contrastive_loss: NonNegative(0.02),
            item_l2: NonNegative(200.0),
            history: Count(200),
        }
    }
}

/// The means, and the variances before [`positive`].
type Gaussian = [Tensor; 2];

fn positive(variances: &Tensor) -> Tensor {
    variances.elu() + (1.0 + 1e-6)
}

/// A vector whose Euclidean distance from another such is the Gaussians' Wasserstein distance.
fn coordinates([means, variances]: &Gaussian) -> Tensor {
    Tensor::cat(&[means, &positive(variances).sqrt()], -1)
}

/// Two vectors for each point. The first of one, times the second of another, is minus the square
/// of their distance.
fn distance_factors(points: &Tensor) -> [Tensor; 2] {
    let norms = -dot(points, points).unsqueeze(-1);
    let ones = norms.ones_like();
    [Tensor::cat(&[&(points * 2), &norms, &ones], -1), Tensor::cat(&[points, &ones, &norms], -1)]
}

/// A transformer block for the means and one for the variances, which share attention weights.
struct WassersteinBlock {
    blocks: [TransformerBlock; 2],
    /// [heads]: each head's rate of decay, before a softplus.
    decay: Tensor,
}

impl WassersteinBlock {
    fn forward(&self, questions: &Gaussian, answers: &Gaussian, phase: Phase) -> Gaussian {
        let keys = [0, 1].map(|part| self.blocks[part].keys(&questions[part]));
        let values = [0, 1].map(|part| self.blocks[part].values(&answers[part]));
        let ([query, key], size) = (distance_factors(&coordinates(&keys)), keys[0].size()[3]);
        // The kernel divides by the root of the factors' size, and needs values of that size.
        let query = query * ((2 * size + 2) as f64 / size as f64).sqrt();
        let (value, decay) =
            (Tensor::cat(&values, -1).constant_pad_nd([0, 2]), self.decay.softplus());
        let options = AttentionOptions { min_lag: 1, decay: Some(&decay), ..Default::default() };
        let attended = kernels::attend(&query, &key, &value, options).split(size, -1);
        [0, 1].map(|part| self.blocks[part].add_attended(&questions[part], &attended[part], phase))
    }
}

struct UktNetwork {
    /// These embeddings have the means, and then the variances.
    concepts: Embedding,
    answers: Embedding,
    rasch: Option<RaschEmbedding>,
    /// [history, 2 * width]
    positions: Tensor,
    blocks: Vec<WassersteinBlock>,
    head: PredictionHead,
    contrastive_loss: f64,
}

impl SequenceModel for Ukt {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::transformer(256, 4).with_item_l2().log("model.contrastive_loss", 0.002..=1.0)
    }

    fn history(&self) -> usize {
        self.history.0
    }

    fn footprint(&self) -> Footprint {
        Footprint::new(self.width, 36.0, 70.0, self.history).with_layers(self.layers)
    }

    /// The contrastive loss compares the histories of a shard, so a batch is kept whole.
    fn train_defaults(&self) -> Train {
        Train { lr: Positive(4e-3), overlap: false, shard_size: Limit::All, ..Train::default() }
    }

    fn check(&self) -> Result<(), (&'static str, String)> {
        layers::check_heads(self.width.0, self.heads.0)
    }

    fn network(&self, path: &nn::Path, sizes: Sizes) -> Box<dyn SequenceNetwork> {
        let (width, heads, dropout) = (self.width.size(), self.heads.size(), self.dropout.0);
        let config = TransformerConfig { width, heads, dropout, tied: true, feed_forward: true };
        let block = |path: nn::Path| WassersteinBlock {
            blocks: ["means", "variances"].map(|part| TransformerBlock::new(&path / part, config)),
            decay: path.zeros("decay", &[heads]),
        };
        Box::new(UktNetwork {
            concepts: Embedding::new(path / "concepts", sizes.concepts, 2 * width, 0.5),
            answers: Embedding::new(path / "answers", 2, 2 * width, 0.5),
            rasch: RaschEmbedding::new(path / "rasch", sizes, 2 * width, self.item_l2.0),
            positions: sinusoids(self.history.size(), width, path.device()).repeat([1, 2]),
            blocks: (0..self.layers.0).map(|index| block(path / "blocks" / index)).collect(),
            head: PredictionHead::new(path / "head", 2 * width, dropout),
            contrastive_loss: self.contrastive_loss.0,
        })
    }
}

fn halves(both: &Tensor) -> Gaussian {
    both.chunk(2, -1).try_into().expect("it has two halves")
}

impl UktNetwork {
    /// The embeddings of the concepts, and those of the questions.
    fn embed(&self, batch: &SequenceBatch) -> [Tensor; 2] {
        let concepts = batch.members().embed(&self.concepts);
        let shifts = self.rasch.iter().map(|rasch| rasch.shift(batch));
        [concepts.shallow_clone(), shifts.fold(concepts, |sum, shift| sum + shift)]
    }

    /// The state before each step.
    fn states(
        &self,
        [concepts, questions]: &[Tensor; 2],
        correct: &Tensor,
        phase: Phase,
    ) -> Gaussian {
        let positions = self.positions.narrow(0, 0, correct.size()[1]);
        let answers = halves(&(concepts + self.answers.get(&(correct + 1)) + &positions));
        let next =
            |states: Gaussian, block: &WassersteinBlock| block.forward(&states, &answers, phase);
        self.blocks.iter().fold(halves(&(questions + positions)), next)
    }

    /// The mean loss of moving a history's states away from those that it would have if some of the
    /// answers that agree with its last one were slips or guesses, further than from others'.
    fn contrast(&self, embedded: &[Tensor; 2], correct: &Tensor) -> Tensor {
        let ((windows, steps), device) = (correct.size2().expect("a matrix"), correct.device());
        let is_flipped = correct
            .eq_tensor(&correct.narrow(1, -1, 1))
            .logical_and(&random::bernoulli(&[windows, steps], FLIPPED_SHARE, device));
        let both = Tensor::cat(&[correct, &correct.bitwise_xor_tensor(&is_flipped)], 0);
        let twice = embedded.each_ref().map(|steps| steps.repeat([2, 1, 1]));
        let pooled =
            self.states(&twice, &both, Phase::Training).map(|it| it.mean_dim(1, false, None));
        let [left, right] = distance_factors(&coordinates(&pooled));
        let similarities = (1.0_f64 - left.narrow(0, 0, windows).mm(&right.tr())).reciprocal();
        let [to_others, to_flipped] = halves(&similarities);
        let is_own = Tensor::eye(windows, (Kind::Bool, device));
        let logits = (-to_flipped).where_self(&is_own, &to_others);
        choice_loss(&logits, &Tensor::arange(windows, (Kind::Int64, device))) / windows
    }
}

impl SequenceNetwork for UktNetwork {
    fn item_embeddings(&self) -> Vec<&ItemEmbedding> {
        self.rasch.iter().map(|rasch| &rasch.difficulties).collect()
    }

    fn logits(&self, batch: &SequenceBatch, phase: Phase) -> Tensor {
        let embedded = self.embed(batch);
        let states = self.states(&embedded, &batch.correct(), phase);
        self.head.logits(&Tensor::cat(&states, -1), &embedded[1], phase)
    }

    fn training_loss(&self, batch: &SequenceBatch) -> Tensor {
        let loss = batch.loss(&self.logits(batch, Phase::Training));
        let (fewest, most) = CONTRAST_STEPS;
        if batch.min_len() < fewest || self.contrastive_loss == 0.0 {
            return loss;
        }
        let first_steps = |sequence: Tensor| sequence.narrow(1, 0, batch.min_len().min(most));
        let contrast =
            self.contrast(&self.embed(batch).map(first_steps), &first_steps(batch.correct()));
        loss + contrast * batch.scored().sum(None) * self.contrastive_loss
    }
}
