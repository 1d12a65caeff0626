//! The keyring, and the keys of agents and approvers.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pyo3::prelude::*;
use subgrant::text::quote;
use subgrant_host::{FollowedKeyring, KeyringFile};

use crate::convert::{Keywords, Text};
use crate::error::Result;
use crate::messages::Pending;
use crate::token::Token;
use crate::{grant, json};

/// The root keys. Issuers and verifiers hold them; agents never do.
#[pyclass(frozen, module = "subgrant")]
#[derive(Clone)]
pub struct Keyring {
    pub keys: subgrant::Keyring,
    saved: Option<Arc<FollowedKeyring>>,
}

#[pymethods]
impl Keyring {
    #[staticmethod]
    fn generate() -> Result<Self> {
        Ok(Self { keys: subgrant::Keyring::generate()?, saved: None })
    }

    #[staticmethod]
    fn from_json(text: Text) -> Result<Self> {
        Ok(Self { keys: subgrant::Keyring::from_json(&text.0)?, saved: None })
    }

    #[staticmethod]
    #[pyo3(signature = (path, *, create = false))]
    pub fn load(py: Python<'_>, path: PathBuf, create: bool) -> Result<Self> {
        let file = KeyringFile::at(std::path::absolute(path).map_err(PyErr::from)?);
        py.detach(|| {
            if create {
                file.load_or_create()?;
            }
            let followed = file.follow()?;
            Ok(Self { keys: followed.keyring().clone(), saved: Some(Arc::new(followed)) })
        })
    }

    fn expose_json(&self, py: Python<'_>) -> Result<String> {
        Ok(self.current(py)?.expose_json().to_string())
    }

    #[pyo3(signature = (*, subject, agent, **terms))]
    fn mint(
        &self,
        py: Python<'_>,
        subject: &str,
        agent: &str,
        terms: Option<&Keywords<'_>>,
    ) -> Result<Token> {
        Ok(Token(self.current(py)?.mint(subject, grant::read(agent, terms)?.for_root()?)?))
    }

    fn rotate(&self, py: Python<'_>) -> Result<String> {
        Ok(self.change(py, subgrant::Keyring::rotate)?.to_string())
    }

    fn retire(&self, py: Python<'_>, key_id: Text) -> Result<()> {
        self.change(py, |keys| keys.retire(key_id.0.parse()?))
    }

    fn keys<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        json::record(py, "KeyInfo", &self.current(py)?.list())
    }

    #[pyo3(signature = (name, *, key_id = None))]
    fn agent_key(&self, py: Python<'_>, name: &str, key_id: Option<Text>) -> Result<AgentKey> {
        let keys = self.current(py)?;
        Ok(AgentKey(match key_id {
            Some(id) => keys.agent_key_under(id.0.parse()?, name)?,
            None => keys.agent_key(name)?,
        }))
    }

    #[pyo3(signature = (name, *, key_id = None))]
    fn approver_key(
        &self,
        py: Python<'_>,
        name: &str,
        key_id: Option<Text>,
    ) -> Result<ApproverKey> {
        let keys = self.current(py)?;
        Ok(ApproverKey(match key_id {
            Some(id) => keys.approver_key_under(id.0.parse()?, name)?,
            None => keys.approver_key(name)?,
        }))
    }

    fn __repr__(&self) -> String {
        let ids: Vec<String> = self.keys.list().iter().map(|key| key.id.to_string()).collect();
        format!("<Keyring of {}>", ids.join(", "))
    }
}

impl Keyring {
    pub fn path(&self) -> Option<&Path> {
        self.saved.as_ref().map(|saved| saved.file().path())
    }

    /// Takes up a rotation or retirement that another process has saved.
    pub fn refresh(&self) -> Result<()> {
        if let Some(saved) = &self.saved {
            saved.refresh()?;
        }
        Ok(())
    }

    fn current(&self, py: Python<'_>) -> Result<&subgrant::Keyring> {
        if self.saved.is_some() {
            py.detach(|| self.refresh())?;
        }
        Ok(&self.keys)
    }

    fn change<T: Send>(
        &self,
        py: Python<'_>,
        change: impl FnOnce(&subgrant::Keyring) -> std::result::Result<T, subgrant::Error> + Send,
    ) -> Result<T> {
        let Some(saved) = &self.saved else { return Ok(change(&self.keys)?) };
        py.detach(|| Ok(saved.file().update(change)?))
    }
}

macro_rules! named_key {
    ($(#[$doc:meta])* $class:ident { $($methods:tt)* }) => {
        $(#[$doc])*
        #[pyclass(frozen, module = "subgrant")]
        pub struct $class(pub subgrant::$class);

        #[pymethods]
        impl $class {
            #[new]
            fn new(text: Text) -> Result<Self> {
                Ok(Self(text.0.parse()?))
            }

            fn expose(&self) -> String {
                self.0.expose()
            }

            #[getter]
            fn name(&self) -> &str {
                self.0.name()
            }

            #[getter]
            fn key_id(&self) -> String {
                self.0.key_id().to_string()
            }

            fn __repr__(&self) -> String {
                let class = stringify!($class);
                format!("<{class} of {} under {}>", quote(self.0.name()), self.0.key_id())
            }

            $($methods)*
        }
    };
}

named_key! {
    /// Makes a bound token usable by the agent that it names, and derives its workers' keys.
    AgentKey {
        fn derive(&self, name: &str) -> Result<Self> {
            Ok(Self(self.0.derive(name)?))
        }
    }
}

named_key! {
    /// Signs one person's approvals.
    ApproverKey {
        fn approve(&self, request: &Pending) -> Result<String> {
            Ok(self.0.approve(&request.0)?)
        }
    }
}
