//! Root keys, agent keys and approver keys.

use std::sync::Arc;

use napi::Result;
use napi_derive::napi;
use subgrant::KeyId;
use subgrant_host::{FollowedKeyring, Home, KeyringFile};

use crate::convert::Data;
use crate::failure::{Fallible, attempt};
use crate::store::Pending;
use crate::terms::grant;
use crate::token::Token;

#[napi]
#[derive(Clone)]
pub struct Keyring {
    keys: subgrant::Keyring,
    followed: Option<Arc<FollowedKeyring>>,
}

#[napi]
impl Keyring {
    #[napi(factory)]
    pub fn generate() -> Result<Self> {
        attempt(|| Ok(Self { keys: subgrant::Keyring::generate()?, followed: None }))
    }

    #[napi(factory)]
    pub fn from_json(json: String) -> Result<Self> {
        attempt(|| Ok(Self { keys: subgrant::Keyring::from_json(&json)?, followed: None }))
    }

    #[napi(factory)]
    pub fn load(path: String, create: bool) -> Result<Self> {
        attempt(|| {
            Self::in_file(
                KeyringFile::at(std::path::absolute(&path).unwrap_or(path.into())),
                create,
            )
        })
    }

    #[napi]
    pub fn expose_json(&self) -> Result<String> {
        Ok(self.current()?.expose_json().to_string())
    }

    #[napi]
    pub fn mint(&self, subject: String, terms: String) -> Result<Token> {
        attempt(|| Ok(self.current()?.mint(&subject, grant(&terms)?.for_root()?)?.into()))
    }

    #[napi]
    pub fn rotate(&self) -> Result<String> {
        Ok(self.change(subgrant::Keyring::rotate)?.to_string())
    }

    #[napi]
    pub fn retire(&self, id: String) -> Result<()> {
        Ok(self.change(|keys| keys.retire(id.parse()?))?)
    }

    #[napi]
    pub fn list(&self) -> Result<Data> {
        Ok(Data::of(&self.current()?.list()))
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
    pub(crate) fn of_home(home: &Home) -> Fallible<Self> {
        Self::in_file(home.keyring_file(), true)
    }

    /// The keys as their file has them now, so that another process's retirement counts at once.
    pub(crate) fn current(&self) -> Fallible<&subgrant::Keyring> {
        if let Some(followed) = &self.followed {
            followed.refresh()?;
        }
        Ok(&self.keys)
    }

    pub(crate) fn file(&self) -> Option<&KeyringFile> {
        self.followed.as_deref().map(FollowedKeyring::file)
    }

    fn in_file(file: KeyringFile, create: bool) -> Fallible<Self> {
        if create {
            file.load_or_create()?;
        }
        let followed = file.follow()?;
        Ok(Self { keys: followed.keyring().clone(), followed: Some(Arc::new(followed)) })
    }

    fn change<T>(
        &self,
        change: impl FnOnce(&subgrant::Keyring) -> std::result::Result<T, subgrant::Error>,
    ) -> Fallible<T> {
        Ok(match self.file() {
            Some(file) => file.update(change)?,
            None => change(&self.keys)?,
        })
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
