//! What the two language models share: a row as tokens, and training on such texts.
//!
//! A text is the question asked and then the earlier ones, newest first:
//!
//! ```text
//! [start] concept right-option other-options...
//!         concept right-option other-options... pick [right] or [wrong]
//!         ...
//! ```
//!
//! With five options, that is 8 tokens for each earlier question.

use std::path::Path;

use anyhow::Result;
use tch::{Device, Tensor, nn};

use crate::config::{Count, Positive};
use crate::dataset::{OptionId, Prediction, Question, Split, Vocabulary};
use crate::error::require;
use crate::json;
use crate::models::api::{Fit, FitMethod, ModelInput, Needs, PredictionTarget, Saved};
use crate::nn::pretrained::{Architecture, initialise, read_config};
use crate::nn::{Phase, Train, batching, layers, load_weights};

pub const PADDING: i64 = 0;
const START: i64 = 1;
const UNKNOWN: i64 = 2;
const RIGHT: i64 = 3;
const WRONG: i64 = 4;
const MARKERS: [&str; 5] = ["[padding]", "[start]", "[unknown]", "[right]", "[wrong]"];

/// The file beside the weights that names every token.
pub const TOKENS: &str = "tokens.csv";
const SHAPE: &str = "shape.json";
/// The prefix of the variables that no checkpoint has.
pub const HEAD: &str = "head";

/// The settings of a language model.
pub trait Language {
    type Shape: Architecture;

    /// The most earlier questions in a text.
    fn history(&self) -> usize;

    /// The shape to start from random weights with, for texts of up to `length` tokens.
    fn shape(&self, length: usize) -> Self::Shape;

    fn reader(&self, path: &nn::Path, shape: &Self::Shape, tokens: usize) -> Box<dyn Reader>;
}

pub trait Reader {
    /// The most tokens in a text.
    fn capacity(&self) -> usize {
        usize::MAX
    }

    /// [rows, options]. Those of padding are ignored.
    fn logits(&self, texts: &Texts, phase: Phase) -> Tensor;
}

/// A batch of rows as tokens.
pub struct Texts {
    /// [rows, time]
    pub tokens: Tensor,
    /// [rows, options]: each option's token, in the order shown.
    pub options: Tensor,
    /// [rows, options]: where each option stands in its text.
    pub places: Tensor,
    /// [rows, options]: true for "None of the Above".
    pub is_nota: Tensor,
}

impl Texts {
    /// Where the right option of the question asked stands.
    pub const KEY_PLACE: i64 = 2;
}

struct Tokeniser<'a> {
    split: &'a Split,
    history: usize,
    capacity: usize,
}

/// The markers, the concepts, and the options unless they are the concepts.
fn token_count(split: &Split) -> usize {
    let options = if split.layout.options_are_concepts { 0 } else { split.known.options };
    MARKERS.len() + split.known.concepts + options
}

impl<'a> Tokeniser<'a> {
    fn new(split: &'a Split, model: &impl Language, reader: &dyn Reader) -> Result<Self> {
        let (options, capacity) = (split.layout.width, reader.capacity());
        require!(
            options + 2 <= capacity,
            "a question with {options} options does not fit in {capacity} tokens"
        );
        Ok(Self { split, history: model.history(), capacity })
    }

    fn token(first: usize, id: u32, known: usize) -> i64 {
        if (id as usize) < known { first as i64 + i64::from(id) } else { UNKNOWN }
    }

    fn option(&self, option: OptionId) -> i64 {
        let known = self.split.known;
        Self::token(token_count(self.split) - known.options, option.0, known.options)
    }

    fn write_question(&self, question: &Question, text: &mut Vec<i64>) {
        text.push(Self::token(MARKERS.len(), question.concept.0, self.split.known.concepts));
        text.push(self.option(question.options[question.key]));
        text.extend(question.distractors().map(|(_, option)| self.option(option)));
    }

    fn text(&self, row: usize) -> Vec<i64> {
        let mut text = vec![START];
        self.write_question(&self.split.question(row), &mut text);
        let first = self.split.history(self.split.learner_of(row)).rows.start;
        for earlier in (first..row).rev().take(self.history) {
            let (question, answer) = (self.split.question(earlier), self.split.answer(earlier));
            if text.len() + question.options.len() + 3 > self.capacity {
                break;
            }
            self.write_question(&question, &mut text);
            text.extend(answer.pick.map(|pick| self.option(question.options[pick])));
            text.push(if answer.correct { RIGHT } else { WRONG });
        }
        text
    }

    fn texts(&self, rows: &[usize], device: Device) -> Texts {
        let padded = |mut lines: Vec<Vec<i64>>, width: usize| {
            lines.iter_mut().for_each(|line| line.resize(width, PADDING));
            Tensor::from_slice2(&lines).to(device)
        };
        let for_options = |value: &dyn Fn(&Question, usize) -> i64| {
            let line = |question: Question| {
                (0..question.options.len()).map(|at| value(&question, at)).collect()
            };
            padded(
                rows.iter().map(|&row| line(self.split.question(row))).collect(),
                self.split.layout.width,
            )
        };
        let texts: Vec<Vec<i64>> = rows.iter().map(|&row| self.text(row)).collect();
        let time = texts.iter().map(Vec::len).max().unwrap_or(0);
        let rank = |key: usize, at: usize| if at == key { 0 } else { at + usize::from(at < key) };
        Texts {
            tokens: padded(texts, time),
            options: for_options(&|question, at| self.option(question.options[at])),
            places: for_options(&|question, at| Texts::KEY_PLACE + rank(question.key, at) as i64),
            is_nota: for_options(&|question, at| {
                (Some(question.options[at]) == self.split.known.nota).into()
            })
            .eq(1),
        }
    }

    fn logits(&self, reader: &dyn Reader, rows: &[usize], device: Device, phase: Phase) -> Tensor {
        let texts = self.texts(rows, device);
        reader.logits(&texts, phase).masked_fill(&texts.options.eq(PADDING), f64::NEG_INFINITY)
    }
}

fn save_tokens(vocabulary: &Vocabulary, options_are_concepts: bool, path: &Path) -> Result<()> {
    let markers = MARKERS.into_iter().map(|name| ("marker", name));
    let concepts = vocabulary.concepts.iter().map(|name| ("concept", name));
    let options =
        vocabulary.options.iter().filter(|_| !options_are_concepts).map(|name| ("option", name));
    let mut file = csv::Writer::from_path(path)?;
    file.write_record(["token", "sort", "name"])?;
    for (token, (sort, name)) in markers.chain(concepts).chain(options).enumerate() {
        file.write_record([&token.to_string(), sort, name])?;
    }
    Ok(file.flush()?)
}

pub fn needs() -> Needs {
    Needs { target: PredictionTarget::Choice, ..FitMethod::Network.into() }
}

pub fn training() -> Train {
    Train { epochs: Count(10), batch_size: Count(64), lr: Positive(1e-3), ..Train::default() }
}

pub fn fit<L: Language>(model: &L, fit: &Fit) -> Result<()> {
    let split = &fit.train().split;
    save_tokens(fit.vocabulary(), split.layout.options_are_concepts, &fit.folder().join(TOKENS))?;
    let shape = match &fit.checkpoint {
        Some(checkpoint) => read_config(checkpoint)?,
        None => model.shape((model.history() + 1) * (split.layout.width + 3)),
    };
    json::write(&fit.folder().join(SHAPE), &shape)?;
    let vars = fit.trainer.variables();
    let reader = model.reader(&vars.root(), &shape, token_count(split));
    if let Some(checkpoint) = &fit.checkpoint {
        initialise::<L::Shape>(checkpoint, &vars, HEAD)?;
    }

    let train = Tokeniser::new(split, model, &*reader)?;
    let val = Tokeniser::new(&fit.val().split, model, &*reader)?;
    fit.trainer.train(
        &vars,
        |phase, rng| {
            batching::rows(fit.data(phase).split.targets().collect(), fit.trainer.settings, rng)
        },
        |phase, rows| {
            let tokeniser = if phase.is_training() { &train } else { &val };
            let picks: Vec<i64> =
                rows.iter().map(|&row| tokeniser.split.columns.label[row].into()).collect();
            let logits = tokeniser.logits(&*reader, rows, vars.device(), phase);
            layers::choice_loss(&logits, &Tensor::from_slice(&picks).to(vars.device()))
        },
    )
}

pub fn predict<L: Language>(
    model: &L,
    saved: &Saved,
    ModelInput { split, .. }: &ModelInput,
) -> Result<Prediction> {
    let shape = json::read(&saved.folder.join(SHAPE))?;
    let (reader, device) = load_weights(saved.folder, saved.runtime, |path| {
        model.reader(path, &shape, token_count(split))
    })?;
    let (tokeniser, width) = (Tokeniser::new(split, model, &*reader)?, split.layout.width);
    let mut p_options = vec![0.0; split.rows() * width];
    for rows in split.targets().collect::<Vec<_>>().chunks(32) {
        let values = layers::to_vec(
            &tokeniser.logits(&*reader, rows, device, Phase::Evaluation).softmax(1, None),
        );
        for (row, values) in rows.iter().zip(values.chunks(width)) {
            p_options[row * width..][..width].copy_from_slice(values);
        }
    }
    Ok(Prediction::choice(split, p_options))
}
