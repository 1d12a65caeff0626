//! The verifier, and what can be asked of it.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;

use napi::bindgen_prelude::{Function, FunctionCallContext, ToNapiValue, Uint8Array, Unknown};
use napi::{Env, Result};
use napi_derive::napi;
use serde::Deserialize;
use subgrant::{DecisionJson, Timestamp};
use subgrant_bindings::{Keys, OwnFiles};
use subgrant_host::AuditLog;

use crate::action::{Call, with_action};
use crate::background::{Answer, answer};
use crate::convert::{data, options};
use crate::failure::{Fallible, attempt};
use crate::frame::{Frame, invalid};
use crate::hooks::{Callback, Hooks};
use crate::keys::Keyring;
use crate::report::Report;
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

/// The JSON of a denial; none if the action may run. An exception would cost more than deciding.
type Verdict = Option<String>;

#[napi]
pub struct Verifier {
    shared: Arc<Shared>,
}

struct Shared {
    verifier: subgrant::Verifier,
    keys: Keys,
    own_files: OwnFiles,
    settings: Settings,
    log: Option<Arc<AuditLog>>,
}

#[napi]
impl Verifier {
    #[napi(factory)]
    pub fn create(keyring: &Keyring, store: Option<&Store>, settings: &[u8]) -> Result<Self> {
        attempt(|| {
            let shared = Shared::new(keyring.keys.clone(), store, options(settings)?)?;
            Ok(Self { shared: Arc::new(shared) })
        })
    }

    /// A function of `(call, callback)` that decides on this thread. With no arguments it finds
    /// the call in `frame`. It owns that and the verifier, so it has nothing to convert or check.
    #[napi]
    pub fn decider<'env>(
        &self,
        env: &'env Env,
        frame: Uint8Array,
    ) -> Result<Function<'env, Unknown<'env>, Verdict>> {
        let shared = self.shared.clone();
        env.create_function_from_closure("decide", move |given: FunctionCallContext<'_>| {
            if given.length() == 0 {
                return Ok(shared.decide(shared.current()?, &frame)?);
            }
            let (call, callback) = given.args::<(&[u8], Option<Callback<'_>>)>()?;
            let hooks = callback.map(|callback| Hooks::direct(given.env, &callback)).transpose()?;
            Ok(shared.decide(&*shared.hooked(hooks)?, call)?)
        })
    }

    #[napi]
    pub fn decide<'env>(
        &self,
        env: &'env Env,
        call: &[u8],
        callback: Option<Callback<'_>>,
    ) -> Result<Answer<'env, Verdict>> {
        let mut facts = Call::default();
        attempt(|| Ok(facts.read(call)?))?;
        let (shared, call) = (self.shared.clone(), call.to_vec());
        let waits = shared.may_block() || facts.resolves_paths(&shared.verifier);
        self.ask_where(waits, env, callback, move |verifier| shared.decide(verifier, &call))
    }

    #[napi]
    pub fn admit<'env>(
        &self,
        env: &'env Env,
        call: &[u8],
        callback: Option<Callback<'_>>,
    ) -> Result<Answer<'env, String>> {
        let call = call.to_vec();
        self.ask(env, callback, move |verifier| {
            with_action(&call, |token, request| {
                let verified = verifier.verify(token)?;
                verifier.admit(&verified, request)?;
                Ok(verified.token().expose())
            })
        })
    }

    #[napi]
    pub fn offers(&self, call: &[u8]) -> Result<bool> {
        let verifier = self.shared.current()?;
        Ok(with_action(call, |token, action| Ok(verifier.verify(token)?.offers(action)))?)
    }

    #[napi]
    pub fn receipt(&self, call: &[u8], result: &[u8], outcome: &[u8]) -> Result<String> {
        let verifier = self.shared.current()?;
        Ok(with_action(call, |token, action| {
            let (token, result) = (verifier.verify(token)?, Frame(result).value()?);
            Ok(verifier.receipt(&token, action, &result, options(outcome)?)?)
        })?)
    }

    #[napi]
    pub fn verify(&self, token: String) -> Result<String> {
        attempt(|| Ok(self.shared.current()?.verify(&token)?.token().expose()))
    }

    #[napi]
    pub fn usage<'env>(&self, env: &'env Env, token: String) -> Result<Answer<'env, String>> {
        self.ask(env, None, move |verifier| Ok(data(&verifier.usage(&verifier.verify(&token)?)?)))
    }

    #[napi]
    pub fn charge<'env>(
        &self,
        env: &'env Env,
        token: String,
        cost: String,
        callback: Option<Callback<'_>>,
    ) -> Result<Answer<'env, ()>> {
        self.ask(env, callback, move |verifier| {
            Ok(verifier.charge(&verifier.verify(&token)?, cost.parse()?)?)
        })
    }

    #[napi]
    pub fn revoke<'env>(
        &self,
        env: &'env Env,
        token: String,
        hop: String,
        proof: Option<String>,
        callback: Option<Callback<'_>>,
    ) -> Result<Answer<'env, ()>> {
        self.ask(env, callback, move |verifier| {
            Ok(verifier.revoke(&verifier.verify(&token)?, &hop.parse()?, proof.as_deref())?)
        })
    }

    #[napi]
    pub fn subagent<'env>(
        &self,
        env: &'env Env,
        lead: &Holder,
        terms: &[u8],
    ) -> Result<Answer<'env, Holder>> {
        let (lead, terms) = (lead.holder.clone(), terms.to_vec());
        self.ask(env, None, move |verifier| {
            let verified = verifier.verify(&lead.token().expose())?;
            Ok(Holder { holder: lead.spawn(verifier.pass_down(&verified, grant(&terms)?)?)? })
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
            let report =
                verifier.verify_report(&verifier.verify(&lead)?, &text, &hop.parse()?, &task)?;
            Ok(Report { report })
        })
    }
}

impl Verifier {
    fn ask<'env, T: ToNapiValue + Send + 'static>(
        &self,
        env: &'env Env,
        callback: Option<Callback<'_>>,
        question: impl FnOnce(&subgrant::Verifier) -> Fallible<T> + Send + 'static,
    ) -> Result<Answer<'env, T>> {
        self.ask_where(self.shared.may_block(), env, callback, question)
    }

    /// Asks on another thread if the question `waits`, and otherwise on this one.
    fn ask_where<'env, T: ToNapiValue + Send + 'static>(
        &self,
        waits: bool,
        env: &'env Env,
        callback: Option<Callback<'_>>,
        question: impl FnOnce(&subgrant::Verifier) -> Fallible<T> + Send + 'static,
    ) -> Result<Answer<'env, T>> {
        let hooks = callback.map(|callback| {
            if waits { Hooks::queued(&callback) } else { Hooks::direct(env, &callback) }
        });
        let (shared, hooks) = (self.shared.clone(), hooks.transpose()?);
        answer(env, waits, move || question(&*shared.hooked(hooks)?))
    }
}

impl Shared {
    fn new(keys: Keys, store: Option<&Store>, mut settings: Settings) -> Fallible<Self> {
        let mut verifier = match store {
            Some(store) => subgrant::Verifier::new(keys.current()?, store.store.clone()),
            None => subgrant::Verifier::stateless(keys.current()?),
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
        // The working directory may change.
        for path in settings.protect.iter_mut().chain(&mut settings.audit_log) {
            *path = std::path::absolute(&path).map_err(|why| invalid("path", &why.to_string()))?;
        }
        let log = settings.audit_log.as_ref().map(|path| Arc::new(AuditLog::at(path)));
        if let Some(log) = log.clone() {
            verifier = verifier.audit(move |record| log.append(record));
        }
        let own = settings.protect.iter().chain(&settings.audit_log).cloned();
        let own_files = OwnFiles(own.chain(keys.path().map(Into::into)).collect());
        Ok(Self { verifier, keys, own_files, settings, log })
    }

    /// Whether a request may wait for a disk or a network.
    fn may_block(&self) -> bool {
        self.verifier.may_block() || self.log.is_some() || self.keys.path().is_some()
    }

    #[inline]
    fn current(&self) -> Fallible<&subgrant::Verifier> {
        self.keys.current()?;
        Ok(&self.verifier)
    }

    fn decide(&self, verifier: &subgrant::Verifier, frame: &[u8]) -> Fallible<Verdict> {
        let mut call = Call::default();
        call.read(frame)?;
        Ok(call.decide(verifier, &self.own_files)?.map(|denial| data(&DecisionJson::from(&denial))))
    }

    /// Hooks are given for each request, so that they run in its caller's context.
    fn hooked(&self, hooks: Option<Hooks>) -> Fallible<Cow<'_, subgrant::Verifier>> {
        let verifier = self.current()?;
        let Some(hooks) = hooks else { return Ok(Cow::Borrowed(verifier)) };
        let names = self.settings.custom.iter();
        let mut verifier =
            names.fold(verifier.clone(), |verifier, name| hooks.handle(verifier, name));
        if self.settings.audit {
            let log = self.log.clone();
            verifier = verifier.audit(move |record| {
                let logged = log.as_ref().map_or(Ok(()), |log| log.append(record));
                logged.and(hooks.record(record))
            });
        }
        Ok(Cow::Owned(verifier))
    }
}
