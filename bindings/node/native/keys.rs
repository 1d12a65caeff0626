//! Root keys, agent keys and approver keys.

use napi::Result;
use napi_derive::napi;
use subgrant::KeyId;
use subgrant_bindings::Keys;

use crate::convert::data;
use crate::failure::{Fallible, attempt};
use crate::store::Pending;
use crate::terms::grant;

#[napi]
pub struct Keyring {
    pub(crate) keys: Keys,
}

#[napi]
impl Keyring {
    #[napi(factory)]
    pub fn generate() -> Result<Self> {
        attempt(|| Ok(Self { keys: subgrant::Keyring::generate()?.into() }))
    }

    #[napi(factory)]
    pub fn from_json(json: String) -> Result<Self> {
        attempt(|| Ok(Self { keys: subgrant::Keyring::from_json(&json)?.into() }))
    }

    #[napi(factory)]
    pub fn load(path: String, create: bool) -> Result<Self> {
        attempt(|| Ok(Self { keys: Keys::load(path.as_ref(), create)? }))
    }

    #[napi]
    pub fn expose_json(&self) -> Result<String> {
        Ok(self.current()?.expose_json().to_string())
    }

    #[napi]
    pub fn mint(&self, subject: String, terms: &[u8]) -> Result<String> {
        attempt(|| Ok(self.current()?.mint(&subject, grant(terms)?.for_root()?)?.expose()))
    }

    #[napi]
    pub fn rotate(&self) -> Result<String> {
        attempt(|| Ok(self.keys.change(subgrant::Keyring::rotate)?.to_string()))
    }

    #[napi]
    pub fn retire(&self, id: String) -> Result<()> {
        attempt(|| Ok(self.keys.change(|keys| keys.retire(id.parse()?))?))
    }

    #[napi]
    pub fn list(&self) -> Result<String> {
        Ok(data(&self.current()?.list()))
    }

    #[napi]
    pub fn agent_key(&self, name: String, key_id: Option<String>) -> Result<AgentKey> {
        attempt(|| {
            Ok(AgentKey::from(match parse_id(key_id)? {
                Some(id) => self.current()?.agent_key_under(id, &name)?,
                None => self.current()?.agent_key(&name)?,
            }))
        })
    }

    #[napi]
    pub fn approver_key(&self, name: String, key_id: Option<String>) -> Result<ApproverKey> {
        attempt(|| {
            let key = match parse_id(key_id)? {
                Some(id) => self.current()?.approver_key_under(id, &name)?,
                None => self.current()?.approver_key(&name)?,
            };
            Ok(ApproverKey { key })
        })
    }
}

impl Keyring {
    fn current(&self) -> Fallible<&subgrant::Keyring> {
        Ok(self.keys.current()?)
    }
}

fn parse_id(id: Option<String>) -> Fallible<Option<KeyId>> {
    Ok(id.as_deref().map(str::parse).transpose()?)
}

#[napi]
pub struct AgentKey {
    pub(crate) key: subgrant::AgentKey,
}

#[napi]
impl AgentKey {
    #[napi(factory)]
    pub fn parse(text: String) -> Result<Self> {
        attempt(|| Ok(Self { key: text.parse()? }))
    }

    #[napi]
    pub fn describe(&self) -> Vec<String> {
        vec![self.key.name().into(), self.key.key_id().to_string()]
    }

    #[napi]
    pub fn expose(&self) -> String {
        self.key.expose()
    }

    #[napi]
    pub fn derive(&self, name: String) -> Result<AgentKey> {
        attempt(|| Ok(self.key.derive(&name)?.into()))
    }
}

impl From<subgrant::AgentKey> for AgentKey {
    fn from(key: subgrant::AgentKey) -> Self {
        Self { key }
    }
}

#[napi]
pub struct ApproverKey {
    key: subgrant::ApproverKey,
}

#[napi]
impl ApproverKey {
    #[napi(factory)]
    pub fn parse(text: String) -> Result<Self> {
        attempt(|| Ok(Self { key: text.parse()? }))
    }

    #[napi]
    pub fn describe(&self) -> Vec<String> {
        vec![self.key.name().into(), self.key.key_id().to_string()]
    }

    #[napi]
    pub fn expose(&self) -> String {
        self.key.expose()
    }

    #[napi]
    pub fn approve(&self, pending: &Pending) -> Result<String> {
        attempt(|| Ok(self.key.approve(&pending.request)?))
    }
}
