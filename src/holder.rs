//! An agent's token and key in one place.

use std::fmt;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::chain::{self, Link};
use crate::crypto::Secret;
use crate::message::{proof, report};
use crate::text::quote;
use crate::{Action, AgentKey, Error, Grant, HopId, Report, ReportError, Token};

/// Holds a token, bearer or bound, and delegates, proves and reports with it.
#[derive(Clone)]
pub struct Holder {
    token: Token,
    secret: Secret,
    keys: Vec<AgentKey>,
}

impl Holder {
    /// Holds a bearer token.
    ///
    /// # Errors
    /// If the token is bound.
    pub fn new(token: Token) -> Result<Self, Error> {
        Self::with_keys(token, [])
    }

    /// Holds a token with its agent's key, or that of a name above it. Across a rotation, pass
    /// every key that the agent has.
    ///
    /// # Errors
    /// If the token is bound and none of the keys is for its agent and root key.
    pub fn with_keys(
        token: Token,
        keys: impl IntoIterator<Item = AgentKey>,
    ) -> Result<Self, Error> {
        let keys: Vec<AgentKey> = keys.into_iter().collect();
        let key = token
            .is_bound()
            .then(|| key_of(&keys, &token, token.agent()).ok_or_else(|| mismatch(&token, &keys)));
        let secret = Link::new(token.tag(), key.transpose()?.as_ref()).secret().clone();
        Ok(Self { token, secret, keys })
    }

    /// The token.
    pub fn token(&self) -> &Token {
        &self.token
    }

    /// The key of the agent `name` for this token's root key, to hand to a worker in another process.
    ///
    /// # Errors
    /// If the name is not at or below that of a key held here.
    pub fn agent_key(&self, name: &str) -> Result<AgentKey, Error> {
        let secret = key_of(&self.keys, &self.token, name).ok_or_else(|| {
            Error::Key(format!("no key held here can derive that of {}", quote(name)))
        })?;
        AgentKey::new(self.token.key_id(), name, secret).derive(name)
    }

    /// Makes a narrower child token for any agent, offline.
    ///
    /// # Errors
    /// As [`Token::delegate`].
    pub fn delegate<S, E>(&self, grant: Grant<S, E>) -> Result<Token, Error> {
        self.token.append(&self.secret, grant.terms)
    }

    /// Makes a narrower child and its holder. A bound child gets its own key and no other, so it
    /// must be named below its lead: `lead/reader`.
    ///
    /// # Errors
    /// As [`Token::delegate`], or if a bound child's key cannot be derived.
    pub fn spawn<S, E>(&self, grant: Grant<S, E>) -> Result<Self, Error> {
        let child = self.delegate(grant)?;
        let key = child.is_bound().then(|| self.agent_key(child.agent())).transpose()?;
        Self::with_keys(child, key)
    }

    /// Makes the proof for one call at the verifier named `audience` (empty if it has no name).
    ///
    /// # Errors
    /// If the operating system gives no random bytes.
    pub fn prove(&self, audience: &str, action: &Action<'_>) -> Result<String, Error> {
        proof::sign(&self.secret, audience, action)
    }

    /// Makes the proof that [`Verifier::revoke`](crate::Verifier::revoke) asks of a bound holder.
    ///
    /// # Errors
    /// If the operating system gives no random bytes.
    pub fn prove_revocation(&self, audience: &str, hop: &HopId) -> Result<String, Error> {
        self.prove(
            audience,
            &Action::new(proof::REVOKE).arguments(&proof::revocation_arguments(hop)),
        )
    }

    /// Signs the result of `task` for a lead above, with the receipts that bear it out.
    ///
    /// # Errors
    /// If the payload is not JSON or holds a credential, a receipt is malformed, or the report
    /// is past a limit.
    pub fn report(
        &self,
        task: &str,
        payload: &impl Serialize,
        receipts: &[&str],
    ) -> Result<String, Error> {
        report::sign(&self.token, &self.secret, task, payload, receipts)
    }

    /// Checks, offline, that `hop` below this one signed the report for `task`, and reads its
    /// payload as a `T`. Fields that `T` does not have are dropped.
    ///
    /// # Errors
    /// If any of that, or any receipt, does not hold.
    pub fn verify_report<T: DeserializeOwned>(
        &self,
        report: &str,
        hop: &HopId,
        task: &str,
    ) -> Result<Report<T>, ReportError> {
        report::verify(
            &self.token,
            &self.secret,
            |agent| key_of(&self.keys, &self.token, agent),
            report,
            hop,
            task,
        )
    }
}

impl fmt::Debug for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Holder")
            .field("token", &self.token)
            .field("keys", &self.keys)
            .finish_non_exhaustive()
    }
}

fn key_of(keys: &[AgentKey], token: &Token, agent: &str) -> Option<Secret> {
    let mut keys = keys.iter().filter(|key| key.key_id() == token.key_id());
    keys.find_map(|key| chain::agent_key_below(key.name(), key.secret(), agent))
}

fn mismatch(token: &Token, keys: &[AgentKey]) -> Error {
    let held: Vec<String> =
        keys.iter().map(|key| format!("{} under {}", quote(key.name()), key.key_id())).collect();
    if held.is_empty() {
        token.needs_key()
    } else {
        Error::Key(format!("{}, not that of {}", token.needs_key(), held.join(" or ")))
    }
}
