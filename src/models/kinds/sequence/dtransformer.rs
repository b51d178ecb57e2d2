//! The Diagnostic Transformer (Yin et al., WWW 2023).

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor, nn};

use super::akt::MonotonicBlock;
use crate::config::{Count, Fraction, Limit, NonNegative, Positive};
use crate::dataset::Sizes;
use crate::models::footprint::Footprint;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::sequence::{
    ItemEmbedding, RaschEmbedding, SequenceBatch, SequenceModel, SequenceNetwork,
};
use crate::nn::kernels::Weighting;
use crate::nn::layers::{self, Embedding, PredictionHead, TransformerConfig, choice_loss};
use crate::nn::{Phase, Train, random};

register!("dtransformer" => DTransformer);

/// The contrastive loss compares the states of at most this many first steps, and at least 5.
const CONTRAST_STEPS: (i64, i64) = (5, 16);
/// The share of the steps that an augmentation swaps or flips.
const AUGMENTED_SHARE: f64 = 0.2;
const TEMPERATURE: f64 = 0.05;

/// Attention that diagnoses a few latent skills, trained to be stable under small reorderings.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct DTransformer {
    /// The size of the embeddings and of the state.
    width: Count,
    /// The number of attention heads, which must divide `width`.
    heads: Count,
    /// The number of latent skills.
    skills: Count,
    /// The fraction of each sublayer's output dropped in training.
    dropout: Fraction,
    /// The weight of the contrastive loss.
    contrastive_loss: NonNegative,
    /// The penalty on each item's squared difficulty, relative to the loss summed over all answers.
    item_l2: NonNegative,
    /// The window length, in answers. Later windows overlap by half, to give each answer context.
    history: Count,
}

impl Default for DTransformer {
    fn default() -> Self {
        Self {
            width: Count(32),
            heads: Count(2),
            skills: Count(4),
            dropout: Fraction(0.1),
            contrastive_loss: NonNegative(0.01),
            item_l2: NonNegative(200.0),
            history: Count(200),
        }
    }
}

struct DTransformerNetwork {
    concepts: Embedding,
    answers: Embedding,
    rasch: Option<RaschEmbedding>,
    question_encoder: MonotonicBlock,
    answer_encoder: MonotonicBlock,
    mastery_encoder: MonotonicBlock,
    /// [skills, width]: the query of each latent skill.
    skills: Tensor,
    diagnosis: MonotonicBlock,
    head: PredictionHead,
    contrastive_loss: f64,
}

impl SequenceModel for DTransformer {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::network(256)
            .with_item_l2()
            .choices("model.heads", [2, 4, 8])
            .choices("model.skills", [2, 4, 8, 16, 32])
            .log("model.contrastive_loss", 0.001..=1.0)
    }

    fn history(&self) -> usize {
        self.history.0
    }

    fn footprint(&self) -> Footprint {
        Footprint::new(self.width, 24.0, 100.0, self.history)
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
        let block = |name: &str, tied, min_lag| {
            let config = TransformerConfig { width, heads, dropout, tied, feed_forward: false };
            MonotonicBlock::new(path / name, config, min_lag)
        };
        Box::new(DTransformerNetwork {
            concepts: Embedding::new(path / "concepts", sizes.concepts, width, 0.5),
            answers: Embedding::new(path / "answers", 2, width, 0.5),
            rasch: RaschEmbedding::new(path / "rasch", sizes, width, self.item_l2.0),
            question_encoder: block("question_encoder", true, 0),
            answer_encoder: block("answer_encoder", true, 0),
            mastery_encoder: block("mastery_encoder", true, 0),
            skills: path.randn("skills", &[self.skills.size(), width], 0.0, 0.5),
            diagnosis: block("diagnosis", false, 1),
            head: PredictionHead::new(path / "head", width, dropout),
            contrastive_loss: self.contrastive_loss.0,
        })
    }
}

impl DTransformerNetwork {
    fn embed_questions(&self, batch: &SequenceBatch) -> Tensor {
        let concepts = batch.members().embed(&self.concepts);
        self.rasch.iter().fold(concepts, |concepts, rasch| concepts + rasch.shift(batch))
    }

    /// [batch, skills, time, width]: the state of each latent skill before each step.
    fn diagnose(&self, questions: &Tensor, correct: &Tensor, phase: Phase) -> Tensor {
        let answers = questions + self.answers.get(&(correct + 1));
        let answers = self.answer_encoder.forward(&answers, &answers, phase);
        let questions = self.question_encoder.forward(questions, questions, phase);
        let mastery = self.mastery_encoder.forward(&questions, &answers, phase);
        let skills = self.skills.unbind(0);
        let (skills, evidence) = (Vec::from_iter(&skills), [&questions, &mastery]);
        Tensor::stack(&self.diagnosis.apply_each(&skills, evidence, Weighting::MaxOut, phase), 1)
    }

    /// The mean loss of picking, by its states, a history with some neighbours swapped from among
    /// the other such histories and from those with some answers flipped.
    fn contrast(&self, questions: &Tensor, correct: &Tensor) -> Tensor {
        let ((windows, steps), device) = (correct.size2().expect("a matrix"), correct.device());
        let draw = |shape: [i64; 2]| random::bernoulli(&shape, AUGMENTED_SHARE, device);
        let is_swapped = draw([1, steps / 2]).repeat_interleave_self_int(2, None, None);
        let order = Tensor::arange(steps, (Kind::Int64, device)).bitwise_xor_tensor(&is_swapped);
        let flipped = correct.bitwise_xor_tensor(&draw([windows, steps]));
        let swapped = |sequence: &Tensor| sequence.index_select(1, &order);
        let states = self.diagnose(
            &Tensor::cat(&[questions, &swapped(questions), questions], 0),
            &Tensor::cat(&[correct, &swapped(correct), &flipped], 0),
            Phase::Training,
        );
        let states = states.flatten(1, -1);
        let unit = &states / states.norm_scalaropt_dim(2, 1, true);
        let similarities = unit.narrow(0, 0, windows).mm(&unit.slice(0, windows, None, 1).tr());
        let own = Tensor::arange(windows, (Kind::Int64, device));
        choice_loss(&(similarities / TEMPERATURE), &own) / windows
    }
}

impl SequenceNetwork for DTransformerNetwork {
    fn item_embeddings(&self) -> Vec<&ItemEmbedding> {
        self.rasch.iter().map(|rasch| &rasch.difficulties).collect()
    }

    fn logits(&self, batch: &SequenceBatch, phase: Phase) -> Tensor {
        let questions = self.embed_questions(batch);
        let relevance = questions.matmul(&self.skills.tr()).softmax(-1, None).transpose(1, 2);
        let states = self.diagnose(&questions, &batch.correct(), phase);
        let knowledge = (states * relevance.unsqueeze(-1)).sum_dim_intlist(1, false, None);
        self.head.logits(&knowledge, &questions, phase)
    }

    fn training_loss(&self, batch: &SequenceBatch) -> Tensor {
        let loss = batch.loss(&self.logits(batch, Phase::Training));
        let (fewest, most) = CONTRAST_STEPS;
        if batch.min_len() < fewest || self.contrastive_loss == 0.0 {
            return loss;
        }
        // An even number, so that every step has a neighbour to swap with.
        let first_steps =
            |sequence: Tensor| sequence.narrow(1, 0, batch.min_len().min(most) / 2 * 2);
        let contrast =
            self.contrast(&first_steps(self.embed_questions(batch)), &first_steps(batch.correct()));
        loss + contrast * batch.scored().sum(None) * self.contrastive_loss
    }
}
