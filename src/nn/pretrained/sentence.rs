//! A BERT sentence encoder, in the layout of sentence-transformers (Reimers and Gurevych, 2019).

use std::path::Path;

use anyhow::{Result, anyhow};
use serde::Deserialize;
use serde_json::{Map, Value};
use tch::nn::VarStore;
use tch::{Device, Tensor};
use tokenizers::{EncodeOptions, Override, Tokenizer, TruncationParams};

use super::bert::{Bert, BertConfig};
use super::checkpoint::Checkpoint;
use super::load::{self, Architecture, read_config};
use crate::error::{bad_input, require};
use crate::json;
use crate::nn::ops::to_vec;

const TOKENIZER: &str = "tokenizer.json";
const MODULES: &str = "modules.json";
const POOLING: &str = "1_Pooling/config.json";
const SETTINGS: &str = "sentence_bert_config.json";

#[derive(Default, Deserialize)]
struct Settings {
    max_seq_length: Option<usize>,
    #[serde(default)]
    do_lower_case: bool,
}

#[derive(Deserialize)]
struct Module {
    #[serde(rename = "type")]
    class: String,
}

#[derive(Clone, Copy)]
enum Pooling {
    Mean,
    FirstToken,
}

impl Pooling {
    fn read(file: &Path) -> Result<Self> {
        let config: Map<String, Value> = json::read(file)?;
        let flags = config.iter().filter(|(_, value)| **value == true);
        let mut modes =
            Vec::from_iter(flags.filter_map(|(key, _)| key.strip_prefix("pooling_mode_")));
        modes.extend(config.get("pooling_mode").and_then(Value::as_str));
        match modes[..] {
            ["mean" | "mean_tokens"] => Ok(Self::Mean),
            ["cls" | "cls_token"] => Ok(Self::FirstToken),
            _ => Err(bad_input!("it pools by {modes:?}, and not by the mean or the first token")),
        }
    }
}

pub struct SentenceEncoder {
    pub width: usize,
    tokenizer: Tokenizer,
    options: EncodeOptions,
    lower_case: bool,
    bert: Bert,
    pooling: Pooling,
}

// SAFETY: the tensors are never written after loading, and libtorch allows concurrent reads.
unsafe impl Sync for SentenceEncoder {}

impl SentenceEncoder {
    pub const FILES: [&str; 3] = [Checkpoint::FILES[0], Checkpoint::FILES[1], TOKENIZER];
    /// A plain BERT has none of these, and gives the mean over its tokens.
    pub const OPTIONAL_FILES: [&str; 3] = [MODULES, POOLING, SETTINGS];

    pub fn load<'a>(
        checkpoint: &Checkpoint,
        file: impl Fn(&str) -> Option<&'a Path>,
    ) -> Result<Self> {
        Self::read(checkpoint, file).map_err(|error| {
            bad_input!("`data.text_encoder` must be a BERT sentence encoder: {error:#}")
        })
    }

    fn read<'a>(checkpoint: &Checkpoint, file: impl Fn(&str) -> Option<&'a Path>) -> Result<Self> {
        let config: BertConfig = read_config(checkpoint)?;
        let settings: Settings = file(SETTINGS).map(json::read).transpose()?.unwrap_or_default();
        for Module { class } in file(MODULES).map_or(Ok(Vec::new()), json::read)? {
            let is_known =
                ["Transformer", "Pooling", "Normalize"].iter().any(|it| class.ends_with(it));
            require!(is_known, "it has a module of type `{class}`");
        }
        let tokenizer = tokenizers::from_file(file(TOKENIZER).expect("it is required"))
            .map_err(|error| anyhow!("cannot read {TOKENIZER}: {error}"))?;
        let positions = config.max_position_embeddings as usize;
        let length = settings.max_seq_length.unwrap_or(positions).min(positions);
        let mut options = EncodeOptions::default();
        (options.padding, options.truncation) =
            (Override::Off, TruncationParams::new(length).into());

        let tensors = load::read_tensors(checkpoint)?;
        let tokens = load::find(checkpoint, &tensors, BertConfig::TOKENS)?.size()[0] as usize;
        let mut vars = VarStore::new(Device::Cpu);
        let bert = Bert::new(&vars.root(), &config, tokens, 0.0);
        vars.freeze();
        for (name, mut variable) in vars.variables() {
            load::copy(checkpoint, &tensors, &name, &mut variable)?;
        }
        Ok(Self {
            width: config.hidden_size as usize,
            tokenizer,
            options,
            lower_case: settings.do_lower_case,
            bert,
            pooling: file(POOLING).map_or(Ok(Pooling::Mean), Pooling::read)?,
        })
    }

    /// A vector of length 1 for each text, computed on the calling thread alone.
    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        if texts.is_empty() {
            return Ok(Vec::new());
        }
        tch::set_num_threads(1);
        let tokenise = |&text: &&str| {
            let text = if self.lower_case { text.to_lowercase() } else { text.to_owned() };
            let encodings = self.tokenizer.encode(text.as_str(), &self.options).wait();
            let ids = encodings.map_err(|error| anyhow!("{error}"))?[0].ids().to_vec();
            require!(!ids.is_empty(), "the text {text:?} has no tokens");
            Ok(ids)
        };
        let ids: Vec<Vec<u32>> = texts.iter().map(tokenise).collect::<Result<_>>()?;
        let states = self.bert.encode_packed(&Vec::from_iter(ids.iter().map(Vec::as_slice)));
        let pool = |states: Tensor| {
            let vector = match self.pooling {
                Pooling::Mean => states.mean_dim(0, false, None),
                Pooling::FirstToken => states.get(0),
            };
            to_vec(&(&vector / vector.norm().clamp_min(1e-12)))
        };
        let lengths = Vec::from_iter(ids.iter().map(|ids| ids.len() as i64));
        Ok(states.split_with_sizes(lengths, 0).into_iter().map(pool).collect())
    }
}
