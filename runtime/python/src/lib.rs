//! The runtime's calls, for Python.

mod convert;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::convert::{Prediction, raised, row};

/// A trained model.
#[pyclass(frozen, module = "cb_runtime")]
struct Model(cb_runtime::Model);

#[pymethods]
impl Model {
    /// Reads what `cb export` wrote.
    #[staticmethod]
    fn from_bytes(file: PyBackedBytes) -> PyResult<Self> {
        cb_runtime::Model::from_bytes(&file).map(Self).map_err(raised)
    }

    /// A learner who has answered nothing.
    fn learner(&self) -> Learner {
        Learner(self.0.learner())
    }

    /// The learner that `save` gave these bytes for. It raises `OtherModelError` if that was with
    /// another model.
    fn restore(&self, state: PyBackedBytes) -> PyResult<Learner> {
        self.0.restore(&state).map(Learner).map_err(raised)
    }

    /// Its `model.kind`.
    #[getter]
    fn kind(&self) -> &str {
        self.0.kind()
    }

    /// Whether it was trained on simulated data.
    #[getter]
    fn simulated(&self) -> bool {
        self.0.is_simulated()
    }
}

/// All that a model remembers of one learner.
#[pyclass(module = "cb_runtime")]
struct Learner(cb_runtime::Learner);

#[pymethods]
impl Learner {
    /// Adds the learner's next answer. After an error, the state is as it was.
    fn observe(&mut self, answer: &Bound<PyAny>) -> PyResult<()> {
        self.0.observe(&row(answer)?).map_err(raised)
    }

    /// Scores each question as the learner's next one.
    fn predict(&self, py: Python, questions: &Bound<PyAny>) -> PyResult<Vec<Prediction>> {
        let rows: Vec<_> = questions.try_iter()?.map(|it| row(&it?)).collect::<PyResult<_>>()?;
        let predictions = py.detach(|| self.0.predict(&rows)).map_err(raised)?;
        Ok(predictions.into_iter().map(Prediction::from).collect())
    }

    /// The state as bytes, for `Model.restore`.
    fn save(&self) -> Vec<u8> {
        self.0.save()
    }

    /// How many answers it has observed.
    #[getter]
    fn answers(&self) -> u32 {
        self.0.answers()
    }
}

/// Runs the knowledge-tracing models that `cb export` writes, one answer at a time.
#[pymodule(name = "cb_runtime")]
mod module {
    #[pymodule_export]
    use super::{Learner, Model};
    #[pymodule_export]
    use crate::convert::{Error, OtherModelError};
}
