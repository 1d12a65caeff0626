//! The verifier, and what can be asked of it.

use std::path::PathBuf;
use std::sync::Arc;

use napi::bindgen_prelude::{Function, Object, Uint8Array, Unknown};
use napi::{Env, Result};
use napi_derive::napi;
use serde::Deserialize;
use subgrant::{Amount, HopId, Timestamp, ToolOutcome, json};
use subgrant_host::{AuditLog, Home, KeyringFile, Paths};

use crate::action::Facts;
use crate::background::promise;
use crate::convert::{Data, options};
use crate::failure::{Fallible, attempt};
use crate::hooks::{Callback, Hooks};
use crate::keys::Keyring;
use crate::report::Report;
use crate::shortcut;
use crate::store::Store;
use crate::terms::grant;
use crate::token::Holder;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Settings {
    audience: Option<String>,
    require_bound: bool,
    require_registered: bool,
    /// The names that have a handler.
    custom: Vec<String>,
    /// Whether there is an audit hook.
    audit: bool,
    audit_log: Option<PathBuf>,
    protect: Vec<PathBuf>,
    now: Option<Timestamp>,
}

/// What can be asked about a token, on either thread.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Request {
    Action(Facts),
    Admit(Facts),
    Offers(Facts),
    Verify,
    Usage,
    Charge(Amount),
    Revoke { hop: HopId, proof: Option<String> },
    Receipt { action: Facts, result: String, outcome: ToolOutcome },
}

#[napi]
pub struct Verifier {
    shared: Arc<Shared>,
}

struct Shared {
    verifier: subgrant::Verifier,
    keyring: Keyring,
    settings: Settings,
    log: Option<Arc<AuditLog>>,
}

#[napi]
impl Verifier {
    #[napi(factory)]
    pub fn create(keyring: &Keyring, store: Option<&Store>, json: String) -> Result<Self> {
        let (settings, keys) = (options::<Settings>(&json)?, keyring.current()?);
        let mut verifier = match store {
            Some(store) => subgrant::Verifier::new(keys, store.store.clone()),
            None => subgrant::Verifier::stateless(keys),
        };
        verifier = settings.audience.iter().fold(verifier, subgrant::Verifier::audience);
        if settings.require_bound {
            verifier = verifier.require_bound();
        }
        if settings.require_registered {
            verifier = verifier.require_registered();
        }
        if let Some(now) = settings.now {
            verifier = verifier.clock(move || now);
        }
        let log = settings.audit_log.as_ref().map(|path| Arc::new(AuditLog::at(path)));
        if let Some(log) = log.clone() {
            verifier = verifier.audit(move |record| log.append(record));
        }
        Ok(Self { shared: Arc::new(Shared { verifier, keyring: keyring.clone(), settings, log }) })
    }

    /// Whether a request may wait for a disk or a network.
    #[napi]
    pub fn may_block(&self) -> bool {
        let Shared { verifier, keyring, log, .. } = &*self.shared;
        verifier.may_block() || log.is_some() || keyring.file().is_some()
    }

    /// The fast way to decide, for a verifier with no hooks.
    #[napi]
    pub fn shortcut<'env>(
        &self,
        env: &'env Env,
        frame: Uint8Array,
    ) -> Result<Function<'env, Unknown<'env>, bool>> {
        shortcut::function(env, self.shared.keyring.clone(), self.shared.verifier.clone(), frame)
    }

    #[napi]
    pub fn ask_now(
        &self,
        env: &Env,
        token: String,
        request: String,
        callback: Option<Callback<'_>>,
    ) -> Result<Data> {
        let hooks = callback.map(|callback| Hooks::direct(env, &callback)).transpose()?;
        Ok(self.shared.ask(&token, &request, hooks)?)
    }

    #[napi]
    pub fn ask<'env>(
        &self,
        env: &'env Env,
        token: String,
        request: String,
        callback: Option<Callback<'_>>,
    ) -> Result<Object<'env>> {
        let (shared, hooks) =
            (self.shared.clone(), callback.as_ref().map(Hooks::queued).transpose()?);
        promise(env, move || shared.ask(&token, &request, hooks))
    }

    #[napi]
    pub fn subagent<'env>(
        &self,
        env: &'env Env,
        lead: &Holder,
        terms: String,
    ) -> Result<Object<'env>> {
        let (shared, lead) = (self.shared.clone(), lead.holder.clone());
        promise(env, move || {
            let verifier = shared.current()?;
            let grant =
                verifier.pass_down(&verifier.verify(&lead.token().expose())?, grant(&terms)?)?;
            Ok(Holder { holder: lead.spawn(grant)? })
        })
    }

    #[napi]
    pub fn verify_report(
        &self,
        lead: String,
        text: String,
        hop: String,
        task: String,
    ) -> Result<Report> {
        attempt(|| {
            let verifier = self.shared.current()?;
            Ok(Report {
                report: verifier.verify_report(
                    &verifier.verify(&lead)?,
                    &text,
                    &hop.parse()?,
                    &task,
                )?,
            })
        })
    }
}

impl Shared {
    fn current(&self) -> Fallible<&subgrant::Verifier> {
        self.keyring.current()?;
        Ok(&self.verifier)
    }

    fn ask(&self, token: &str, request: &str, hooks: Option<Hooks>) -> Fallible<Data> {
        let hooked = hooks.map(|hooks| self.with_hooks(hooks));
        let verifier = hooked.as_ref().unwrap_or(self.current()?);
        let verified = || verifier.verify(token);
        let done = |()| Data(true.into());
        Ok(match options(request)? {
            Request::Action(facts) => {
                let paths = facts.resolve_paths.then(|| self.paths()).transpose()?;
                facts.decide(verifier, token, paths.as_ref()).map(done)?
            }
            Request::Admit(facts) => {
                facts.with_action(|request| Ok(verifier.admit(&verified()?, request)?)).map(done)?
            }
            Request::Offers(facts) => {
                facts.with_action(|action| Ok(Data(verified()?.offers(action).into())))?
            }
            Request::Verify => verified().map(drop).map(done)?,
            Request::Usage => Data::of(&verifier.usage(&verified()?)?),
            Request::Charge(cost) => verifier.charge(&verified()?, cost).map(done)?,
            Request::Revoke { hop, proof } => {
                verifier.revoke(&verified()?, &hop, proof.as_deref()).map(done)?
            }
            Request::Receipt { action, result, outcome } => action.with_action(|action| {
                Ok(Data(
                    verifier.receipt(&verified()?, action, &json::parse(&result)?, outcome)?.into(),
                ))
            })?,
        })
    }

    /// Hooks are given for each request, so that they run in its caller's context.
    fn with_hooks(&self, hooks: Hooks) -> subgrant::Verifier {
        let names = self.settings.custom.iter();
        let verifier =
            names.fold(self.verifier.clone(), |verifier, name| hooks.handle(verifier, name));
        if !self.settings.audit {
            return verifier;
        }
        let log = self.log.clone();
        verifier.audit(move |record| {
            let logged = log.as_ref().map_or(Ok(()), |log| log.append(record));
            logged.and(hooks.record(record))
        })
    }

    /// Resolves paths as `node:fs` would now, and keeps actions out of Subgrant's own files.
    fn paths(&self) -> Fallible<Paths> {
        let paths =
            Home::from_env().map_or_else(|_| Ok(Paths::of_this_process()), |home| home.paths())?;
        let paths = paths.protect_store(self.verifier.store().and_then(|store| store.file()))?;
        let keyring = self.keyring.file().map(KeyringFile::path);
        let own =
            self.settings.protect.iter().chain(&self.settings.audit_log).map(PathBuf::as_path);
        // `node:fs` takes `~` for a name and other tools for a home directory, so it is refused.
        Ok(own.chain(keyring).try_fold(paths.user_home(None), Paths::protect)?)
    }
}
