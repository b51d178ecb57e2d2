//! `tracer`: a network over the features and recurrent states, blended with boosted trees.

use std::iter::{repeat, zip};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::online::{Forecast, Input, OnlineModel};
use super::trees::Trees;
use crate::features::{logit, sigmoid};
use crate::layers::{
    Linear, Lstm, LstmState, Matrix, Readout, add_scaled, embedding_row, gelu, map, relu, softmax,
};
use crate::question::{ABSENT, Answer, Question};
use crate::scaling::{InputRanges, Scaling};
use crate::windows::Windows;

#[derive(Serialize, Deserialize)]
pub struct Tracer {
    /// The window length.
    pub history: usize,
    pub scaling: Scaling,
    pub features: Linear,
    /// Each concept's genus and family.
    pub lineages: Vec<[u32; 2]>,
    /// The embeddings of the concepts, and then of the genera and families.
    pub taxa: Matrix,
    /// The sorted ids of the items that have an embedding, and those embeddings.
    pub items: Option<(Vec<u32>, Matrix)>,
    pub lstm: Option<Lstm>,
    pub states: Option<KeyedStates>,
    pub hidden: Linear,
    pub correct: Readout,
    pub skip: Linear,
    /// `None` on binary data.
    pub distractors: Option<DistractorHead>,
    pub trees: Option<(Trees, Blend)>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Blend {
    /// The trees' share of the logit.
    pub weight: f32,
}

impl Blend {
    pub fn logit(self, network_logit: f32, p_trees: f32) -> f32 {
        network_logit + self.weight * (logit(p_trees) - network_logit)
    }
}

/// A recurrent state for each concept and for each item.
#[derive(Serialize, Deserialize)]
pub struct KeyedStates {
    /// The gate and the candidate of the concept's state, then those of the item's.
    pub updates: Linear,
    pub has_items: bool,
}

/// Scores each wrong option.
#[derive(Serialize, Deserialize)]
pub struct DistractorHead {
    /// 1 for each of an option's features that the model reads, and otherwise 0.
    pub mask: Vec<f32>,
    pub ranges: Option<InputRanges>,
    pub features: Linear,
    pub context: Linear,
    pub output: Linear,
    pub skip: Linear,
    pub options: Readout,
    pub pooled: Linear,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct WindowState {
    lstm: LstmState,
    /// The states of concepts and of items, by id.
    keyed: [FxHashMap<u32, Vec<f32>>; 2],
}

/// What the network makes of a question before it looks at any state.
struct Encoded {
    features: Vec<f32>,
    identity: Vec<f32>,
    question: Vec<f32>,
}

impl KeyedStates {
    fn keys(&self, question: &Question) -> impl ExactSizeIterator<Item = Option<u32>> + use<> {
        let keys = [Some(question.concept.0), question.item.map(|item| item.0)];
        keys.into_iter().take(1 + usize::from(self.has_items))
    }

    fn width(&self) -> usize {
        self.updates.biases.len() / if self.has_items { 4 } else { 2 }
    }

    fn read(&self, window: &WindowState, question: &Question, values: &mut Vec<f32>) {
        for (states, key) in zip(&window.keyed, self.keys(question)) {
            let state = key.and_then(|key| states.get(&key)).into_iter().flatten();
            values.extend(state.chain(repeat(&0.0)).take(self.width()));
        }
    }

    fn update(&self, window: &mut WindowState, question: &Question, inputs: &[f32]) {
        let (updates, width) = (self.updates.forward(inputs), self.width());
        let mut parts = updates.chunks(width.max(1));
        for (states, key) in zip(&mut window.keyed, self.keys(question)) {
            let (Some(gates), Some(candidates), Some(key)) = (parts.next(), parts.next(), key)
            else {
                continue;
            };
            let state = states.entry(key).or_insert_with(|| vec![0.0; width]);
            for (state, (&gate, candidate)) in zip(state, zip(gates, candidates)) {
                *state += sigmoid(gate) * (candidate - *state);
            }
        }
    }
}

impl DistractorHead {
    /// Each distractor's probability given a wrong answer, and a term of the correctness logit.
    fn forward(&self, input: &Input, hidden: &[f32]) -> (Vec<f32>, f32) {
        let masked = zip(input.option_features, self.mask.iter().cycle());
        let mut features = Vec::from_iter(masked.map(|(value, mask)| value * mask));
        self.ranges.iter().for_each(|ranges| ranges.clip(&mut features));
        let context = self.context.forward(hidden);
        let options = zip(input.question.distractors(), features.chunks(self.mask.len().max(1)));
        let (states, scores): (Vec<_>, Vec<_>) =
            Iterator::unzip(options.map(|((_, id), features)| {
                let mut state = self.features.forward(features);
                add_scaled(&mut state, 1.0, &context);
                let state = map(state, relu);
                let score = self.output.scalar(&state) + self.skip.scalar(features);
                (state, score + self.options.forward(&context, id.0))
            }));
        let (probabilities, log_total) = softmax(scores);
        let mut pooled = vec![0.0; context.len()];
        zip(&probabilities, states).for_each(|(&p, state)| add_scaled(&mut pooled, p, &state));
        pooled.push(log_total);
        (probabilities, self.pooled.scalar(&pooled))
    }
}

impl Tracer {
    fn empty_window(&self) -> WindowState {
        let lstm = self.lstm.as_ref().map(Lstm::start).unwrap_or_default();
        WindowState { lstm, keyed: Default::default() }
    }

    /// The sum of the embeddings of the concept, its genus, its family and the item.
    fn identity(&self, question: &Question) -> Vec<f32> {
        let (mut identity, known) = (self.taxa.zeros(), self.lineages.len());
        for member in question.members {
            let embedding = self.taxa.row(embedding_row(member.0, known));
            add_scaled(&mut identity, 1.0 / question.members.len() as f32, embedding);
        }
        for &tag in self.lineages.get(question.concept.0 as usize).unwrap_or(&[ABSENT; 2]) {
            let row = if tag == ABSENT { 0 } else { (known + 1).saturating_add(tag as usize) };
            add_scaled(&mut identity, 1.0, self.taxa.row(row));
        }
        if let Some((ids, embeddings)) = &self.items {
            let index = question.item.and_then(|item| ids.binary_search(&item.0).ok());
            add_scaled(&mut identity, 1.0, embeddings.row(index.map_or(0, |index| index + 1)));
        }
        identity
    }

    fn encode(&self, input: &Input) -> Encoded {
        let features = self.scaling.apply(input.features.to_vec());
        let (mut sum, identity) =
            (self.features.forward(&features), self.identity(&input.question));
        add_scaled(&mut sum, 1.0, &identity);
        Encoded { features, identity, question: map(sum, gelu) }
    }

    /// `adjust` has the last word on the logit of a correct answer.
    pub(super) fn predict_with(
        &self,
        Windows { current, .. }: &Windows<WindowState>,
        input: &Input,
        adjust: impl FnOnce(f32) -> f32,
    ) -> Forecast {
        let Encoded { features, question, .. } = self.encode(input);
        let past = Vec::from_iter(memory(current, question.len()));
        let mut combined = Vec::with_capacity(self.hidden.weights.row(0).len());
        combined.extend(zip(&past, &question).map(|(past, question)| past * question));
        combined.extend(past.iter().chain(&question));
        self.states.iter().for_each(|it| it.read(current, &input.question, &mut combined));
        let hidden = map(self.hidden.forward(&combined), gelu);

        let mut logit = self.correct.forward_mean(&hidden, input.question.members)
            + self.skip.scalar(&features);
        let distractors = self.distractors.as_ref().map(|head| head.forward(input, &hidden));
        logit += distractors.as_ref().map_or(0.0, |&(_, term)| term);
        if let Some((trees, blend)) = &self.trees {
            logit = blend.logit(logit, trees.p_correct(input.features));
        }
        let logit = adjust(logit);
        let Some((if_wrong, _)) = distractors else { return Forecast::binary(sigmoid(logit)) };
        let mut p_options = map(if_wrong, |p| p * sigmoid(-logit));
        p_options.insert(input.question.key.min(p_options.len()), sigmoid(logit));
        Forecast::choice(&input.question, p_options)
    }
}

/// The LSTM's output, or zeros if there is no LSTM.
fn memory(window: &WindowState, width: usize) -> impl Iterator<Item = f32> {
    window.lstm.hidden.iter().copied().chain(repeat(0.0)).take(width)
}

impl OnlineModel for Tracer {
    type State = Windows<WindowState>;

    fn start(&self) -> Self::State {
        Windows::new(self.empty_window())
    }

    fn predict(&self, windows: &Self::State, input: &Input) -> Forecast {
        self.predict_with(windows, input, |logit| logit)
    }

    fn observe(&self, windows: &mut Self::State, input: &Input, answer: Answer) {
        let Encoded { identity, question: mut embedding, .. } = self.encode(input);
        add_scaled(&mut embedding, 1.0, &identity);
        let projected = self.lstm.as_ref().map(|lstm| {
            let mut by_answer = [&embedding[..], &vec![0.0; embedding.len()]].concat();
            by_answer.rotate_left(if answer.correct { 0 } else { embedding.len() });
            (lstm, lstm.input.forward(&by_answer))
        });
        let signed = map(embedding, |value| if answer.correct { value } else { -value });
        let step = |window: &mut WindowState| {
            if let Some((lstm, projected)) = &projected {
                lstm.step(&mut window.lstm, projected);
            }
            if let Some(states) = &self.states {
                let inputs = memory(window, signed.len()).chain(signed.iter().copied());
                let inputs = Vec::from_iter(inputs);
                states.update(window, &input.question, &inputs);
            }
        };
        windows.observe(self.history, || self.empty_window(), step);
    }

    fn is_valid(&self) -> bool {
        self.trees.iter().all(|(trees, _)| trees.is_valid())
    }
}
