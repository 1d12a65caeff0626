//! Tokens and their holders.

use napi::Result;
use napi_derive::napi;
use serde_json::json;

use crate::action::with_action;
use crate::convert::data;
use crate::failure::attempt;
use crate::frame::Frame;
use crate::keys::AgentKey;
use crate::report::Report;
use crate::store::Pending;
use crate::terms::grant;

#[napi]
pub struct Token {
    token: subgrant::Token,
}

#[napi]
impl Token {
    #[napi(factory)]
    pub fn parse(text: String) -> Result<Self> {
        attempt(|| Ok(Self { token: text.parse()? }))
    }

    #[napi]
    pub fn expose(&self) -> String {
        self.token.expose()
    }

    #[napi]
    pub fn describe(&self) -> String {
        let token = &self.token;
        data(&json!({
            "id": token.id(),
            "keyId": token.key_id(),
            "subject": token.subject(),
            "agent": token.agent(),
            "depth": token.depth(),
            "bound": token.is_bound(),
            "expires": token.expires(),
        }))
    }

    #[napi]
    pub fn inspect(&self) -> String {
        data(&self.token.inspect())
    }

    #[napi]
    pub fn effective(&self) -> String {
        data(&self.token.effective())
    }

    #[napi]
    pub fn delegate(&self, terms: &[u8]) -> Result<Token> {
        attempt(|| Ok(self.token.delegate(grant(terms)?)?.into()))
    }

    #[napi]
    pub fn pending(&self, audience: String, action: &[u8]) -> Result<Pending> {
        Ok(with_action(action, |_, action| {
            Ok(Pending { request: subgrant::Pending::of(&self.token, &audience, action) })
        })?)
    }
}

impl From<subgrant::Token> for Token {
    fn from(token: subgrant::Token) -> Self {
        Self { token }
    }
}

#[napi]
pub struct Holder {
    pub(crate) holder: subgrant::Holder,
}

#[napi]
impl Holder {
    #[napi(factory)]
    pub fn with_keys(token: &Token, keys: Vec<String>) -> Result<Self> {
        attempt(|| {
            let keys: std::result::Result<Vec<_>, _> = keys.iter().map(|key| key.parse()).collect();
            Ok(Self { holder: subgrant::Holder::with_keys(token.token.clone(), keys?)? })
        })
    }

    #[napi]
    pub fn token(&self) -> Token {
        self.holder.token().clone().into()
    }

    #[napi]
    pub fn agent_key(&self, name: String) -> Result<AgentKey> {
        attempt(|| Ok(self.holder.agent_key(&name)?.into()))
    }

    #[napi]
    pub fn delegate(&self, terms: &[u8]) -> Result<Token> {
        attempt(|| Ok(self.holder.delegate(grant(terms)?)?.into()))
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
