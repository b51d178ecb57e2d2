//! Learning Process-consistent Knowledge Tracing (Shen et al., KDD 2021).
//!
//! Every concept starts from one learned state, where the authors' code draws random ones on each
//! pass. The concepts that a learner has not yet met therefore have the same state, and one slot
//! holds it for all of them, so the cost does not grow with the number of concepts.

use std::iter::zip;

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Device, Tensor, nn};

use crate::config::{Count, Fraction, NonNegative, Positive};
use crate::dataset::{Question, Sizes, Split};
use crate::models::api::Needs;
use crate::models::footprint::Footprint;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::sequence::{
    Candidates, ItemEmbedding, SequenceBatch, SequenceModel, SequenceNetwork, TimeEmbeddings,
    network_needs,
};
use crate::nn::Upload;
use crate::nn::kernels::{Node, batch_major, time_major, unroll};
use crate::nn::layers::{Embedding, bias, dropout, linear, shift_right};
use crate::nn::{Phase, Train};

register!("lpkt" => Lpkt);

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
    times: TimeEmbeddings,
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
        Train { lr: Positive(1e-2), overlap: false, ..Train::default() }
    }

    fn needs(&self) -> Needs {
        Needs { items: true, ..network_needs() }
    }

    fn optional_columns<'a>(&self, split: &'a Split) -> Vec<&'a str> {
        TimeEmbeddings::columns(split)
    }

    fn network(&self, path: &nn::Path, sizes: Sizes) -> Box<dyn SequenceNetwork> {
        let width = self.width.size();
        Box::new(LpktNetwork {
            items: ItemEmbedding::new(path / "items", sizes.items, width, self.item_l2.0),
            concepts: Embedding::new(path / "concepts", sizes.concepts, width, 0.3),
            answers: Embedding::new(path / "answers", 2, width, 1.0),
            times: TimeEmbeddings::new(path, width),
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
    /// [slots, batch]: each slot's share of the knowledge that the question reads.
    read: Vec<f32>,
    /// [slots, batch]: how much of the learning gain each slot gets.
    write: Vec<f32>,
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
            let batch_size = asked.len();
            let (mut read, mut write) =
                (vec![0.0; size * batch_size], vec![self.gamma; size * batch_size]);
            for (window, (slots, met)) in asked.into_iter().enumerate() {
                let column = read[window..].iter_mut().step_by(batch_size);
                zip(column, self.read_weights(&slots, met, size)).for_each(|(to, from)| *to = from);
                slots.iter().for_each(|slot| write[slot * batch_size + window] = 1.0);
            }
            SlotWeights { read, write }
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
        let by_window =
            || Tensor::from_slice(&reads).view([batch_size, -1, size as i64]).upload(device);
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
        let [answer_times, intervals] = self.times.forward(batch, &questions);
        let answers = self.answers.get(&(batch.correct() + 1));
        let learning =
            Tensor::cat(&[&questions, &answer_times, &answers], -1).apply(&self.learning);

        // The terms that do not depend on the state, with the biases.
        let gain_terms = Tensor::cat(&[&shift_right(&learning), &intervals, &learning], -1)
            .apply(&self.gain_by_learning)
            + bias(&self.gain_by_state);
        let (by_state, by_gain) =
            (self.gain_by_state.ws.chunk(2, 0), self.forget_by_gain.ws.chunk(2, 1));
        let forget_terms = intervals.linear(&by_gain[1], self.forget_by_gain.bs.as_ref())
            + bias(&self.forget_by_state);
        let (halves, windows) = (gain_terms.chunk(2, -1), questions.size()[0]);
        let mask = dropout(&questions.ones_like(), self.dropout, phase);
        let initial = self.initial_state.expand([windows, 1, -1], false);

        let (answered, candidates) = self.slot_weights(batch, questions.device());
        // The paper's (tanh(x) + 1) / 2 is sigmoid(2x).
        let outputs = unroll(
            [&initial, &halves[0], &(&halves[1] * 2), &forget_terms, &mask]
                .map(time_major)
                .each_ref(),
            [&by_state[0], &(&by_state[1] * 2), &by_gain[0], &self.forget_by_state.ws],
            |[mut states, terms @ ..], [gate, value, forget_by_gain, forget_by_state]| {
                // `states` has a block of rows for each slot.
                let (windows, mut reads) = (states.rows(), Vec::new());
                let terms = terms.map(|term| term.chunks(windows));
                for (step, SlotWeights { read, write }) in answered.into_iter().enumerate() {
                    let [gates, values, forgets, mask] = terms.each_ref().map(|term| term[step]);
                    while states.rows() < read.len() {
                        states = Node::concat(&[states, states.first(windows)]);
                    }
                    let read = states.sum_blocks(windows, read);
                    let gain = (read.apply(gate) + gates).sigmoid()
                        * (read.apply(value) + values).sigmoid();
                    let forget = gain.apply(forget_by_gain) + forgets;
                    let kept = (states.apply(forget_by_state))
                        .add_to_blocks(forget, vec![1.0; write.len()])
                        .sigmoid();
                    states = (kept * states).add_to_blocks(gain * mask, write);
                    reads.push(read);
                }
                reads.into_iter().chain([states]).collect()
            },
        );
        let outputs = batch_major(&outputs, windows);
        let mut reads = vec![outputs.narrow(1, 0, batch.answered_len())];
        let states = outputs.slice(1, batch.answered_len(), None, 1);
        reads.extend(candidates.map(|weights| weights.bmm(&states)));
        // As in the authors' code, the probability is the mean of `width` outputs.
        let outputs = Tensor::cat(&[questions, Tensor::cat(&reads, 1)], -1).apply(&self.output);
        outputs.sigmoid().mean_dim(-1, false, None).logit(1e-6)
    }
}
