//! The public interface for models written in Rust, and its adapter to the inner one.

use anyhow::{Result, anyhow, ensure};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::dataset::{self, Prediction, Split, Vocabulary};
use crate::json;
use crate::models::{self, Fit, FitMethod, ModelInput, Needs, Saved};

/// A `model.kind` of your own. The implementing type holds the keys of the `model` section.
///
/// `cb` walks through each history, and shows a question's answer only after it has the forecast.
pub trait Model: Serialize + DeserializeOwned + JsonSchema + 'static {
    /// Its name in configs.
    const KIND: &'static str;

    /// What training yields. It is saved as JSON.
    type Fitted: Serialize + DeserializeOwned;

    /// What it remembers of one learner.
    type Memory: Default;

    /// Learns from the training learners.
    fn fit(&self, training: &Training) -> Result<Self::Fitted, Box<dyn std::error::Error>>;

    /// Forecasts the answer to a learner's next question.
    fn predict(&self, fitted: &Self::Fitted, memory: &Self::Memory, next: Question) -> Forecast;

    /// Takes in what the learner then answered.
    fn observe(&self, fitted: &Self::Fitted, memory: &mut Self::Memory, answer: Answer);
}

/// A [`Model`], ready for [`main_with`](crate::main_with).
pub struct Kind(pub(crate) models::ModelKind);

impl Kind {
    /// The kind that `M` defines.
    pub fn of<M: Model>() -> Self {
        Self(models::ModelKind::new::<Adapter<M>>(M::KIND, None))
    }
}

/// What a model may learn from.
pub struct Training<'a> {
    train: Named<'a>,
    val: Named<'a>,
    seed: u64,
}

impl Training<'_> {
    /// Each training learner's answers, oldest first.
    pub fn histories(&self) -> impl Iterator<Item = impl Iterator<Item = Answer<'_>>> {
        self.train.histories()
    }

    /// The same for the validation learners, to stop or to choose by.
    pub fn validation(&self) -> impl Iterator<Item = impl Iterator<Item = Answer<'_>>> {
        self.val.histories()
    }

    /// The seed for all that is random.
    pub fn seed(&self) -> u64 {
        self.seed
    }
}

struct Named<'a> {
    split: &'a Split,
    names: Vocabulary,
}

impl<'a> Named<'a> {
    fn of(data: &'a ModelInput) -> Result<Self> {
        Ok(Self { split: &data.split, names: data.naming.open()? })
    }

    fn histories(&self) -> impl Iterator<Item = impl Iterator<Item = Answer<'_>>> {
        self.split.histories().map(|history| answers(&history, &self.names))
    }
}

fn answers<'a>(
    history: &dataset::History<'a>,
    names: &'a Vocabulary,
) -> impl Iterator<Item = Answer<'a>> + use<'a> {
    history.iter().map(move |(asked, given)| Answer { question: Question { asked, names }, given })
}

/// All that is known before the answer.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    asked: dataset::Question<'a>,
    names: &'a Vocabulary,
}

impl<'a> Question<'a> {
    /// How many answers the learner gave before.
    pub fn position(&self) -> usize {
        self.asked.position as usize
    }

    /// The species or skill that it tests.
    pub fn concept(&self) -> &'a str {
        self.names.concepts.get(self.asked.concept.0 as usize)
    }

    /// The particular question or photo, if the data names it.
    pub fn item(&self) -> Option<&'a str> {
        Some(self.names.items.get(self.asked.item?.0 as usize))
    }

    /// The options shown; none in binary data.
    pub fn options(&self) -> Vec<&'a str> {
        self.names.options_of(&self.asked).collect()
    }

    /// The index of the right option; `None` in binary data.
    pub fn key(&self) -> Option<usize> {
        (!self.asked.options.is_empty()).then_some(self.asked.key)
    }

    /// When it was asked, if the data says: in seconds, where it gave dates.
    pub fn time(&self) -> Option<f64> {
        self.asked.time
    }
}

/// A question, and what the learner answered.
#[derive(Clone, Copy)]
pub struct Answer<'a> {
    question: Question<'a>,
    given: dataset::Answer,
}

impl<'a> Answer<'a> {
    /// What was asked.
    pub fn question(&self) -> Question<'a> {
        self.question
    }

    /// Whether the learner was right.
    pub fn correct(&self) -> bool {
        self.given.correct
    }

    /// The index of the option picked; `None` in binary data.
    pub fn pick(&self) -> Option<usize> {
        self.given.pick
    }
}

/// A model's probabilities for one question. All of a split's have to be of one sort.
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
struct Adapter<M>(M);

const FITTED: &str = "fitted.json";

impl<M: Model> models::Model for Adapter<M> {
    fn needs(&self) -> Needs {
        FitMethod::Program.into()
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let (train, val) = (Named::of(fit.train())?, Named::of(fit.val())?);
        let training = Training { train, val, seed: fit.trainer.seed };
        let fitted = self.0.fit(&training).map_err(|error| anyhow!("{error}"))?;
        json::write(&fit.folder().join(FITTED), &fitted)
    }

    fn predict(
        &self,
        saved: &Saved,
        ModelInput { split, naming, .. }: &ModelInput,
    ) -> Result<Prediction> {
        let (fitted, names) = (json::read(&saved.folder.join(FITTED))?, naming.open()?);
        let (mut p_correct, mut weights) = (Vec::new(), Vec::new());
        for history in split.histories() {
            let mut memory = M::Memory::default();
            for answer in answers(&history, &names) {
                match self.0.predict(&fitted, &memory, answer.question) {
                    Forecast::Correct(p) => p_correct.push(p),
                    Forecast::Options(given) => {
                        let (count, shown) = (given.len(), answer.question.asked.options.len());
                        ensure!(count == shown && shown > 0, "{count} weights for {shown} options");
                        weights.extend(given);
                    }
                }
                self.0.observe(&fitted, &mut memory, answer);
            }
        }
        if weights.is_empty() {
            return Ok(Prediction::binary(p_correct));
        }
        ensure!(p_correct.is_empty(), "the model mixes `Forecast::Correct` with `Options`");
        let mut weights = weights.into_iter();
        Ok(Prediction::from_weights(split, |_, row| {
            row.iter_mut().zip(&mut weights).for_each(|(cell, weight)| *cell = weight);
        }))
    }
}
