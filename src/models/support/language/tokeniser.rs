//! Encodes a row and its history as a sequence of tokens.
//!
//! A text is the current question followed by the earlier ones, newest first:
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
use tch::{Device, Tensor};

use crate::dataset::{OptionId, Question, Split, Vocabulary};
use crate::error::require;
use crate::nn::Upload;

pub const PADDING: i64 = 0;
const START: i64 = 1;
const UNKNOWN: i64 = 2;
const CORRECT: i64 = 3;
const INCORRECT: i64 = 4;
const SPECIAL_TOKENS: [&str; 5] = ["[padding]", "[start]", "[unknown]", "[right]", "[wrong]"];

/// The file beside the weights that names every token.
pub const TOKENS_FILE: &str = "tokens.csv";

/// A batch of rows as tokens.
pub struct TokenBatch {
    /// [rows, time]
    pub tokens: Tensor,
    /// [rows, options]: each option's token, in the order shown.
    pub options: Tensor,
    /// [rows, options]: the position of each option in its text.
    pub option_positions: Tensor,
    /// [rows, options]: true for "None of the Above".
    pub is_nota: Tensor,
}

impl TokenBatch {
    /// The position of the current question's correct option.
    pub const KEY_POSITION: i64 = 2;
}

pub struct Tokeniser<'a> {
    split: &'a Split,
    history: usize,
    max_tokens: usize,
}

/// The vocabulary size: the special tokens, the concepts, and the options unless they are the concepts.
pub fn token_count(split: &Split) -> usize {
    let options = if split.layout.options_are_concepts { 0 } else { split.known.options };
    SPECIAL_TOKENS.len() + split.known.concepts + options
}

impl<'a> Tokeniser<'a> {
    /// A text holds up to `history` earlier questions, and up to `max_tokens` tokens.
    pub fn new(split: &'a Split, history: usize, max_tokens: usize) -> Result<Self> {
        let options = split.layout.width;
        require!(
            options + 2 <= max_tokens,
            "a question with {options} options does not fit in {max_tokens} tokens"
        );
        Ok(Self { split, history, max_tokens })
    }

    fn token(first: usize, id: u32, known: usize) -> i64 {
        if (id as usize) < known { first as i64 + i64::from(id) } else { UNKNOWN }
    }

    fn option(&self, option: OptionId) -> i64 {
        let known = self.split.known;
        Self::token(token_count(self.split) - known.options, option.0, known.options)
    }

    fn write_question(&self, question: &Question, text: &mut Vec<i64>) {
        text.push(Self::token(SPECIAL_TOKENS.len(), question.concept.0, self.split.known.concepts));
        text.push(self.option(question.options[question.key]));
        text.extend(question.distractors().map(|(_, option)| self.option(option)));
    }

    fn text(&self, row: usize) -> Vec<i64> {
        let mut text = vec![START];
        self.write_question(&self.split.question(row), &mut text);
        let first = self.split.history(self.split.learner_of(row)).rows.start;
        for earlier in (first..row).rev().take(self.history) {
            let (question, answer) = (self.split.question(earlier), self.split.answer(earlier));
            if text.len() + question.options.len() + 3 > self.max_tokens {
                break;
            }
            self.write_question(&question, &mut text);
            text.extend(answer.pick.map(|pick| self.option(question.options[pick])));
            text.push(if answer.correct { CORRECT } else { INCORRECT });
        }
        text
    }

    pub fn batch(&self, rows: &[usize], device: Device) -> TokenBatch {
        let padded = |mut lines: Vec<Vec<i64>>, width: usize| {
            lines.iter_mut().for_each(|line| line.resize(width, PADDING));
            Tensor::from_slice2(&lines).upload(device)
        };
        let for_options = |value: &dyn Fn(&Question, usize) -> i64| {
            let line = |question: Question| {
                (0..question.options.len()).map(|index| value(&question, index)).collect()
            };
            padded(
                rows.iter().map(|&row| line(self.split.question(row))).collect(),
                self.split.layout.width,
            )
        };
        let texts: Vec<Vec<i64>> = rows.iter().map(|&row| self.text(row)).collect();
        let time = texts.iter().map(Vec::len).max().unwrap_or(0);
        let rank = |key: usize, index: usize| {
            if index == key { 0 } else { index + usize::from(index < key) }
        };
        TokenBatch {
            tokens: padded(texts, time),
            options: for_options(&|question, index| self.option(question.options[index])),
            option_positions: for_options(&|question, index| {
                TokenBatch::KEY_POSITION + rank(question.key, index) as i64
            }),
            is_nota: for_options(&|question, index| {
                (Some(question.options[index]) == self.split.known.nota).into()
            })
            .eq(1),
        }
    }
}

/// The number of tokens in a saved model's vocabulary.
pub fn saved_token_count(folder: &Path) -> Result<usize> {
    let records = csv::Reader::from_path(folder.join(TOKENS_FILE))?.into_byte_records();
    Ok(records.count())
}

pub fn save_tokens(
    vocabulary: &Vocabulary,
    options_are_concepts: bool,
    folder: &Path,
) -> Result<()> {
    let special = SPECIAL_TOKENS.into_iter().map(|name| ("marker", name));
    let concepts = vocabulary.concepts.iter().map(|name| ("concept", name));
    let options =
        vocabulary.options.iter().filter(|_| !options_are_concepts).map(|name| ("option", name));
    let mut file = csv::Writer::from_path(folder.join(TOKENS_FILE))?;
    file.write_record(["token", "sort", "name"])?;
    for (token, (category, name)) in special.chain(concepts).chain(options).enumerate() {
        file.write_record([&token.to_string(), category, name])?;
    }
    Ok(file.flush()?)
}
