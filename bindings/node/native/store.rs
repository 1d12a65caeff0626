//! The stores, as an operator uses them, and the home folder.

use std::sync::Arc;

use napi::bindgen_prelude::{Object, ToNapiValue};
use napi::{Env, Result};
use napi_derive::napi;
use serde::Deserialize;
use subgrant::store::{self, Agent};
use subgrant::{MemoryStore, parse_duration};
use subgrant_bindings::Keys;
use subgrant_store::Options;

use crate::background::{Answer, answer, promise};
use crate::convert::{data, options};
use crate::failure::{Fallible, attempt};
use crate::keys::Keyring;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "an object")]
struct Settings {
    timeout: Option<String>,
    rows_per_root: Option<u64>,
    rows_per_subtree: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
struct AgentLimits {
    tier: Option<u8>,
    scopes: Option<Vec<String>>,
}

fn settings(frame: &[u8]) -> Fallible<Options> {
    let (given, mut chosen) = (options::<Settings>(frame)?, Options::default());
    chosen.timeout = given.timeout.as_deref().map_or(Ok(chosen.timeout), parse_duration)?;
    chosen.quota.per_root = given.rows_per_root.unwrap_or(chosen.quota.per_root);
    chosen.quota.per_subtree = given.rows_per_subtree.unwrap_or(chosen.quota.per_subtree);
    Ok(chosen)
}

#[napi]
pub struct Store {
    pub(crate) store: Arc<dyn subgrant::Store>,
}

#[napi]
impl Store {
    #[napi(factory)]
    pub fn memory(options: &[u8]) -> Result<Self> {
        Ok(Self { store: Arc::new(MemoryStore::with_quota(settings(options)?.quota)) })
    }

    #[napi]
    pub fn open<'env>(env: &'env Env, url: String, options: &[u8]) -> Result<Object<'env>> {
        let settings = settings(options)?;
        promise(env, move || Ok(Self { store: settings.open(&url)? }))
    }

    #[napi]
    pub fn revoke<'env>(&self, env: &'env Env, hop: String) -> Result<Answer<'env, ()>> {
        self.ask(env, move |store| Ok(store.revoke(&hop.parse()?)?))
    }

    #[napi]
    pub fn revoke_subject<'env>(
        &self,
        env: &'env Env,
        subject: String,
        before: Option<String>,
    ) -> Result<Answer<'env, ()>> {
        let before = attempt(|| Ok(before.as_deref().map(str::parse).transpose()?))?;
        let before = before.unwrap_or_else(subgrant::Timestamp::now);
        self.ask(env, move |store| Ok(store.revoke_subject(&subject, before)?))
    }

    #[napi]
    pub fn register<'env>(
        &self,
        env: &'env Env,
        name: String,
        limits: &[u8],
    ) -> Result<Answer<'env, ()>> {
        let AgentLimits { tier, scopes } = options(limits)?;
        self.ask(env, move |store| {
            let agent = tier.into_iter().fold(Agent::new(&name)?, Agent::tier);
            Ok(store.register(&scopes.into_iter().try_fold(agent, Agent::scopes)?)?)
        })
    }

    #[napi]
    pub fn set_suspended<'env>(
        &self,
        env: &'env Env,
        name: String,
        suspended: bool,
    ) -> Result<Answer<'env, ()>> {
        self.ask(env, move |store| Ok(store.set_suspended(&Agent::new(&name)?, suspended)?))
    }

    #[napi]
    pub fn agents<'env>(&self, env: &'env Env) -> Result<Answer<'env, String>> {
        self.ask(env, |store| Ok(data(&store.agents()?)))
    }

    #[napi]
    pub fn pending<'env>(&self, env: &'env Env) -> Result<Answer<'env, Vec<Pending>>> {
        self.ask(env, |store| {
            Ok(store.pending()?.into_iter().map(|request| Pending { request }).collect::<Vec<_>>())
        })
    }

    #[napi]
    pub fn answer<'env>(
        &self,
        env: &'env Env,
        pending: &Pending,
        approval: Option<String>,
    ) -> Result<Answer<'env, bool>> {
        let (request, answer) = (
            pending.request.clone(),
            approval.map_or(store::Answer::Reject, store::Answer::Accept),
        );
        self.ask(env, move |store| Ok(store.answer(&request, &answer)?))
    }
}

impl Store {
    fn ask<'env, T: ToNapiValue + Send + 'static>(
        &self,
        env: &'env Env,
        question: impl FnOnce(&dyn subgrant::Store) -> Fallible<T> + Send + 'static,
    ) -> Result<Answer<'env, T>> {
        let store = self.store.clone();
        answer(env, store.may_block(), move || question(&*store))
    }
}

#[napi]
pub struct Pending {
    pub(crate) request: subgrant::Pending,
}

#[napi]
impl Pending {
    #[napi]
    pub fn describe(&self) -> String {
        data(&self.request)
    }
}

#[napi]
pub struct Home {
    home: subgrant_host::Home,
}

#[napi]
impl Home {
    #[napi(factory)]
    pub fn at(folder: Option<String>) -> Result<Self> {
        attempt(|| {
            let home = folder.map_or_else(subgrant_host::Home::from_env, |folder| {
                Ok(subgrant_host::Home::at(folder))
            })?;
            Ok(Self { home })
        })
    }

    /// The folder and its audit log.
    #[napi]
    pub fn paths(&self) -> Vec<String> {
        [self.home.path(), &self.home.audit_path()].map(|path| path.display().to_string()).into()
    }

    #[napi]
    pub fn open<'env>(&self, env: &'env Env) -> Result<Object<'env>> {
        let home = self.home.clone();
        promise(env, move || {
            let keys = Keys::load(home.keyring_file().path(), true)?;
            Ok((Keyring { keys }, Store { store: home.store()? }))
        })
    }
}
