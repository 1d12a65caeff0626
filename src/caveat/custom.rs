//! Caveats that only the application understands.

use std::fmt;
use std::str::FromStr;

use serde_json::Value;

use crate::text::{quote, serde_as_text};
use crate::{Error, json};

/// A named JSON value for a handler given to [`Verifier::custom`](crate::Verifier::custom).
/// It reads and prints as `NAME=JSON`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Custom {
    pub(crate) name: String,
    pub(crate) json: String,
}

impl Custom {
    /// A caveat for the handler called `name`.
    pub fn new(name: impl Into<String>, value: impl Into<Value>) -> Self {
        Self { name: name.into(), json: value.into().to_string() }
    }

    /// The handler's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The value, as JSON text.
    pub fn json(&self) -> &str {
        &self.json
    }
}

impl FromStr for Custom {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parts = text.split_once('=').filter(|(name, _)| !name.trim().is_empty());
        let (name, value) = parts.ok_or_else(|| {
            Error::invalid("custom caveat", format_args!("{} is not NAME=JSON", quote(text)))
        })?;
        Ok(Self::new(name.trim(), json::parse(value)?))
    }
}

impl fmt::Display for Custom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.name, self.json)
    }
}

serde_as_text!(Custom);
