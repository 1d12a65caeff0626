//! An agent's token and keys in one place.

use pyo3::prelude::*;

use crate::convert::{Argument, Keywords, Text};
use crate::credential::Credential;
use crate::error::Result;
use crate::keys::AgentKey;
use crate::messages::Report;
use crate::token::{Token, describe};
use crate::{action, grant, json};

/// Holds a token, bearer or bound, and delegates, proves and reports with it.
#[pyclass(frozen, module = "subgrant")]
pub struct Holder(pub subgrant::Holder);

#[pymethods]
impl Holder {
    #[new]
    #[pyo3(signature = (token, *keys))]
    fn new(token: &Bound<'_, PyAny>, keys: Vec<PyRef<'_, AgentKey>>) -> Result<Self> {
        let token = Credential::read(token)?.text().parse()?;
        Ok(Self(subgrant::Holder::with_keys(token, keys.iter().map(|key| key.0.clone()))?))
    }

    #[getter]
    fn token(&self) -> Token {
        Token(self.0.token().clone())
    }

    fn agent_key(&self, name: Text) -> Result<AgentKey> {
        Ok(AgentKey(self.0.agent_key(&name)?))
    }

    #[pyo3(signature = (*, agent, **terms))]
    fn delegate(&self, agent: Text, terms: Option<&Keywords<'_>>) -> Result<Token> {
        Ok(Token(self.0.delegate(grant::read(&agent, terms)?)?))
    }

    #[pyo3(signature = (*, agent, **terms))]
    fn spawn(&self, agent: Text, terms: Option<&Keywords<'_>>) -> Result<Self> {
        Ok(Self(self.0.spawn(grant::read(&agent, terms)?)?))
    }

    #[pyo3(signature = (scope, *, audience = Text(""), **facts))]
    fn prove(&self, scope: Text, audience: Text, facts: Option<&Keywords<'_>>) -> Result<String> {
        Ok(self.0.prove(&audience, &action::read(facts)?.action(&scope))?)
    }

    #[pyo3(signature = (hop, *, audience = Text("")))]
    fn prove_revocation(&self, hop: Text, audience: Text) -> Result<String> {
        Ok(self.0.prove_revocation(&audience, &hop.parse()?)?)
    }

    #[pyo3(signature = (payload, *, task, receipts = None))]
    fn report(
        &self,
        payload: &Bound<'_, PyAny>,
        task: Text,
        receipts: Option<&Bound<'_, PyAny>>,
    ) -> Result<String> {
        let payload = json::read(Argument::new("payload", payload))?;
        let receipts =
            receipts.map(|list| Argument::new("receipts", list).strings()).transpose()?;
        let receipts: Vec<&str> = receipts.iter().flatten().map(String::as_str).collect();
        Ok(self.0.report(&task, &payload, &receipts)?)
    }

    #[pyo3(signature = (report, *, hop, task, shape = None))]
    fn verify_report(
        &self,
        py: Python<'_>,
        report: Text,
        hop: Text,
        task: Text,
        shape: Option<&Bound<'_, PyAny>>,
    ) -> Result<Report> {
        Report::new(py, self.0.verify_report(&report, &hop.parse()?, &task)?, shape)
    }

    fn __deepcopy__<'py>(this: Bound<'py, Self>, _memo: &Bound<'py, PyAny>) -> Bound<'py, Self> {
        this
    }

    fn __repr__(&self) -> String {
        describe("Holder", self.0.token())
    }
}
