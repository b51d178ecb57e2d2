//! Converts between JavaScript's values and the runtime's.

use cb_runtime::{Error, Row, Stored, Value};
use js_sys::{Array, ArrayBuffer, BigInt, Object, Reflect, Uint8Array};
use wasm_bindgen::prelude::*;

pub fn thrown(error: Error) -> JsValue {
    let thrown = js_sys::Error::new(&error.to_string());
    if error == Error::OtherModel {
        thrown.set_name("OtherModelError");
    }
    thrown.into()
}

pub fn bytes(source: &JsValue, stored: Stored) -> Result<Vec<u8>, JsValue> {
    let array = match source.dyn_ref::<Uint8Array>() {
        Some(array) => array.clone(),
        None if source.has_type::<ArrayBuffer>() => Uint8Array::new(source),
        None => return Err(JsError::new("expected a Uint8Array or an ArrayBuffer").into()),
    };
    let fits = array.length() as usize <= stored.max_bytes();
    fits.then(|| array.to_vec()).ok_or_else(|| thrown(Error::TooLarge(stored)))
}

/// It reads through `Reflect`, since an exception from a getter would otherwise leave the learner locked.
pub fn row(source: &JsValue) -> Result<Row, JsValue> {
    let object = Object::try_from(source).filter(|object| !object.is_array());
    let object =
        object.ok_or_else(|| JsError::new("a row is an object, with a key for each column"))?;
    let column = |name: JsValue| {
        Ok((name.as_string().unwrap_or_default(), value(&Reflect::get(object, &name)?)))
    };
    Object::keys(object).into_iter().map(column).collect()
}

fn value(source: &JsValue) -> Value {
    match scalar(source) {
        Value::Other if source.is_array() || ArrayBuffer::is_view(source) => {
            Value::List(Array::from(source).iter().map(|entry| scalar(&entry)).collect())
        }
        other => other,
    }
}

fn scalar(source: &JsValue) -> Value {
    let digits = || Some(String::from(source.dyn_ref::<BigInt>()?.to_string(10).ok()?));
    (source.as_f64().map(Value::from))
        .or_else(|| source.as_string().or_else(digits).map(Value::Text))
        .or_else(|| source.as_bool().map(Value::Flag))
        .unwrap_or_else(
            || if source.is_null_or_undefined() { Value::Missing } else { Value::Other },
        )
}
