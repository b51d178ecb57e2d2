//! Compares the architectures with outputs of Python's transformers, stored in `tests/reference/`.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use tch::nn::VarStore;
use tch::{Device, Kind, Tensor};

use super::bert::{Bert, BertConfig};
use super::t5::{T5, T5Config};
use super::*;
use crate::nn::Phase::Evaluation;
use crate::remote::{Address, Snapshot};

/// Two padded texts, and some tokens' final states.
#[derive(Deserialize)]
struct TransformersOutput {
    model: String,
    tokens: Vec<Vec<i64>>,
    present: Vec<Vec<i64>>,
    /// Segments for BERT, and the decoder's tokens for T5.
    second: Vec<Vec<i64>>,
    /// For each output name: a text's index, a token's index, and that token's state.
    states: HashMap<String, Vec<(i64, i64, Vec<f32>)>>,
}

impl TransformersOutput {
    fn load<A: Architecture, N>(
        text: &str,
        build: impl Fn(&tch::nn::Path, &A, usize) -> N,
    ) -> (Self, N) {
        let expected_output: Self = serde_json::from_str(text).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let snapshot =
            Snapshot::pin(folder.path(), &Address::parse(&expected_output.model).unwrap()).unwrap();
        snapshot.fetch(&Checkpoint::FILES.map(Into::into), &|_, _| {}).unwrap();
        let [config, weights] = Checkpoint::FILES.map(|file| snapshot.local(Path::new(file)));
        let checkpoint = Checkpoint { config: &config, weights: &weights };

        let words = load::read_tensors(&checkpoint).unwrap().remove(A::TOKENS).unwrap();
        let vars = VarStore::new(Device::Cpu);
        let network =
            build(&vars.root(), &read_config(&checkpoint).unwrap(), words.size()[0] as usize);
        initialise::<A>(&checkpoint, &vars, "head").unwrap();
        vars.variables()[A::TOKENS].detach().copy_(&words);
        (expected_output, network)
    }

    fn inputs(&self) -> [Tensor; 3] {
        [&self.tokens, &self.present, &self.second].map(|rows| Tensor::from_slice2(rows))
    }

    fn assert_matches(&self, output: &str, states: &Tensor) {
        assert!(!self.states[output].is_empty());
        for (text, token, expected) in &self.states[output] {
            let difference = states.get(*text).get(*token) - Tensor::from_slice(expected);
            let error = difference.abs().max().double_value(&[]);
            assert!(error < 1e-4, "{output}, text {text}, token {token}: off by {error}");
            println!("{} {output}: off by {error:.1e}", self.model);
        }
    }
}

#[test]
#[ignore = "downloads a checkpoint"]
fn bert_matches_transformers() {
    let build =
        |path: &tch::nn::Path, shape: &BertConfig, tokens| Bert::new(path, shape, tokens, 0.1);
    let (expected_output, bert) =
        TransformersOutput::load(include_str!("../../../tests/reference/bert.json"), build);
    let [tokens, present, segments] = expected_output.inputs();
    let time = tokens.size()[1];
    let positions = Tensor::arange(time, (Kind::Int64, Device::Cpu)).expand_as(&tokens);
    let bias =
        crate::nn::layers::mask_bias(&present).view([-1, 1, 1, time]).repeat([1, 1, time, 1]);
    expected_output.assert_matches(
        "encoder",
        &bert.encode([&tokens, &positions, &segments], &bias, time, Evaluation),
    );
}

#[test]
#[ignore = "downloads a checkpoint"]
fn t5_matches_transformers() {
    let build = |path: &tch::nn::Path, shape: &T5Config, tokens| T5::new(path, shape, tokens, 0.1);
    let (expected_output, t5) =
        TransformersOutput::load(include_str!("../../../tests/reference/t5.json"), build);
    let [tokens, present, decoder_tokens] = expected_output.inputs();
    let encoded = t5.encode(&tokens, &present, Evaluation);
    expected_output.assert_matches("encoder", &encoded.states);
    expected_output.assert_matches("decoder", &t5.decode(&decoder_tokens, &encoded, Evaluation));
}
