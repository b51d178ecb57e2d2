//! Converts between Python's values and the runtime's.

use cb_runtime::{Row, Value};
use pyo3::create_exception;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyFloat, PyString};

create_exception!(cb_runtime, Error, PyValueError, "A model, a state or a row was refused.");
create_exception!(cb_runtime, OtherModelError, Error, "The state was saved by another model.");

pub fn raised(error: cb_runtime::Error) -> PyErr {
    match error {
        cb_runtime::Error::OtherModel => OtherModelError::new_err(error.to_string()),
        _ => Error::new_err(error.to_string()),
    }
}

/// It becomes a `dict`.
#[derive(IntoPyObject)]
pub struct Prediction {
    p_correct: f32,
    p_options: Option<Vec<f32>>,
    unseen_concept: bool,
    unseen_item: bool,
}

impl From<cb_runtime::Prediction> for Prediction {
    fn from(prediction: cb_runtime::Prediction) -> Self {
        let cb_runtime::Prediction { p_correct, p_options, unseen_concept, unseen_item, .. } =
            prediction;
        Self { p_correct, p_options, unseen_concept, unseen_item }
    }
}

/// A `dict`, or anything else with `items()`, such as a row of a data frame.
pub fn row(source: &Bound<PyAny>) -> PyResult<Row> {
    let not_a_row = |_| PyTypeError::new_err("a row is a dict, and questions are a list of rows");
    let column = |item: PyResult<Bound<PyAny>>| {
        let (name, cell): (Bound<PyAny>, Bound<PyAny>) = item?.extract()?;
        Ok((name.to_string(), value(&cell)?))
    };
    source.call_method0("items").map_err(not_a_row)?.try_iter()?.map(column).collect()
}

fn value(source: &Bound<PyAny>) -> PyResult<Value> {
    let is_text = source.is_instance_of::<PyString>() || source.is_instance_of::<PyBytes>();
    if is_text
        || source.is_instance_of::<PyDict>()
        || !source.hasattr("__len__")?
        || source.len().is_err()
    {
        return Ok(scalar(source));
    }
    source.try_iter()?.map(|entry| Ok(scalar(&entry?))).collect::<PyResult<_>>().map(Value::List)
}

/// NumPy's numbers convert as Python's own do.
fn scalar(source: &Bound<PyAny>) -> Value {
    if let Ok(number) = source.cast::<PyFloat>() {
        return number.value().into();
    }
    let is_missing = || source.is_none() || source.get_type().name().is_ok_and(|it| it == "NAType");
    (source.cast::<PyString>().ok().map(|text| Value::Text(text.to_string())))
        .or_else(|| source.extract().ok().map(Value::Flag))
        .or_else(|| source.extract::<i128>().ok().map(Value::from))
        .or_else(|| source.extract::<f64>().ok().map(Value::from))
        .unwrap_or_else(|| if is_missing() { Value::Missing } else { Value::Other })
}
