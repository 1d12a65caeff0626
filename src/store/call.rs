//! What a verifier asks a store, and what the store answers.

use crate::{Amount, PendingId, Rate, Reason, Timestamp, time};

/// The size of a proof's or an approval's nonce.
pub const NONCE_BYTES: usize = 16;

/// One question, whose tag, proof and stateless caveats have already cleared.
#[derive(Debug, Clone, Copy)]
pub struct Call<'a> {
    /// Who asks.
    pub chain: Chain<'a>,
    /// What it attempts; none to ask only whether the chain stands.
    pub attempt: Option<Attempt<'a>>,
    /// The nonce of a bound token's proof.
    pub proof: Option<Nonce>,
    /// Whether each agent, or a name above it, must be registered.
    pub require_registered: bool,
    /// Whether the store must stay as it is.
    pub dry_run: bool,
}

/// What a store needs to know of a token.
#[derive(Debug, Clone, Copy)]
pub struct Chain<'a> {
    /// The root's subject.
    pub subject: &'a str,
    /// When the root was issued.
    pub issued: Timestamp,
    /// The hops from the root down; at least one.
    pub hops: &'a [HopTerms<'a>],
    /// The verifier's time. A store that outlives the process goes by its own clock instead.
    pub now: Timestamp,
}

impl<'a> Chain<'a> {
    /// The hop that calls.
    #[inline]
    pub fn last(&self) -> &'a HopTerms<'a> {
        &self.hops[self.hops.len() - 1]
    }
}

/// What a store needs to know of a hop.
#[derive(Debug, Clone, Copy)]
pub struct HopTerms<'a> {
    /// The bytes of its [`HopId`](crate::HopId).
    pub id: &'a [u8],
    /// Its agent.
    pub agent: &'a str,
    /// When its rows may go: the allowed skew after it or a hop above it expires.
    pub keep_until: Timestamp,
    /// Its limit on calls.
    pub steps: Option<u64>,
    /// Its limit on spending.
    pub budget: Option<Amount>,
    /// Its limit on calls in a window.
    pub rate: Option<Rate>,
}

/// What a store needs to know of an action.
#[derive(Debug, Clone, Copy)]
pub struct Attempt<'a> {
    /// Its scope.
    pub scope: &'a str,
    /// Its tier, if stated.
    pub tier: Option<u8>,
    /// Its cost.
    pub cost: Amount,
    /// Set if it needs the subject's approval.
    pub gate: Option<Gate<'a>>,
}

/// An action's need for approval.
#[derive(Debug, Clone, Copy)]
pub struct Gate<'a> {
    /// The id under which it waits.
    pub id: PendingId,
    /// The [`Pending`](crate::Pending) to keep while it waits, as JSON.
    pub request: &'a str,
    /// The nonce of an approval that the verifier has checked.
    pub approval: Option<Nonce>,
    /// Whether the verifier has already looked at the stored approval, which is then of no more use.
    pub answer_seen: bool,
}

/// A value that one hop may use once.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Nonce {
    /// The value.
    pub bytes: [u8; NONCE_BYTES],
    /// When no verifier accepts its message any more.
    pub keep_until: Timestamp,
}

/// A store's answer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    /// It is allowed, and charged unless it was a dry run.
    Allowed,
    /// It waits for approval.
    Held,
    /// The person left this approval. The verifier checks it and asks again.
    Answered(String),
    /// It is denied.
    Denied {
        /// The depth of the hop that refuses.
        depth: usize,
        /// Why.
        cause: Cause,
    },
}

/// Why a store denies.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Cause {
    /// The hop is revoked.
    Revoked,
    /// The root was issued before its subject's cutoff.
    SubjectRevoked,
    /// A record that applies to the hop is suspended.
    Suspended {
        /// The record's name.
        agent: String,
    },
    /// No registered record applies to the hop.
    Unregistered,
    /// A record that applies to the hop lacks the scope.
    AgentScope {
        /// The record's name.
        agent: String,
    },
    /// A record that applies to the hop has a lower tier, or the action states none.
    AgentTier {
        /// The record's name.
        agent: String,
        /// Its tier.
        limit: u8,
    },
    /// An earlier call passed this counter of the hop.
    Ended(Counter),
    /// This call would pass it.
    Exceeds {
        /// Which counter.
        counter: Counter,
        /// The calls, or millionths of money, that were left.
        left: u64,
    },
    /// The proof's nonce is spent.
    Replay,
    /// The person rejected the action.
    Rejected,
    /// The hop's subtree has no room for the rows that the call needs.
    Quota,
    /// By the store's clock a row that the call rests on may be gone already.
    Late,
}

words! {
    /// One of a hop's three counters.
    Counter {
        /// Calls.
        Steps = "steps",
        /// Money.
        Budget = "budget",
        /// Calls in the current window.
        Rate = "rate",
    }
}

impl Counter {
    pub(crate) fn reason(self) -> Reason {
        match self {
            Self::Steps => Reason::Steps,
            Self::Budget => Reason::Budget,
            Self::Rate => Reason::Rate,
        }
    }
}

/// What a store keeps for one hop. Its counts include every hop below.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct HopRow {
    /// Whether the hop is revoked.
    pub revoked: bool,
    /// The counter that ended it.
    pub ended: Option<Counter>,
    /// The calls allowed.
    pub steps: u64,
    /// What they cost. It saturates at the largest amount.
    pub spent: Amount,
    /// The start of the latest rate window with a call in it.
    pub window: Timestamp,
    /// The calls in that window.
    pub window_calls: u64,
    /// When the row may go.
    pub keep_until: Timestamp,
}

impl HopRow {
    /// Whether an operator revoked the hop. Such a row stays, and counts toward no quota.
    pub fn is_permanent(&self) -> bool {
        self.revoked && self.keep_until == Timestamp::MAX
    }

    /// What is left of one counter under these limits; none if it has no limit.
    #[inline]
    pub(crate) fn left(
        &self,
        counter: Counter,
        steps: Option<u64>,
        budget: Option<Amount>,
        rate: Option<Rate>,
        now: Timestamp,
    ) -> Option<u64> {
        match counter {
            Counter::Steps => steps.map(|limit| limit.saturating_sub(self.steps)),
            Counter::Budget => {
                budget.map(|limit| limit.as_micros().saturating_sub(self.spent.as_micros()))
            }
            Counter::Rate => {
                rate.map(|rate| rate.calls().saturating_sub(self.current_window(rate, now).1))
            }
        }
    }

    /// The window that `now` falls in and its calls. A clock that steps back opens no new one.
    #[inline]
    pub(crate) fn current_window(&self, rate: Rate, now: Timestamp) -> (Timestamp, u64) {
        let start =
            Timestamp::from_micros(now.as_micros() - now.as_micros() % time::micros(rate.window()));
        if start > self.window { (start, 0) } else { (self.window, self.window_calls) }
    }
}
