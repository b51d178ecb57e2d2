//! One learner's state under a model.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::featurizer::{FeatureMemory, FeatureValues};
use crate::frame::{Frame, encode};
use crate::kinds::{AnyState, Forecast, Input};
use crate::loaded::Loaded;
use crate::reading::{Progress, ReadRow, Reader};
use crate::row::Row;

/// What a model expects of a learner's next answer.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Prediction {
    /// The probability of a right answer.
    pub p_correct: f32,
    /// The probability of each option, in the order shown, if the model predicts which is picked.
    pub p_options: Option<Vec<f32>>,
    /// Whether training never saw the concept, or one of the concepts.
    pub unseen_concept: bool,
    /// Whether training had items, and this question has none of them.
    pub unseen_item: bool,
}

/// All that a model remembers of one learner.
pub struct Learner {
    model: Arc<Loaded>,
    memory: Memory,
    state: Box<dyn AnyState>,
}

/// The part that is the same for every kind.
#[derive(Default, Serialize, Deserialize)]
struct Memory {
    progress: Progress,
    features: FeatureMemory,
}

impl Learner {
    pub(crate) fn new(model: Arc<Loaded>) -> Self {
        Self { memory: Memory::default(), state: model.kind.clone().start(), model }
    }

    pub(crate) fn restore(model: Arc<Loaded>, bytes: &[u8]) -> Result<Self> {
        let (id, rest): (u32, _) = Frame::STATE.decode(Frame::STATE.open(bytes)?.0)?;
        if id != model.id {
            return Err(Error::OtherModel);
        }
        let (memory, rest) = Frame::STATE.decode(rest)?;
        Ok(Self { memory, state: model.kind.clone().restore(rest)?, model })
    }

    /// The state as bytes, for [`Model::restore`](crate::Model::restore).
    pub fn save(&self) -> Vec<u8> {
        let head = encode(&(self.model.id, &self.memory), Vec::new());
        Frame::STATE.seal(&self.state.save(head))
    }

    /// How many answers it has observed.
    pub fn answers(&self) -> u32 {
        self.memory.progress.position
    }

    /// Adds the learner's next answer. After an error, the state is as it was.
    pub fn observe(&mut self, answer: &Row) -> Result<()> {
        let Self { model, memory, state } = self;
        let (read, outcome) = Reader(&model.schema).answer(answer, &memory.progress)?;
        let (question, answer) = (read.question(), outcome.answer());
        let features = model.features.as_ref();
        let features = features.map(|it| it.observe(&mut memory.features, &read, answer));
        let features = features.as_deref().unwrap_or_default();
        state.observe(&Input { features, ..question.into() }, answer);
        memory.progress.advance(read);
        Ok(())
    }

    /// Scores each question as the learner's next one, whatever the others are.
    pub fn predict(&self, questions: &[Row]) -> Result<Vec<Prediction>> {
        let predict = |(index, row)| self.predict_one(row).map_err(|error| error.at(index));
        questions.iter().enumerate().map(predict).collect()
    }

    /// Scores one question as the learner's next.
    pub fn predict_one(&self, question: &Row) -> Result<Prediction> {
        let read = &Reader(&self.model.schema).question(question, &self.memory.progress)?;
        let features = self.model.features.as_ref();
        let FeatureValues { row, options } =
            features.map(|it| it.compute(&self.memory.features, read)).unwrap_or_default();
        let input = Input { question: read.question(), features: &row, option_features: &options };
        let Forecast { p_correct, p_options } = self.state.predict(&input);
        if !p_options.iter().flatten().chain([&p_correct]).all(|p| (0.0..=1.0).contains(p)) {
            return Err(Error::NoProbability);
        }
        let &ReadRow { unseen_concept, unseen_item, .. } = read;
        Ok(Prediction { p_correct, p_options, unseen_concept, unseen_item })
    }
}

impl fmt::Debug for Learner {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Learner").field("answers", &self.answers()).finish_non_exhaustive()
    }
}
