//! What a verifier answers.

use std::fmt;

use arrayvec::ArrayString;
use serde::{Deserialize, Serialize};

use crate::text::{printable, redact};
use crate::wire::{HopView, IdBytes, chain_id, extend_id};
use crate::{HopId, PendingId, limits};

/// A denial is an error, so `?` stops on it and the compiler warns if it is dropped.
pub type Decision = Result<Allowed, Denial>;

words! {
    /// Why an action may not run.
    #[non_exhaustive]
    Reason {
        /// The token is not in the format, or is past a limit.
        Malformed = "malformed",
        /// Its root key is not in the keyring, or is retired.
        UnknownKey = "unknown_key",
        /// Its tag does not match.
        BadSignature = "bad_signature",
        /// A hop has expired.
        Expired = "expired",
        /// A hop has not started.
        NotYetValid = "not_yet_valid",
        /// The scope is not granted.
        Scope = "scope",
        /// The tier is too high, or is not stated.
        Tier = "tier",
        /// The token is not for this verifier.
        Audience = "audience",
        /// A path is out of bounds, or the paths are not stated.
        Workspace = "workspace",
        /// A class of data is too high, or is not stated.
        Classification = "classification",
        /// An argument breaks a rule, or the arguments are ambiguous.
        Argument = "argument",
        /// The chain is longer than a hop allows.
        Depth = "depth",
        /// The caller did not show that it is the last hop's agent.
        Holder = "holder",
        /// The proof has been used.
        Replay = "replay",
        /// A hop, or all that the subject had, is revoked.
        Revoked = "revoked",
        /// An agent in the chain is suspended.
        Suspended = "suspended",
        /// An agent in the chain is not registered, and the verifier requires that.
        Unregistered = "unregistered",
        /// The steps are used up.
        Steps = "steps",
        /// The budget is used up, or the cost is not stated.
        Budget = "budget",
        /// The calls of this window are used up.
        Rate = "rate",
        /// The subject must approve this action first.
        Approval = "approval",
        /// The subject rejected this action.
        Rejected = "rejected",
        /// The application's handler refused.
        Custom = "custom",
        /// A caveat is of a kind that this verifier does not know.
        UnknownCaveat = "unknown_caveat",
        /// Checking would cost more than [`limits::WORK`].
        TooComplex = "too_complex",
        /// The token needs a store, and the verifier is stateless.
        StoreRequired = "store_required",
        /// The store did not answer.
        StoreUnavailable = "store_unavailable",
        /// The run has as many rows in the store as it may.
        StoreQuota = "store_quota",
        /// The decision could not be recorded.
        AuditUnavailable = "audit_unavailable",
        /// The gateway does not know the tool, method or route.
        UnknownTool = "unknown_tool",
    }
}

words! {
    /// The three answers.
    Status {
        /// The action may run.
        Allow = "allow",
        /// It may not.
        Deny = "deny",
        /// It may once the subject approves.
        NeedsApproval = "needs_approval",
    }
}

/// The action may run. Says, as verified fact, who is acting for whom.
#[derive(Clone, PartialEq, Eq)]
pub struct Allowed {
    hop: IdBytes,
    agent: ArrayString<{ limits::NAME_BYTES }>,
    subject: ArrayString<{ limits::NAME_BYTES }>,
}

impl Allowed {
    /// The last hop's id.
    pub fn hop(&self) -> HopId {
        HopId::of_chain(&self.hop)
    }

    /// The last hop's depth.
    pub fn depth(&self) -> usize {
        self.hop().depth()
    }

    /// The last hop's agent. Unless the hop is bound, this is its parent's word.
    pub fn agent(&self) -> &str {
        &self.agent
    }

    /// The person on whose behalf the chain acts.
    pub fn subject(&self) -> &str {
        &self.subject
    }

    #[inline(always)]
    pub(crate) fn new(hops: &[HopView<'_>]) -> Self {
        let header = &hops[hops.len() - 1].header;
        let mut allowed =
            Self { hop: IdBytes::new(), agent: ArrayString::new(), subject: ArrayString::new() };
        extend_id(&mut allowed.hop, hops);
        // The reader limits both names to what fits.
        allowed.agent.push_str(header.agent);
        allowed.subject.push_str(header.subject);
        allowed
    }
}

impl fmt::Display for Allowed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "allowed at depth {} ({})", self.depth(), printable(self.agent()))
    }
}

impl fmt::Debug for Allowed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Allowed")
            .field("hop", &self.hop())
            .field("agent", &self.agent)
            .field("subject", &self.subject)
            .finish()
    }
}

/// The action may not run, or not until the subject approves. It prints as a sentence that
/// names the depth, the agent, the value and the limit.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Denial(Box<Details>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Details {
    reason: Reason,
    why: String,
    cause: Option<(HopId, String)>,
    pending: Option<PendingId>,
}

impl Denial {
    /// A denial that no hop caused. It hides any credential in `why`; put untrusted text there
    /// through [`quote`](crate::text::quote) as well.
    #[cold]
    pub fn new(reason: Reason, why: impl Into<String>) -> Self {
        let why = redact(&why.into()).into_owned();
        Self(Box::new(Details { reason, why, cause: None, pending: None }))
    }

    /// The denial of a call that would have been allowed, had its audit record been kept.
    pub fn unrecorded(error: &std::io::Error) -> Self {
        Self::new(Reason::AuditUnavailable, format!("the call could not be recorded: {error}"))
    }

    /// The stable word for why.
    pub fn reason(&self) -> Reason {
        self.0.reason
    }

    /// Whether it is final, or waits for approval.
    pub fn status(&self) -> Status {
        if self.0.reason == Reason::Approval { Status::NeedsApproval } else { Status::Deny }
    }

    /// The hop that caused it. There is none until the tag has matched.
    pub fn hop(&self) -> Option<&HopId> {
        self.0.cause.as_ref().map(|(hop, _)| hop)
    }

    /// That hop's depth.
    pub fn depth(&self) -> Option<usize> {
        self.hop().map(HopId::depth)
    }

    /// That hop's agent.
    pub fn agent(&self) -> Option<&str> {
        self.0.cause.as_ref().map(|(_, agent)| agent.as_str())
    }

    /// The id under which the action waits for approval.
    pub fn pending(&self) -> Option<PendingId> {
        self.0.pending
    }

    /// Names the hop at `depth` as the cause or, if there is none so deep, the last.
    #[cold]
    pub(crate) fn at(mut self, hops: &[HopView<'_>], depth: usize) -> Self {
        let depth = depth.min(hops.len() - 1);
        self.0.cause = Some((
            HopId::of_chain(&chain_id(&hops[..=depth])),
            hops[depth].header.agent.to_owned(),
        ));
        self
    }

    pub(crate) fn at_last(self, hops: &[HopView<'_>]) -> Self {
        self.at(hops, usize::MAX)
    }

    pub(crate) fn waiting_as(mut self, pending: PendingId) -> Self {
        self.0.pending = Some(pending);
        self
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.status() == Status::Deny { "denied" } else { "needs approval" })?;
        if let Some((hop, agent)) = &self.0.cause {
            write!(f, " at depth {} ({})", hop.depth(), printable(agent))?;
        }
        write!(f, ": {}", self.0.why)
    }
}

impl std::error::Error for Denial {}

/// Returns a denial from the enclosing function.
macro_rules! deny_with {
    ($reason:ident, $($why:tt)*) => {
        return Err($crate::Denial::new($crate::Reason::$reason, format!($($why)*)))
    };
}
pub(crate) use deny_with as deny;

/// A decision as JSON, the same from the command line, over HTTP and in every language.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DecisionJson {
    /// The answer.
    pub decision: Status,
    /// Why not; none if it is allowed.
    pub reason: Option<Reason>,
    /// The depth of the hop that refused or, if it is allowed, of the last.
    pub depth: Option<usize>,
    /// That hop's id.
    pub hop: Option<HopId>,
    /// That hop's agent.
    pub agent: Option<String>,
    /// A sentence for a person or a model.
    pub message: String,
    /// The id under which the action waits for approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pending: Option<PendingId>,
}

impl From<&Denial> for DecisionJson {
    fn from(denial: &Denial) -> Self {
        Self {
            decision: denial.status(),
            reason: Some(denial.reason()),
            depth: denial.depth(),
            hop: denial.hop().cloned(),
            agent: denial.agent().map(str::to_owned),
            message: denial.to_string(),
            pending: denial.pending(),
        }
    }
}

impl From<&Decision> for DecisionJson {
    fn from(decision: &Decision) -> Self {
        decision.as_ref().map_or_else(Self::from, |allowed| Self {
            decision: Status::Allow,
            reason: None,
            depth: Some(allowed.depth()),
            hop: Some(allowed.hop()),
            agent: Some(allowed.agent().to_owned()),
            message: allowed.to_string(),
            pending: None,
        })
    }
}
