//! A verifier's answer.

use pyo3::prelude::*;
use subgrant::{DecisionJson, Denial, HopId, Status};

use crate::error::Result;
use crate::json;

/// A verifier's answer. It is true only if the action may run.
#[pyclass(frozen, module = "subgrant")]
pub struct Decision(pub subgrant::Decision);

#[pymethods]
impl Decision {
    #[getter]
    fn allowed(&self) -> bool {
        self.0.is_ok()
    }

    #[getter]
    fn status(&self) -> &'static str {
        self.denial().map_or(Status::Allow, Denial::status).as_str()
    }

    #[getter]
    fn reason(&self) -> Option<&'static str> {
        self.denial().map(|denial| denial.reason().as_str())
    }

    #[getter]
    fn depth(&self) -> Option<usize> {
        self.0.as_ref().map_or_else(Denial::depth, |allowed| Some(allowed.depth()))
    }

    #[getter]
    fn hop(&self) -> Option<String> {
        self.view().hop.as_ref().map(HopId::to_string)
    }

    #[getter]
    fn agent(&self) -> Option<&str> {
        self.0.as_ref().map_or_else(Denial::agent, |allowed| Some(allowed.agent()))
    }

    #[getter]
    fn subject(&self) -> Option<&str> {
        self.0.as_ref().ok().map(subgrant::Allowed::subject)
    }

    #[getter]
    fn pending(&self) -> Option<String> {
        self.view().pending.map(|id| id.to_string())
    }

    #[getter]
    fn message(&self) -> String {
        self.view().message
    }

    fn to_dict<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        json::write(py, &self.view())
    }

    fn __bool__(&self) -> bool {
        self.allowed()
    }

    fn __str__(&self) -> String {
        self.message()
    }

    fn __repr__(&self) -> String {
        format!("<Decision: {}>", self.message())
    }
}

impl Decision {
    fn denial(&self) -> Option<&Denial> {
        self.0.as_ref().err()
    }

    fn view(&self) -> DecisionJson {
        (&self.0).into()
    }
}
