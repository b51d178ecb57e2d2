//! Finds a kind by its name, and hides its types.

use std::sync::Arc;

use super::online::{Forecast, Input, OnlineModel};
use super::sparse::SparseModel;
use super::{best_lr, bkt, das3h, dkt, elo, ensemble, irt, logistic, mlp, pfa, tracer, trees};
use crate::error::{Error, Result};
use crate::frame::{Frame, encode};
use crate::question::Answer;
use crate::stored::Stored;

type Decoder = fn(&[u8]) -> Result<Arc<dyn AnyKind>>;

const KINDS: [(&str, Decoder); 13] = [
    ("best_lr", decode::<SparseModel<best_lr::PastCounts>>),
    ("bkt", decode::<bkt::Bkt>),
    ("das3h", decode::<SparseModel<das3h::PastTimes>>),
    ("dkt", decode::<dkt::Dkt>),
    ("elo", decode::<elo::Elo>),
    ("forest", decode::<trees::Trees>),
    ("irt", decode::<irt::Irt>),
    ("logistic", decode::<logistic::Logistic>),
    ("mlp", decode::<mlp::Mlp>),
    ("pfa", decode::<pfa::Pfa>),
    ("tracer", decode::<tracer::Tracer>),
    ("tracer+simple", decode::<ensemble::Ensemble>),
    ("xgboost", decode::<trees::Trees>),
];

/// Each `model.kind` that ships.
pub fn names() -> Vec<&'static str> {
    KINDS.iter().map(|&(name, _)| name).filter(|name| !name.contains('+')).collect()
}

pub(crate) fn load(kind: &str, parameters: &[u8]) -> Result<Arc<dyn AnyKind>> {
    let found = KINDS.iter().find(|(name, _)| *name == kind);
    found.ok_or(Error::Newer(Stored::Model))?.1(parameters)
}

fn decode<M: OnlineModel>(bytes: &[u8]) -> Result<Arc<dyn AnyKind>> {
    match Frame::MODEL.decode::<M>(bytes)? {
        (model, []) if model.is_valid() => Ok(Arc::new(model)),
        _ => Err(Error::Damaged(Stored::Model)),
    }
}

/// An [`OnlineModel`] of any type.
pub(crate) trait AnyKind: Send + Sync {
    fn start(self: Arc<Self>) -> Box<dyn AnyState>;

    fn restore(self: Arc<Self>, bytes: &[u8]) -> Result<Box<dyn AnyState>>;
}

/// Such a model, with one learner's state.
pub(crate) trait AnyState: Send + Sync {
    fn predict(&self, input: &Input) -> Forecast;

    fn observe(&mut self, input: &Input, answer: Answer);

    /// Appends the state to `bytes`.
    fn save(&self, bytes: Vec<u8>) -> Vec<u8>;
}

struct WithState<M: OnlineModel> {
    model: Arc<M>,
    state: M::State,
}

impl<M: OnlineModel> AnyKind for M {
    fn start(self: Arc<Self>) -> Box<dyn AnyState> {
        Box::new(WithState { state: OnlineModel::start(&*self), model: self })
    }

    fn restore(self: Arc<Self>, bytes: &[u8]) -> Result<Box<dyn AnyState>> {
        match Frame::STATE.decode(bytes)? {
            (state, []) => Ok(Box::new(WithState { state, model: self })),
            _ => Err(Error::Damaged(Stored::State)),
        }
    }
}

impl<M: OnlineModel> AnyState for WithState<M> {
    fn predict(&self, input: &Input) -> Forecast {
        self.model.predict(&self.state, input)
    }

    fn observe(&mut self, input: &Input, answer: Answer) {
        self.model.observe(&mut self.state, input, answer);
    }

    fn save(&self, bytes: Vec<u8>) -> Vec<u8> {
        encode(&self.state, bytes)
    }
}
