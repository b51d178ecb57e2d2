//! Converts between JavaScript's values and the runtime's.

use cb_runtime::{Error, Row, Stored, Value};
use js_sys::{Array, ArrayBuffer, BigInt, Object, Uint8Array};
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

pub fn row(source: &JsValue) -> Result<Row, JsError> {
    let object = Object::try_from(source).filter(|object| !object.is_array());
    let object =
        object.ok_or_else(|| JsError::new("a row is an object, with a key for each column"))?;
    let names = Object::keys(object).into_iter().filter_map(|name| name.as_string());
    Ok(names.zip(Object::values(object).into_iter().map(|it| value(&it))).collect())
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
