//! The public interface for models written in Rust, and its adapter to the internal trait.

use anyhow::{Result, anyhow, ensure};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::dataset::{self, Prediction, Split, Vocabulary};
use crate::json;
use crate::models::{self, Fit, FitMethod, ModelInput, Needs, Predictor, Saved, predictor};

/// A `model.kind` of your own. The implementing type holds the keys of the `model` section.
///
/// `cb` goes through each history in order, and calls `observe` on an answer only after `predict`.
pub trait Model: Serialize + DeserializeOwned + JsonSchema + 'static {
    /// Its name in configs.
    const KIND: &'static str;

    /// The fitted parameters, which are saved as JSON.
    type Fitted: Serialize + DeserializeOwned;

    /// The state kept for one learner.
    type Memory: Default;

    /// Fits the model to the training learners.
    fn fit(&self, training: &Training) -> Result<Self::Fitted, Box<dyn std::error::Error>>;

    /// Forecasts the answer to a learner's next question.
    fn predict(&self, fitted: &Self::Fitted, memory: &Self::Memory, next: Question) -> Forecast;

    /// Updates the learner's state with their answer.
    fn observe(&self, fitted: &Self::Fitted, memory: &mut Self::Memory, answer: Answer);
}

/// A [`Model`], ready for [`main_with`](crate::main_with).
pub struct Kind(pub(crate) models::ModelKind);

impl Kind {
    /// The kind that `M` defines.
    pub fn of<M: Model>() -> Self {
        Self(models::ModelKind::new::<ModelAdapter<M>>(M::KIND, None))
    }
}

/// The training and validation data.
pub struct Training<'a> {
    train: NamedSplit<'a>,
    val: NamedSplit<'a>,
    seed: u64,
}

impl Training<'_> {
    /// Each training learner's answers, oldest first.
    pub fn histories(&self) -> impl Iterator<Item = impl Iterator<Item = Answer<'_>>> {
        self.train.histories()
    }

    /// Each validation learner's answers, for early stopping or model selection.
    pub fn validation(&self) -> impl Iterator<Item = impl Iterator<Item = Answer<'_>>> {
        self.val.histories()
    }

    /// The seed for all random choices.
    pub fn seed(&self) -> u64 {
        self.seed
    }
}

/// A split, with the names of its ids.
struct NamedSplit<'a> {
    split: &'a Split,
    names: Vocabulary,
}

impl<'a> NamedSplit<'a> {
    fn new(data: &'a ModelInput) -> Result<Self> {
        Ok(Self { split: &data.split, names: data.vocabulary.open()? })
    }

    fn histories(&self) -> impl Iterator<Item = impl Iterator<Item = Answer<'_>>> {
        self.split.histories().map(|history| self.answers(&history))
    }

    fn answers<'b>(
        &'b self,
        history: &dataset::History<'b>,
    ) -> impl Iterator<Item = Answer<'b>> + use<'b> {
        let (names, after_columns) = (&self.names, &self.split.layout.after);
        history.iter().map(move |(question, answer)| Answer {
            question: Question { inner: question, names },
            inner: answer,
            after_columns,
        })
    }
}

/// A question, without its answer.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    inner: dataset::Question<'a>,
    names: &'a Vocabulary,
}

impl<'a> Question<'a> {
    /// How many answers the learner gave before.
    pub fn position(&self) -> usize {
        self.inner.position as usize
    }

    /// The species or skill that it tests.
    pub fn concept(&self) -> &'a str {
        self.names.concepts.get(self.inner.concept.0 as usize)
    }

    /// The concepts that it tests, if `data.multi_concept` is `shared`; otherwise only
    /// [`concept`](Self::concept). Never empty.
    pub fn members(&self) -> Vec<&'a str> {
        self.names.members_of(&self.inner).collect()
    }

    /// The particular question or photo, if the data names it.
    pub fn item(&self) -> Option<&'a str> {
        Some(self.names.items.get(self.inner.item?.0 as usize))
    }

    /// The options shown; none in binary data.
    pub fn options(&self) -> Vec<&'a str> {
        self.names.options_of(&self.inner).collect()
    }

    /// The index of the right option; `None` in binary data.
    pub fn key(&self) -> Option<usize> {
        (!self.inner.options.is_empty()).then_some(self.inner.key)
    }

    /// When it was asked, if the data has times. Dates are converted to seconds.
    pub fn time(&self) -> Option<f64> {
        self.inner.time
    }
}

/// A question, and what the learner answered.
#[derive(Clone, Copy)]
pub struct Answer<'a> {
    question: Question<'a>,
    inner: dataset::Answer<'a>,
    after_columns: &'a [String],
}

impl<'a> Answer<'a> {
    /// What was asked.
    pub fn question(&self) -> Question<'a> {
        self.question
    }

    /// Whether the learner was right.
    pub fn correct(&self) -> bool {
        self.inner.correct
    }

    /// The index of the option picked; `None` in binary data.
    pub fn pick(&self) -> Option<usize> {
        self.inner.pick
    }

    /// The value of a column listed in `data.columns.after`; `None` if it is missing or not listed.
    pub fn after(&self, column: &str) -> Option<f32> {
        let index = self.after_columns.iter().position(|name| name == column)?;
        Some(self.inner.after[index]).filter(|value| !value.is_nan())
    }
}

/// A model's probabilities for one question. A model must use one variant for a whole split.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Forecast {
    /// The probability of a right answer.
    Correct(f32),
    /// A weight for each option shown, in proportion to its probability.
    Options(Vec<f32>),
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
struct ModelAdapter<M>(M);

const FITTED_FILE: &str = "fitted.json";

impl<M: Model> models::Model for ModelAdapter<M> {
    fn needs(&self) -> Needs {
        Needs { members: true, candidates: true, ..FitMethod::Program.into() }
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let (train, val) = (NamedSplit::new(fit.train())?, NamedSplit::new(fit.val())?);
        let training = Training { train, val, seed: fit.seed };
        let fitted = self.0.fit(&training).map_err(|error| anyhow!("{error}"))?;
        json::write(&fit.folder.join(FITTED_FILE), &fitted)
    }

    fn load(&self, saved: &Saved) -> Result<Box<dyn Predictor + '_>> {
        let fitted = json::read(&saved.folder.join(FITTED_FILE))?;
        Ok(predictor(move |data| self.predict(&fitted, data)))
    }
}

impl<M: Model> ModelAdapter<M> {
    fn predict(&self, fitted: &M::Fitted, data: &ModelInput) -> Result<Prediction> {
        let named = NamedSplit::new(data)?;
        let (mut p_correct, mut weights) = (Vec::new(), Vec::new());
        for history in data.split.histories() {
            let mut memory = M::Memory::default();
            for (row, answer) in history.rows.clone().zip(named.answers(&history)) {
                match self.0.predict(fitted, &memory, answer.question) {
                    Forecast::Correct(p) => p_correct.push(p),
                    Forecast::Options(forecast) => {
                        let (count, shown) = (forecast.len(), answer.question.inner.options.len());
                        ensure!(count == shown && shown > 0, "{count} weights for {shown} options");
                        weights.extend(forecast);
                    }
                }
                if !data.split.is_candidate(row) {
                    self.0.observe(fitted, &mut memory, answer);
                }
            }
        }
        if weights.is_empty() {
            return Ok(Prediction::binary(p_correct));
        }
        ensure!(p_correct.is_empty(), "the model mixes `Forecast::Correct` with `Options`");
        let mut weights = weights.into_iter();
        Ok(Prediction::from_weights(named.split, |_, row| {
            row.iter_mut().zip(&mut weights).for_each(|(cell, weight)| *cell = weight);
        }))
    }
}
