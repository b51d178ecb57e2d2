//! Learning Process-consistent Knowledge Tracing (Shen et al., KDD 2021).
//!
//! Every concept starts from one learned state, where the authors' code draws random ones on each
//! pass. The concepts that a learner has not yet met therefore have the same state, and one slot
//! holds it for all of them, so the cost does not grow with the number of concepts.

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Device, Tensor, nn};

use crate::config::{Count, Fraction, NonNegative};
use crate::dataset::{Question, Sizes, Split};
use crate::models::api::Needs;
use crate::models::footprint::Footprint;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::sequence::{
    Candidates, ItemEmbedding, SequenceBatch, SequenceModel, SequenceNetwork, log2_bins,
    network_needs,
};
use crate::nn::Upload;
use crate::nn::layers::{Embedding, dropout, linear, shift_right};
use crate::nn::{Phase, Train};

register!("lpkt" => Lpkt);

const TIME_BINS: i64 = 24;

/// A state for each concept, which every answer raises by a learning gain and lowers by forgetting.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Lpkt {
    /// The size of the embeddings and of the state.
    width: Count,
    /// How related an item is to a concept that it does not test, where its own concepts have 1.
    gamma: Fraction,
    /// The fraction of the learning gain dropped in training.
    dropout: Fraction,
    /// The penalty on each item's squared embedding, relative to the loss summed over all answers.
    item_l2: NonNegative,
    /// The window length, in answers. Later windows overlap by half, to give each answer context.
    history: Count,
}

impl Default for Lpkt {
    fn default() -> Self {
        Self {
            width: Count(32),
            gamma: Fraction(0.03),
            dropout: Fraction(0.2),
            item_l2: NonNegative(1.0),
            history: Count(200),
        }
    }
}

struct LpktNetwork {
    items: ItemEmbedding,
    concepts: Embedding,
    answers: Embedding,
    answer_times: Embedding,
    intervals: Embedding,
    learning: nn::Linear,
    initial_state: Tensor,
    /// The terms of the learning gain and its gate.
    gain_by_learning: nn::Linear,
    gain_by_state: nn::Linear,
    /// The terms of the forget gate.
    forget_by_state: nn::Linear,
    forget_by_gain: nn::Linear,
    output: nn::Linear,
    concept_count: usize,
    gamma: f32,
    dropout: f64,
}

impl SequenceModel for Lpkt {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::network(128).with_item_l2().log("model.gamma", 0.003..=0.1)
    }

    fn history(&self) -> usize {
        self.history.0
    }

    fn footprint(&self) -> Footprint {
        Footprint::new(self.width, 16.0, 100.0, self.history).with_items()
    }

    fn candidates(&self) -> Candidates {
        Candidates::ShareWindow
    }

    fn train_defaults(&self) -> Train {
        Train { overlap: false, ..Train::default() }
    }

    fn needs(&self) -> Needs {
        Needs { items: true, ..network_needs() }
    }

    fn optional_columns<'a>(&self, split: &'a Split) -> Vec<&'a str> {
        let time = (!split.columns.time.is_empty()).then_some("time");
        time.into_iter().chain(split.layout.after.first().map(String::as_str)).collect()
    }

    fn network(&self, path: &nn::Path, sizes: Sizes) -> Box<dyn SequenceNetwork> {
        let width = self.width.size();
        Box::new(LpktNetwork {
            items: ItemEmbedding::new(path / "items", sizes.items, width, self.item_l2.0),
            concepts: Embedding::new(path / "concepts", sizes.concepts, width, 0.3),
            answers: Embedding::new(path / "answers", 2, width, 1.0),
            answer_times: Embedding::new(path / "answer_times", TIME_BINS as usize, width, 0.0),
            intervals: Embedding::new(path / "intervals", TIME_BINS as usize, width, 0.0),
            learning: linear(path / "learning", 3 * width, width),
            initial_state: path.zeros("initial_state", &[width]),
            gain_by_learning: linear(path / "gain_by_learning", 3 * width, 2 * width),
            gain_by_state: linear(path / "gain_by_state", width, 2 * width),
            forget_by_state: linear(path / "forget_by_state", width, width),
            forget_by_gain: linear(path / "forget_by_gain", 2 * width, width),
            output: linear(path / "output", 2 * width, width),
            concept_count: sizes.concepts,
            gamma: self.gamma.0 as f32,
            dropout: self.dropout.0,
        })
    }
}

/// One step's rows of the paper's Q-matrix, over slots: first the one for the concepts not yet met,
/// and then one for each concept in the order that its learner met them.
struct SlotWeights {
    /// [batch, 1, slots]: each slot's share of the knowledge that the question reads.
    read: Tensor,
    /// [batch, slots, 1]: how much of the learning gain each slot gets.
    write: Tensor,
}

impl LpktNetwork {
    /// The weights of each answered step and, as [batch, candidates, slots], the candidates' reads.
    fn slot_weights(
        &self,
        batch: &SequenceBatch,
        device: Device,
    ) -> (Vec<SlotWeights>, Option<Tensor>) {
        let mut windows =
            Vec::from_iter(batch.questions().map(|steps| (steps, FxHashMap::default())));
        let members = |question: Option<Question<'_>>| {
            question.map_or(Vec::new(), |question| question.members.to_vec())
        };
        let matrix = |values: Vec<f32>, size: usize| {
            Tensor::from_slice(&values).view([-1, size as i64]).upload(device)
        };
        let mut size = 1;
        let mut next_step = || {
            let asked = Vec::from_iter(windows.iter_mut().map(|(steps, slots)| {
                let slot = |member| {
                    let unused = slots.len() + 1;
                    *slots.entry(member).or_insert(unused)
                };
                (Vec::from_iter(members(steps.next().flatten()).into_iter().map(slot)), slots.len())
            }));
            size = 1 + asked.iter().map(|&(_, met)| met).max().unwrap_or(0);
            let (mut reads, mut writes) = (Vec::new(), Vec::new());
            for (slots, met) in asked {
                reads.extend(self.read_weights(&slots, met, size));
                writes.extend(
                    (0..size).map(|slot| if slots.contains(&slot) { 1.0 } else { self.gamma }),
                );
            }
            SlotWeights {
                read: matrix(reads, size).unsqueeze(1),
                write: matrix(writes, size).unsqueeze(2),
            }
        };
        let answered = Vec::from_iter((0..batch.answered_len()).map(|_| next_step()));

        let (batch_size, mut reads) = (windows.len() as i64, Vec::new());
        for (candidates, slots) in windows {
            for question in candidates {
                let asked = members(question)
                    .into_iter()
                    .map(|member| slots.get(&member).copied().unwrap_or(0));
                reads.extend(self.read_weights(&Vec::from_iter(asked), slots.len(), size));
            }
        }
        let by_window = || matrix(reads, size).view([batch_size, -1, size as i64]);
        (answered, batch.has_candidates().then(by_window))
    }

    /// Each of `size` slots' share of what a question on the `asked` slots reads, when `met`
    /// concepts have a slot of their own. Slot 0 is asked once for each concept that has none.
    fn read_weights(
        &self,
        asked: &[usize],
        met: usize,
        size: usize,
    ) -> impl Iterator<Item = f32> + use<> {
        let mut weights = vec![self.gamma; met + 1];
        asked.iter().for_each(|&slot| weights[slot] = 1.0);
        let new = asked.iter().filter(|&&slot| slot == 0).count();
        weights[0] = self.gamma * self.concept_count.saturating_sub(met + new) as f32 + new as f32;
        weights.resize(size, 0.0);
        let total = weights.iter().sum::<f32>().max(1.0);
        weights.into_iter().map(move |weight| weight / total)
    }
}

impl SequenceNetwork for LpktNetwork {
    fn item_embeddings(&self) -> Vec<&ItemEmbedding> {
        vec![&self.items]
    }

    fn logits(&self, batch: &SequenceBatch, phase: Phase) -> Tensor {
        let questions = self.items.forward(batch) + batch.members().embed(&self.concepts);
        let embed_time = |time: Option<Tensor>, embedding: &Embedding| match time {
            Some(time) => embedding.get(&(log2_bins(&time, TIME_BINS) + 1)),
            None => questions.zeros_like(),
        };
        let first = |columns: Tensor| columns.select(-1, 0);
        let answer_times = embed_time(batch.after().map(first), &self.answer_times);
        let intervals = embed_time(batch.time().map(first), &self.intervals);
        let answers = self.answers.get(&(batch.correct() + 1));
        let learning =
            Tensor::cat(&[&questions, &answer_times, &answers], -1).apply(&self.learning);
        let [gain_term, interval, dropout_mask] = [
            &Tensor::cat(&[&shift_right(&learning), &intervals, &learning], -1)
                .apply(&self.gain_by_learning),
            &intervals,
            &dropout(&questions.ones_like(), self.dropout, phase),
        ]
        .map(|sequence| sequence.unbind(1));

        // [batch, slots, width]
        let mut states = self.initial_state.expand_as(&interval[0]).unsqueeze(1);
        let mut reads = Vec::new();
        let (answered, candidates) = self.slot_weights(batch, questions.device());
        for (step, slots) in answered.iter().enumerate() {
            let new_slots = slots.read.size()[2] - states.size()[1];
            if new_slots > 0 {
                let unmet = states.narrow(1, 0, 1).expand([-1, new_slots, -1], false);
                states = Tensor::cat(&[states, unmet], 1);
            }
            let read = slots.read.bmm(&states).squeeze_dim(1);
            let halves = (read.apply(&self.gain_by_state) + &gain_term[step]).chunk(2, -1);
            let gain = halves[0].sigmoid() * (halves[1].tanh() + 1.0) / 2.0;
            let forget_term =
                Tensor::cat(&[&gain, &interval[step]], -1).apply(&self.forget_by_gain);
            let kept = (states.apply(&self.forget_by_state) + forget_term.unsqueeze(1)).sigmoid();
            states = kept * states + &slots.write * (gain * &dropout_mask[step]).unsqueeze(1);
            reads.push(read.unsqueeze(1));
        }
        reads.extend(candidates.map(|weights| weights.bmm(&states)));
        // As in the authors' code, the probability is the mean of `width` outputs.
        let outputs = Tensor::cat(&[questions, Tensor::cat(&reads, 1)], -1).apply(&self.output);
        outputs.sigmoid().mean_dim(-1, false, None).logit(1e-6)
    }
}
