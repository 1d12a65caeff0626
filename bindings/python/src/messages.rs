//! Calls that wait for approval, and checked reports.

use std::time::SystemTime;

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use serde_json::Value;
use subgrant::ReportError;
use subgrant::text::{printable, quote};
use subgrant_bindings::Facts;

use crate::convert::{Argument, Keywords, Text, decimal, each_keyword};
use crate::credential::Credential;
use crate::error::{Error, Result, invalid};
use crate::{action, json};

/// One action that waits for its subject. An approval signs exactly what this shows.
#[pyclass(frozen, module = "subgrant")]
pub struct Pending(pub subgrant::Pending);

#[pymethods]
impl Pending {
    #[staticmethod]
    #[pyo3(signature = (token, scope, *, audience = Text(""), **facts))]
    fn of(
        token: &Bound<'_, PyAny>,
        scope: Text,
        audience: Text,
        facts: Option<&Keywords<'_>>,
    ) -> Result<Self> {
        let token = Credential::read(token)?.text().parse()?;
        Ok(Self(subgrant::Pending::of(&token, &audience, &action::read(facts)?.action(&scope))))
    }

    #[staticmethod]
    fn from_json(text: Text) -> Result<Self> {
        let pending = serde_json::from_value(subgrant::json::parse(&text)?);
        pending.map(Self).map_err(|error| invalid("request", printable(&error.to_string())))
    }

    fn to_json(&self) -> Result<String> {
        json::to_text(&self.0)
    }

    #[getter]
    fn id(&self) -> String {
        self.0.id.to_string()
    }

    #[getter]
    fn requested(&self) -> SystemTime {
        self.0.requested.into()
    }

    #[getter]
    fn subject(&self) -> &str {
        &self.0.subject
    }

    #[getter]
    fn key_id(&self) -> String {
        self.0.key_id.to_string()
    }

    #[getter]
    fn hop(&self) -> String {
        self.0.hop.to_string()
    }

    #[getter]
    fn chain<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        json::record(py, "Delegate", &self.0.chain)
    }

    #[getter]
    fn audience(&self) -> &str {
        &self.0.audience
    }

    #[getter]
    fn scope(&self) -> &str {
        &self.0.scope
    }

    #[getter]
    fn tool(&self) -> Option<&str> {
        self.0.tool.as_deref()
    }

    #[getter]
    fn tier(&self) -> Option<u8> {
        self.0.tier
    }

    #[getter]
    fn arguments<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        json::write(py, &self.0.arguments)
    }

    #[getter]
    fn paths(&self) -> Vec<String> {
        self.0.paths.clone()
    }

    #[getter]
    fn cost<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.0.cost.map(|cost| decimal(py)?.call1((cost.to_string(),))).transpose()
    }

    fn __repr__(&self) -> String {
        format!("<Pending {}: {}>", self.0.id, quote(&self.0.scope))
    }
}

/// A report that the expected hop signed for the expected &task, and its payload for Python.
#[pyclass(frozen, module = "subgrant")]
pub struct Report(subgrant::Report<Value>, Py<PyAny>);

impl Report {
    pub fn new(
        py: Python<'_>,
        mut report: subgrant::Report<Value>,
        shape: Option<&Bound<'_, PyAny>>,
    ) -> Result<Self> {
        let mut payload = json::write(py, &report.payload.take())?;
        if let Some(shape) = shape {
            let shape = Argument::new("shape", shape).callable()?;
            payload = shape.into_bound(py).call1((payload,)).map_err(|cause| misfit(py, cause))?;
        }
        Ok(Self(report, payload.unbind()))
    }
}

/// The message repeats none of the worker's words, which the lead has not agreed to read.
fn misfit(py: Python<'_>, cause: PyErr) -> PyErr {
    if !cause.is_instance_of::<PyException>(py) {
        return cause;
    }
    let error = PyErr::from(Error::Report(ReportError::Shape("`shape` refused it".into())));
    error.set_cause(py, Some(cause));
    error
}

#[pymethods]
impl Report {
    #[getter]
    fn hop(&self) -> String {
        self.0.hop.to_string()
    }

    #[getter]
    fn agent(&self) -> &str {
        &self.0.agent
    }

    #[getter]
    fn bound(&self) -> bool {
        self.0.bound
    }

    #[getter]
    fn task(&self) -> &str {
        &self.0.task
    }

    #[getter]
    fn payload(&self) -> &Py<PyAny> {
        &self.1
    }

    #[getter]
    fn receipts<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        json::record(py, "Receipt", &self.0.receipts)
    }

    #[pyo3(signature = (scope, **claim))]
    fn confirm<'py>(
        &self,
        py: Python<'py>,
        scope: Text,
        claim: Option<&Keywords<'_>>,
    ) -> Result<Bound<'py, PyAny>> {
        // `result=None` claims a null, which is not the same as claiming nothing.
        let (mut facts, mut result) = (Facts::default(), None);
        each_keyword(claim, |part| match part.name {
            "result" => json::read(part).map(|value| result = Some(value)),
            _ => action::read_fact(part, &mut facts),
        })?;
        json::record(py, "Receipt", self.0.confirm(&facts.action(&scope), result.as_ref())?)
    }

    fn __repr__(&self) -> String {
        format!("<Report of {} on {}>", quote(&self.0.agent), quote(&self.0.task))
    }
}
