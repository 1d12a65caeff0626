//! An operator's record of an agent. It only ever restricts.

use serde::{Deserialize, Serialize};

use crate::caveat::scope;
use crate::wire::Malformed;
use crate::{Error, name};

/// Limits that apply at every hop which names this agent or one below it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Agent {
    /// Its name.
    pub name: String,
    /// The highest tier that it may use.
    pub tier: Option<u8>,
    /// The scopes that it may use.
    pub scopes: Option<Vec<String>>,
    /// False if it is known only because it is suspended.
    pub registered: bool,
    /// Whether all its calls are denied.
    pub suspended: bool,
}

impl Agent {
    /// The agent with this name, with no limits.
    ///
    /// # Errors
    /// If no hop could have that name.
    pub fn new(name: &str) -> Result<Self, Error> {
        let name = name::check_agent(name)
            .map_err(|Malformed(why)| Error::invalid("agent", why))?
            .to_owned();
        Ok(Self { name, tier: None, scopes: None, registered: true, suspended: false })
    }

    /// Limits its tier.
    #[must_use]
    pub fn tier(self, tier: u8) -> Self {
        Self { tier: Some(tier), ..self }
    }

    /// Limits its scopes.
    ///
    /// # Errors
    /// If one is not a scope or a pattern of scopes.
    pub fn scopes(self, scopes: impl IntoIterator<Item: Into<String>>) -> Result<Self, Error> {
        let scopes: Vec<String> = scopes.into_iter().map(Into::into).collect();
        scopes.iter().try_for_each(|pattern| scope::check(pattern))?;
        Ok(Self { scopes: Some(scopes), ..self })
    }
}
