//! Predicts a whole split with a model of the runtime.

use cb_runtime::kinds::OnlineModel;

use crate::dataset::Prediction;
use crate::models::api::{ModelInput, Predictor, predictor};

/// For a model that reads no features, and predicts only whether an answer is right.
pub fn replay(model: impl OnlineModel) -> Box<dyn Predictor> {
    predictor(move |ModelInput { split, .. }| {
        let mut p_correct = Vec::with_capacity(split.rows());
        for history in split.histories() {
            let mut state = model.start();
            for (question, answer) in history.steps() {
                p_correct.push(model.predict(&state, &question.into()).p_correct);
                if let Some(answer) = answer {
                    model.observe(&mut state, &question.into(), answer);
                }
            }
        }
        Ok(Prediction::binary(p_correct))
    })
}
