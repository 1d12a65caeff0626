//! The stores, and what an operator does with one. Every operation releases the interpreter.

use std::sync::Arc;

use pyo3::prelude::*;
use subgrant::store::{Agent, Answer};
use subgrant::{MemoryStore, Timestamp};
use subgrant_store::SqliteStore;

use crate::convert::{Argument, File, Text, module};
use crate::error::Result;
use crate::json;
use crate::keys::ApproverKey;
use crate::messages::Pending;

/// What verifiers share: revocations, agents, counters, used nonces and pending approvals.
#[pyclass(frozen, module = "subgrant")]
pub struct Store(pub Arc<dyn subgrant::Store>);

#[pymethods]
impl Store {
    #[staticmethod]
    fn memory() -> Self {
        Self(Arc::new(MemoryStore::new()))
    }

    #[staticmethod]
    fn sqlite(py: Python<'_>, path: File) -> Result<Self> {
        Ok(Self(Arc::new(py.detach(|| SqliteStore::open(path.0))?)))
    }

    #[staticmethod]
    fn open(py: Python<'_>, url: Text) -> Result<Self> {
        Ok(Self(py.detach(|| subgrant_store::open(&url))?))
    }

    #[getter]
    fn aio<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        module!(this.py(), "subgrant._aio")?.call_method1("AsyncStore", (this,))
    }

    #[getter]
    fn _may_block(&self) -> bool {
        self.0.may_block()
    }

    fn revoke(&self, py: Python<'_>, hop: Text) -> Result<()> {
        let hop = hop.parse()?;
        Ok(py.detach(|| self.0.revoke(&hop))?)
    }

    #[pyo3(signature = (subject, *, before = None))]
    fn revoke_subject(
        &self,
        py: Python<'_>,
        subject: Text,
        before: Option<&Bound<'_, PyAny>>,
    ) -> Result<()> {
        let before = before.map(|time| Argument::new("before", time).instant()).transpose()?;
        Ok(py.detach(|| self.0.revoke_subject(&subject, before.unwrap_or_else(Timestamp::now)))?)
    }

    #[pyo3(signature = (agent, *, tier = None, scopes = None))]
    fn register(
        &self,
        py: Python<'_>,
        agent: Text,
        tier: Option<&Bound<'_, PyAny>>,
        scopes: Option<&Bound<'_, PyAny>>,
    ) -> Result<()> {
        let mut agent = Agent::new(&agent)?;
        if let Some(tier) = tier {
            agent = agent.tier(Argument::new("tier", tier).count()?);
        }
        if let Some(scopes) = scopes {
            agent = agent.scopes(Argument::new("scopes", scopes).strings()?)?;
        }
        Ok(py.detach(|| self.0.register(&agent))?)
    }

    fn suspend(&self, py: Python<'_>, agent: Text) -> Result<()> {
        py.detach(|| Ok(self.0.set_suspended(&Agent::new(&agent)?, true)?))
    }

    fn resume(&self, py: Python<'_>, agent: Text) -> Result<()> {
        py.detach(|| Ok(self.0.set_suspended(&Agent::new(&agent)?, false)?))
    }

    fn agents<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        json::record(py, "Agent", &py.detach(|| self.0.agents())?)
    }

    fn pending(&self, py: Python<'_>) -> Result<Vec<Pending>> {
        Ok(py.detach(|| self.0.pending())?.into_iter().map(Pending).collect())
    }

    fn approve(&self, py: Python<'_>, request: &Pending, key: &ApproverKey) -> Result<bool> {
        let answer = Answer::Accept(key.0.approve(&request.0)?);
        Ok(py.detach(|| self.0.answer(&request.0, &answer))?)
    }

    fn reject(&self, py: Python<'_>, request: &Pending) -> Result<bool> {
        Ok(py.detach(|| self.0.answer(&request.0, &Answer::Reject))?)
    }
}
