//! The interface of a kind that ships.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::frame::encode;
use crate::question::{Answer, Question};

/// A fitted model that follows a learner one answer at a time.
pub trait OnlineModel: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// What it remembers of one learner, apart from their features.
    type State: Serialize + DeserializeOwned + Send + Sync;

    /// What follows the kind's name in a file, for a kind that has several types of model.
    const VARIANT: &str = "";

    fn start(&self) -> Self::State;

    fn predict(&self, state: &Self::State, input: &Input) -> Forecast;

    fn observe(&self, _state: &mut Self::State, _input: &Input, _answer: Answer) {}

    /// Whether parameters that were read from a file can be used without a panic.
    fn is_valid(&self) -> bool {
        true
    }

    fn export(&self) -> Exported {
        Exported { variant: Self::VARIANT, bytes: encode(self, Vec::new()) }
    }
}

/// The parameters of an [`OnlineModel`], as they are stored.
pub struct Exported {
    pub(crate) variant: &'static str,
    pub(crate) bytes: Vec<u8>,
}

pub struct Input<'a> {
    pub question: Question<'a>,
    /// Unscaled, for a model that reads features.
    pub features: &'a [f32],
    /// [distractor, feature], for a model that reads them. Only `predict` gets them.
    pub option_features: &'a [f32],
}

impl<'a> From<Question<'a>> for Input<'a> {
    fn from(question: Question<'a>) -> Self {
        Self { question, features: &[], option_features: &[] }
    }
}

pub struct Forecast {
    pub p_correct: f32,
    pub p_options: Option<Vec<f32>>,
}

impl Forecast {
    pub(super) fn binary(p_correct: impl Into<f64>) -> Self {
        Self { p_correct: p_correct.into() as f32, p_options: None }
    }

    pub(super) fn choice(question: &Question, p_options: Vec<f32>) -> Self {
        let p_correct = p_options.get(question.key).copied().unwrap_or(f32::NAN);
        Self { p_correct, p_options: Some(p_options) }
    }
}
