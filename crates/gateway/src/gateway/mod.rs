//! The one path from a call to a decision and its audit row.

mod lane;
mod local;
mod metrics;
pub(crate) mod placement;
mod reload;
pub(crate) mod remote;

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;
use subgrant::{Denial, Store, ToolOutcome, Verifier};
use subgrant_host::{Paths, defer_audit};
use zeroize::Zeroizing;

pub(crate) use self::local::Local;
pub use self::reload::Reload;
pub use self::remote::InvalidUrl;
use self::remote::Remote;
use crate::{Call, Catalog, Kind, Refusal, Verdict};

/// Decides calls, here or by asking a decision service. Clones share everything.
///
/// The plain methods may block. The `_async` ones need a Tokio runtime, and never block it on a
/// store, a network or a path that must be resolved.
#[derive(Clone)]
pub struct Gateway(Backend);

#[derive(Clone)]
enum Backend {
    Local(Arc<Local>),
    Remote(Arc<Remote>),
}

impl Gateway {
    /// Decides with `verifier`, which also writes the audit rows. `paths` says what no call may
    /// touch: take it from [`Home::paths`](subgrant_host::Home::paths).
    pub fn new(verifier: Verifier, catalog: Catalog, paths: Paths) -> Self {
        Self(Backend::Local(Local::new(verifier, catalog, paths, None).into()))
    }

    /// As [`Gateway::new`], but each call is decided by the keyring and catalog as their files
    /// then stand.
    pub fn reloading(verifier: Verifier, catalog: Catalog, paths: Paths, reload: Reload) -> Self {
        Self(Backend::Local(Local::new(verifier, catalog, paths, Some(reload)).into()))
    }

    /// Asks the decision service at `url`, whose catalog applies. Paths are resolved here.
    ///
    /// # Errors
    /// Unless the URL is `https`, or `http` on loopback.
    pub fn remote(url: &str, paths: Paths) -> Result<Self, InvalidUrl> {
        Ok(Self(Backend::Remote(Remote::new(url, paths)?.into())))
    }

    /// Decides a call, charges it if it is allowed, and audits it.
    ///
    /// # Errors
    /// The refusal, if the call may not go ahead.
    pub fn decide(&self, call: &Call) -> Verdict {
        match &self.0 {
            Backend::Local(local) => local.metrics.counted(call, || local.decide(call)),
            Backend::Remote(remote) => remote.decide(call),
        }
    }

    /// [`Gateway::decide`] on a runtime.
    ///
    /// # Errors
    /// The refusal, if the call may not go ahead.
    pub async fn decide_async(&self, call: &Call) -> Verdict {
        if let Some(verdict) = self.decide_in_batch(call).await {
            return verdict;
        }
        let call = call.clone();
        self.off_runtime(move |gateway| gateway.decide(&call)).await
    }

    /// Checks that a token stands, whoever shows it: its tag, time, audience, revocation and
    /// agents, but no proof. That admits nobody. It is for turning a dead token away before a long
    /// body is read. A refusal is audited and counted only if `audit_as` names the request.
    ///
    /// # Errors
    /// The refusal, if the token does not stand.
    pub fn check_standing(&self, token: &str, audit_as: Option<&str>) -> Result<(), Refusal> {
        match &self.0 {
            Backend::Local(local) => local.check_standing(token, audit_as),
            Backend::Remote(remote) => remote.check_standing(token, audit_as),
        }
    }

    /// [`Gateway::check_standing`] on a runtime.
    ///
    /// # Errors
    /// The refusal, if the token does not stand.
    pub async fn check_standing_async(
        &self,
        token: &str,
        audit_as: Option<&str>,
    ) -> Result<(), Refusal> {
        let (token, name) = (Zeroizing::new(token.to_owned()), audit_as.map(str::to_owned));
        self.off_runtime(move |gateway| gateway.check_standing(&token, name.as_deref())).await
    }

    /// For each tool's name, resource's URI or prompt's name, whether to list it for this token.
    /// This is no decision: first have the [`Call::request`] that asks for the list decided.
    ///
    /// # Errors
    /// If the token is not authentic.
    pub fn offered(&self, token: &str, kind: Kind, names: &[String]) -> Result<Vec<bool>, Refusal> {
        match &self.0 {
            Backend::Local(local) => local.offered(token, kind, names),
            Backend::Remote(remote) => remote.offered(token, kind, names),
        }
    }

    /// [`Gateway::offered`] on a runtime.
    ///
    /// # Errors
    /// If the token is not authentic.
    pub async fn offered_async(
        &self,
        token: &str,
        kind: Kind,
        names: &[String],
    ) -> Result<Vec<bool>, Refusal> {
        let (token, names) = (Zeroizing::new(token.to_owned()), names.to_vec());
        self.off_runtime(move |gateway| gateway.offered(&token, kind, &names)).await
    }

    /// A receipt for what a tool returned to an allowed call. It does no I/O.
    ///
    /// A remote gateway gives none: it runs beside the agent, so a service that signed what it
    /// sent would sign whatever the agent made up.
    ///
    /// # Errors
    /// If the token is no longer authentic, or the result nests too deep.
    pub fn receipt(
        &self,
        call: &Call,
        result: &Value,
        outcome: ToolOutcome,
    ) -> Result<Option<String>, Refusal> {
        let issue = |Local { verifier, .. }: &Local| {
            verifier.receipt(&verifier.verify(&call.token)?, &call.action(), result, outcome)
        };
        Ok(self.local().map(issue).transpose()?)
    }

    /// The name that proofs and approvals must give. A remote gateway asks for it once.
    ///
    /// # Errors
    /// If the decision service does not answer.
    pub fn audience(&self) -> Result<&str, Refusal> {
        match &self.0 {
            Backend::Local(local) => Ok(local.verifier.name()),
            Backend::Remote(remote) => remote.audience(),
        }
    }

    /// Decides a quick call along with the others that are ready, which share one audit write.
    async fn decide_in_batch(&self, call: &Call) -> Option<Verdict> {
        match &self.0 {
            Backend::Local(_) if !call.is_small() => None,
            Backend::Local(local) if !local.verifier.may_block() => {
                let started = Instant::now();
                let (verdict, row) = defer_audit(|| local.decide_if_quick(call));
                let verdict = verdict?;
                tokio::task::yield_now().await;
                Some(local.settle(started, call, verdict, row))
            }
            Backend::Local(local) if local.verifier.store().and_then(Store::file).is_some() => {
                local.join_lane(call).await.unwrap_or_else(|_| Some(Err(failed())))
            }
            _ => None,
        }
    }

    pub(crate) fn local(&self) -> Option<&Local> {
        match &self.0 {
            Backend::Local(local) => Some(local),
            Backend::Remote(_) => None,
        }
    }

    pub(crate) async fn off_runtime<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Self) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let gateway = self.clone();
        let finished = tokio::task::spawn_blocking(move || job(&gateway)).await;
        finished.unwrap_or_else(|_| Err(failed()))
    }
}

fn failed() -> Refusal {
    unavailable("the gateway failed before it had decided")
}

/// Nothing was decided, and asking again may help.
pub(crate) fn unavailable(why: impl Into<String>) -> Refusal {
    Denial::new(subgrant::Reason::StoreUnavailable, why).into()
}

impl fmt::Debug for Gateway {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gateway").field("remote", &self.local().is_none()).finish_non_exhaustive()
    }
}
