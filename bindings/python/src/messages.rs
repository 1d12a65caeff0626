//! Calls that wait for approval, and checked reports.

use std::time::SystemTime;

use pyo3::prelude::*;
use serde_json::Value;
use subgrant::text::{printable, quote};

use crate::action::Facts;
use crate::convert::{Keywords, Text, decimal, each_keyword};
use crate::credential::Credential;
use crate::error::{Result, invalid};
use crate::json;

/// One action that waits for its subject. An approval signs exactly what this shows.
#[pyclass(frozen, module = "subgrant")]
pub struct Pending(pub subgrant::Pending);

#[pymethods]
impl Pending {
    #[staticmethod]
    #[pyo3(signature = (token, scope, *, audience = "", **facts))]
    fn of(
        token: &Bound<'_, PyAny>,
        scope: &str,
        audience: &str,
        facts: Option<&Keywords<'_>>,
    ) -> Result<Self> {
        let token = Credential::read(token)?.text().parse()?;
        Ok(Self(subgrant::Pending::of(&token, audience, &Facts::read(facts)?.action(scope))))
    }

    #[staticmethod]
    fn from_json(text: Text) -> Result<Self> {
        let pending = serde_json::from_value(subgrant::json::parse(&text.0)?);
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

/// A report that the expected hop signed for the expected task.
#[pyclass(frozen, module = "subgrant")]
pub struct Report(pub subgrant::Report<Value>);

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
    fn payload<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        json::write(py, &self.0.payload)
    }

    #[getter]
    fn receipts<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        json::record(py, "Receipt", &self.0.receipts)
    }

    #[pyo3(signature = (scope, **claim))]
    fn confirm<'py>(
        &self,
        py: Python<'py>,
        scope: &str,
        claim: Option<&Keywords<'_>>,
    ) -> Result<Bound<'py, PyAny>> {
        // `result=None` claims a null, which is not the same as claiming nothing.
        let (mut facts, mut result) = (Facts::default(), None);
        each_keyword(claim, |part| match part.name {
            "result" => json::read(part).map(|value| result = Some(value)),
            _ => facts.set(part),
        })?;
        json::record(py, "Receipt", self.0.confirm(&facts.action(scope), result.as_ref())?)
    }

    fn __repr__(&self) -> String {
        format!("<Report of {} on {}>", quote(&self.0.agent), quote(&self.0.task))
    }
}
