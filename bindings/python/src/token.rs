//! Tokens, before and after their tag has matched.

use std::time::SystemTime;

use pyo3::prelude::*;
use subgrant::text::quote;

use crate::convert::{Keywords, Text};
use crate::error::Result;
use crate::{action, grant, json};

/// A token as its holder has it. Nothing that it says is fact until a verifier agrees.
#[pyclass(frozen, module = "subgrant")]
pub struct Token(pub subgrant::Token);

#[pymethods]
impl Token {
    #[new]
    fn new(text: Text) -> Result<Self> {
        Ok(Self(text.parse()?))
    }

    fn expose(&self) -> String {
        self.0.expose()
    }

    #[pyo3(signature = (*, agent, **terms))]
    fn delegate(&self, agent: Text, terms: Option<&Keywords<'_>>) -> Result<Self> {
        Ok(Self(self.0.delegate(grant::read(&agent, terms)?)?))
    }

    fn inspect<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        json::record(py, "Inspection", &self.0.inspect())
    }

    fn effective<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        json::record(py, "Caveats", &self.0.effective())
    }

    #[getter]
    fn id(&self) -> String {
        self.0.id().to_string()
    }

    #[getter]
    fn key_id(&self) -> String {
        self.0.key_id().to_string()
    }

    #[getter]
    fn subject(&self) -> &str {
        self.0.subject()
    }

    #[getter]
    fn agent(&self) -> &str {
        self.0.agent()
    }

    #[getter]
    fn depth(&self) -> usize {
        self.0.depth()
    }

    #[getter]
    fn bound(&self) -> bool {
        self.0.is_bound()
    }

    #[getter]
    fn expires(&self) -> SystemTime {
        self.0.expires().into()
    }

    fn __deepcopy__<'py>(this: Bound<'py, Self>, _memo: &Bound<'py, PyAny>) -> Bound<'py, Self> {
        this
    }

    fn __repr__(&self) -> String {
        describe("Token", &self.0)
    }
}

/// A token whose tag has matched. That allows nothing yet.
#[pyclass(frozen, module = "subgrant")]
pub struct Verified(pub subgrant::Verified);

#[pymethods]
impl Verified {
    #[getter]
    fn token(&self) -> Token {
        Token(self.0.token().clone())
    }

    #[pyo3(signature = (scope, **facts))]
    fn offers(&self, scope: Text, facts: Option<&Keywords<'_>>) -> Result<bool> {
        Ok(self.0.offers(&action::read(facts)?.action(&scope)))
    }

    fn __repr__(&self) -> String {
        describe("Verified", self.0.token())
    }
}

/// The `repr` of whatever holds a token.
pub fn describe(class: &str, token: &subgrant::Token) -> String {
    format!("<{class} of {}, hop {}>", quote(token.agent()), token.id())
}
