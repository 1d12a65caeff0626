//! Tokens and their holders.

use napi::Result;
use napi_derive::napi;
use serde_json::json;
use subgrant::Token;

use crate::action::with_action;
use crate::convert::data;
use crate::failure::{Fallible, attempt};
use crate::frame::Frame;
use crate::keys::AgentKey;
use crate::report::Report;
use crate::store::Pending;
use crate::terms::grant;

/// Reading a token's text again is quicker than making a handle for it, and needs no finalizer.
fn with_token<T>(text: &str, then: impl FnOnce(Token) -> Fallible<T>) -> Result<T> {
    attempt(|| then(text.parse()?))
}

#[napi]
pub fn parse_token(text: String) -> Result<String> {
    with_token(&text, |token| Ok(token.expose()))
}

#[napi]
pub fn describe_token(text: String) -> Result<String> {
    with_token(&text, |token| {
        Ok(data(&json!({
            "id": token.id(),
            "keyId": token.key_id(),
            "subject": token.subject(),
            "agent": token.agent(),
            "depth": token.depth(),
            "bound": token.is_bound(),
            "expires": token.expires(),
        })))
    })
}

#[napi]
pub fn inspect_token(text: String) -> Result<String> {
    with_token(&text, |token| Ok(data(&token.inspect())))
}

#[napi]
pub fn effective_grant(text: String) -> Result<String> {
    with_token(&text, |token| Ok(data(&token.effective())))
}

#[napi]
pub fn delegate(text: String, terms: &[u8]) -> Result<String> {
    with_token(&text, |token| Ok(token.delegate(grant(terms)?)?.expose()))
}

#[napi]
pub fn pending_of(call: &[u8], audience: String) -> Result<Pending> {
    Ok(with_action(call, |token, action| {
        Ok(Pending { request: subgrant::Pending::of(&token.parse()?, &audience, action) })
    })?)
}

#[napi]
pub struct Holder {
    pub(crate) holder: subgrant::Holder,
}

#[napi]
impl Holder {
    #[napi(factory)]
    pub fn with_keys(token: String, keys: Vec<String>) -> Result<Self> {
        with_token(&token, |token| {
            let keys: std::result::Result<Vec<_>, _> = keys.iter().map(|key| key.parse()).collect();
            Ok(Self { holder: subgrant::Holder::with_keys(token, keys?)? })
        })
    }

    #[napi]
    pub fn token(&self) -> String {
        self.holder.token().expose()
    }

    #[napi]
    pub fn agent_key(&self, name: String) -> Result<AgentKey> {
        attempt(|| Ok(self.holder.agent_key(&name)?.into()))
    }

    #[napi]
    pub fn delegate(&self, terms: &[u8]) -> Result<String> {
        attempt(|| Ok(self.holder.delegate(grant(terms)?)?.expose()))
    }

    #[napi]
    pub fn spawn(&self, terms: &[u8]) -> Result<Holder> {
        attempt(|| Ok(Self { holder: self.holder.spawn(grant(terms)?)? }))
    }

    #[napi]
    pub fn prove(&self, audience: String, action: &[u8]) -> Result<String> {
        Ok(with_action(action, |_, action| Ok(self.holder.prove(&audience, action)?))?)
    }

    #[napi]
    pub fn prove_revocation(&self, audience: String, hop: String) -> Result<String> {
        attempt(|| Ok(self.holder.prove_revocation(&audience, &hop.parse()?)?))
    }

    #[napi]
    pub fn report(&self, task: String, payload: &[u8], receipts: Vec<String>) -> Result<String> {
        let receipts: Vec<&str> = receipts.iter().map(String::as_str).collect();
        attempt(|| Ok(self.holder.report(&task, &Frame(payload).value()?, &receipts)?))
    }

    #[napi]
    pub fn verify_report(&self, text: String, hop: String, task: String) -> Result<Report> {
        attempt(|| Ok(Report { report: self.holder.verify_report(&text, &hop.parse()?, &task)? }))
    }
}
