//! The runtime's calls, for JavaScript.

mod convert;

use cb_runtime::Stored;
use js_sys::Array;
use serde::Serialize;
use serde_wasm_bindgen::Serializer;
use wasm_bindgen::prelude::*;

use crate::convert::{bytes, row, thrown};

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = include_str!("types.d.ts");

/// A trained model.
#[wasm_bindgen]
pub struct Model(cb_runtime::Model);

#[wasm_bindgen]
impl Model {
    /// Reads what `cb export` wrote.
    #[wasm_bindgen(js_name = fromBytes)]
    pub fn from_bytes(
        #[wasm_bindgen(unchecked_param_type = "Uint8Array | ArrayBuffer")] file: &JsValue,
    ) -> Result<Model, JsValue> {
        cb_runtime::Model::from_bytes(&bytes(file, Stored::Model)?).map(Self).map_err(thrown)
    }

    /// A learner who has answered nothing.
    pub fn learner(&self) -> Learner {
        Learner(self.0.learner())
    }

    /// The learner that `save` gave these bytes for. It throws an error named `OtherModelError` if
    /// that was with another model.
    pub fn restore(
        &self,
        #[wasm_bindgen(unchecked_param_type = "Uint8Array | ArrayBuffer")] state: &JsValue,
    ) -> Result<Learner, JsValue> {
        self.0.restore(&bytes(state, Stored::State)?).map(Learner).map_err(thrown)
    }

    /// Its `model.kind`.
    #[wasm_bindgen(getter)]
    pub fn kind(&self) -> String {
        self.0.kind().into()
    }

    /// Whether it was trained on simulated data.
    #[wasm_bindgen(getter)]
    pub fn simulated(&self) -> bool {
        self.0.is_simulated()
    }
}

/// All that a model remembers of one learner.
#[wasm_bindgen]
pub struct Learner(cb_runtime::Learner);

#[wasm_bindgen]
impl Learner {
    /// Adds the learner's next answer. After an error, the state is as it was.
    pub fn observe(
        &mut self,
        #[wasm_bindgen(unchecked_param_type = "Row")] answer: &JsValue,
    ) -> Result<(), JsValue> {
        self.0.observe(&row(answer)?).map_err(thrown)
    }

    /// Scores each question as the learner's next one.
    #[wasm_bindgen(unchecked_return_type = "Prediction[]")]
    pub fn predict(
        &self,
        #[wasm_bindgen(unchecked_param_type = "readonly Row[]")] questions: &JsValue,
    ) -> Result<JsValue, JsValue> {
        let questions = questions
            .dyn_ref::<Array>()
            .ok_or_else(|| JsError::new("expected an array of rows"))?;
        let rows: Vec<_> = questions.iter().map(|it| row(&it)).collect::<Result<_, _>>()?;
        Ok(self.0.predict(&rows).map_err(thrown)?.serialize(&Serializer::json_compatible())?)
    }

    /// The state as bytes, for `Model.restore`.
    pub fn save(&self) -> Vec<u8> {
        self.0.save()
    }

    /// How many answers it has observed.
    #[wasm_bindgen(getter)]
    pub fn answers(&self) -> u32 {
        self.0.answers()
    }
}
