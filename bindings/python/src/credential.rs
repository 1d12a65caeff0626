//! The forms in which Python hands over a token.

use std::borrow::Cow;

use pyo3::prelude::*;
use pyo3::types::PyString;
use subgrant::Action;

use crate::convert::Argument;
use crate::error::Result;
use crate::holder::Holder;
use crate::token::{Token, Verified};

pub enum Credential<'a> {
    Text(Cow<'a, str>),
    Token(&'a subgrant::Token),
    Verified(&'a subgrant::Verified),
    Holder(&'a subgrant::Holder),
}

impl<'a> Credential<'a> {
    pub fn read(value: &'a Bound<'_, PyAny>) -> Result<Self> {
        if let Ok(text) = value.cast::<PyString>() {
            // Text that is not Unicode is one more malformed token.
            Ok(Self::Text(text.to_string_lossy()))
        } else if let Ok(token) = value.cast::<Token>() {
            Ok(Self::Token(&token.get().0))
        } else if let Ok(verified) = value.cast::<Verified>() {
            Ok(Self::Verified(&verified.get().0))
        } else if let Ok(holder) = value.cast::<Holder>() {
            Ok(Self::Holder(&holder.get().0))
        } else {
            Err(Argument::new("token", value).is_not("a str, Token, Verified or Holder"))
        }
    }

    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => Cow::Borrowed(text),
            Self::Token(token) => token.expose().into(),
            Self::Verified(verified) => verified.token().expose().into(),
            Self::Holder(holder) => holder.token().expose().into(),
        }
    }

    /// The holder, if one was passed and its token needs proofs.
    pub fn bound_holder(&self) -> Option<&'a subgrant::Holder> {
        match self {
            Self::Holder(holder) if holder.token().is_bound() => Some(holder),
            _ => None,
        }
    }

    pub fn decide(
        &self,
        verifier: &subgrant::Verifier,
        action: &Action<'_>,
    ) -> Result<subgrant::Decision> {
        if let Some(holder) = self.bound_holder() {
            let proof = holder.prove(verifier.name(), action)?;
            return Ok(verifier.authorize(&self.text(), &action.clone().proof(&proof)));
        }
        Ok(match self {
            Self::Verified(verified) => verifier.check(verified, action),
            _ => verifier.authorize(&self.text(), action),
        })
    }
}
