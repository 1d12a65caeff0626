//! What verifiers share: revocations, agents, counters, used nonces and pending approvals.
//!
//! [`Store`] is the contract, and [`ledger`] holds its rules, written once for any store that
//! can run Rust inside a transaction.

mod agent;
mod call;
pub mod ledger;
mod memory;

use std::path::Path;

pub use agent::Agent;
pub use call::{
    Attempt, Call, Cause, Chain, Counter, Gate, HopRow, HopTerms, NONCE_BYTES, Nonce, Verdict,
};
pub use memory::MemoryStore;

use crate::{Amount, HopId, Pending, Timestamp};

/// A store. Each method is one atomic operation, and has taken effect for every verifier on the
/// store by the time it returns.
#[allow(clippy::missing_errors_doc, reason = "each fails only if the store does")]
pub trait Store: Send + Sync {
    /// Revokes a hop and all below it, for good. It is never refused for want of quota.
    fn revoke(&self, hop: &HopId) -> Result<(), StoreError>;

    /// Revokes every chain whose root was issued to `subject` at or before `before`.
    /// A later call with an earlier time changes nothing.
    fn revoke_subject(&self, subject: &str, before: Timestamp) -> Result<(), StoreError>;

    /// Registers an agent, or replaces its limits. A suspension stays as it is.
    fn register(&self, agent: &Agent) -> Result<(), StoreError>;

    /// Suspends or resumes an agent and every name below it. This does not register it.
    fn set_suspended(&self, agent: &Agent, suspended: bool) -> Result<(), StoreError>;

    /// Every agent that is registered or suspended, by name.
    fn agents(&self) -> Result<Vec<Agent>, StoreError>;

    /// The calls that wait for an answer, oldest first.
    fn pending(&self) -> Result<Vec<Pending>, StoreError>;

    /// Leaves the person's answer for the retried call. False if the request is no longer there.
    fn answer(&self, request: &Pending, answer: &Answer) -> Result<bool, StoreError>;

    /// For a verifier: checks a call and, only if it is allowed, charges it. See [`ledger::decide`].
    fn decide(&self, call: &Call<'_>) -> Result<Verdict, StoreError>;

    /// For a verifier: records a cost after the fact. See [`ledger::charge`].
    fn charge(&self, chain: &Chain<'_>, cost: Amount) -> Result<Verdict, StoreError>;

    /// For a verifier: a holder's revocation. See [`ledger::revoke_as_holder`].
    fn revoke_as_holder(
        &self,
        hop: &HopId,
        keep_until: Timestamp,
        now: Timestamp,
    ) -> Result<Verdict, StoreError>;

    /// For a verifier: the row of each hop from the root down to `hop`; a default one if it has none.
    fn usage(&self, hop: &HopId) -> Result<Vec<HopRow>, StoreError>;

    /// The file that it is kept in, which no agent's tool may touch.
    fn file(&self) -> Option<&Path> {
        None
    }

    /// Whether an operation may wait for a disk or a network.
    fn may_block(&self) -> bool {
        true
    }
}

/// The store is down, locked, full or corrupt. A verifier denies with `store_unavailable`.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the store is unavailable: {0}")]
pub struct StoreError(String);

impl StoreError {
    /// An error with this cause, which must hold no password.
    pub fn new(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}

/// A person's answer to a pending call.
#[derive(Clone, PartialEq, Eq)]
pub enum Answer {
    /// Yes, with the text from [`ApproverKey::approve`](crate::ApproverKey::approve).
    Accept(String),
    /// No.
    Reject,
}

/// Caps on live rows, so that no holder can fill a store. A hop and a nonce are one row each,
/// and a pending call one for each 128 bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Quota {
    /// Rows of one root and all below it.
    pub per_root: u64,
    /// Rows of one hop at depth 1 and all below it.
    pub per_subtree: u64,
}

impl Default for Quota {
    fn default() -> Self {
        Self { per_root: 1_000_000, per_subtree: 200_000 }
    }
}
