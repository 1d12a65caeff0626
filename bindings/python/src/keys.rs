//! The keyring, and the keys of agents and approvers.

use pyo3::prelude::*;
use subgrant::text::quote;
use subgrant_bindings::Keys;

use crate::convert::{File, Keywords, Text};
use crate::error::Result;
use crate::messages::Pending;
use crate::token::Token;
use crate::{grant, json};

/// The root keys. Issuers and verifiers hold them; agents never do.
#[pyclass(frozen, module = "subgrant")]
pub struct Keyring(pub Keys);

#[pymethods]
impl Keyring {
    #[staticmethod]
    fn generate() -> Result<Self> {
        Ok(Self(subgrant::Keyring::generate()?.into()))
    }

    #[staticmethod]
    fn from_json(text: Text) -> Result<Self> {
        Ok(Self(subgrant::Keyring::from_json(&text)?.into()))
    }

    #[staticmethod]
    #[pyo3(signature = (path, *, create = false))]
    pub fn load(py: Python<'_>, path: File, create: bool) -> Result<Self> {
        Ok(Self(py.detach(|| Keys::load(&path.0, create))?))
    }

    fn expose_json(&self, py: Python<'_>) -> Result<String> {
        Ok(self.current(py)?.expose_json().to_string())
    }

    #[pyo3(signature = (*, subject, agent, **terms))]
    fn mint(
        &self,
        py: Python<'_>,
        subject: Text,
        agent: Text,
        terms: Option<&Keywords<'_>>,
    ) -> Result<Token> {
        Ok(Token(self.current(py)?.mint(&subject, grant::read(&agent, terms)?.for_root()?)?))
    }

    fn rotate(&self, py: Python<'_>) -> Result<String> {
        Ok(py.detach(|| self.0.change(subgrant::Keyring::rotate))?.to_string())
    }

    fn retire(&self, py: Python<'_>, key_id: Text) -> Result<()> {
        Ok(py.detach(|| self.0.change(|keys| keys.retire(key_id.parse()?)))?)
    }

    fn keys<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        json::record(py, "KeyInfo", &self.current(py)?.list())
    }

    #[pyo3(signature = (name, *, key_id = None))]
    fn agent_key(&self, py: Python<'_>, name: Text, key_id: Option<Text>) -> Result<AgentKey> {
        let keys = self.current(py)?;
        Ok(AgentKey(match key_id {
            Some(id) => keys.agent_key_under(id.parse()?, &name)?,
            None => keys.agent_key(&name)?,
        }))
    }

    #[pyo3(signature = (name, *, key_id = None))]
    fn approver_key(
        &self,
        py: Python<'_>,
        name: Text,
        key_id: Option<Text>,
    ) -> Result<ApproverKey> {
        let keys = self.current(py)?;
        Ok(ApproverKey(match key_id {
            Some(id) => keys.approver_key_under(id.parse()?, &name)?,
            None => keys.approver_key(&name)?,
        }))
    }

    fn __repr__(&self) -> String {
        let keys = self.0.current().map(subgrant::Keyring::list).unwrap_or_default();
        let ids: Vec<String> = keys.iter().map(|key| key.id.to_string()).collect();
        format!("<Keyring of {}>", ids.join(", "))
    }
}

impl Keyring {
    pub fn current(&self, py: Python<'_>) -> Result<&subgrant::Keyring> {
        Ok(match self.0.path() {
            Some(_) => py.detach(|| self.0.current())?,
            None => self.0.current()?,
        })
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
                Ok(Self(text.parse()?))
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
        fn derive(&self, name: Text) -> Result<Self> {
            Ok(Self(self.0.derive(&name)?))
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
